"""The steps by which a slot closes, in their order. Stages also hear readings in this order."""

from sensorgate.engine.stages.aggregation.stage import Aggregation
from sensorgate.engine.stages.alarms.board import KeepingAlarms
from sensorgate.engine.stages.alarms.stages import Alarming
from sensorgate.engine.stages.annotations.overruling import Overruling
from sensorgate.engine.stages.annotations.stages import Annotating, StartingAfresh
from sensorgate.engine.stages.base import Stage
from sensorgate.engine.stages.calibration.stages import AsCalibrated, AsRead, Calibrating
from sensorgate.engine.stages.derived.spelling import Spelling
from sensorgate.engine.stages.derived.stages import Deriving, HidingDerived, KeepingDerived
from sensorgate.engine.stages.describing import Describing
from sensorgate.engine.stages.detection import Detection
from sensorgate.engine.stages.events import HealthLog
from sensorgate.engine.stages.eviction import Eviction
from sensorgate.engine.stages.filling.stage import Filling
from sensorgate.engine.stages.health import Health
from sensorgate.engine.stages.identifying import Identifying
from sensorgate.engine.stages.learning import Learning
from sensorgate.engine.stages.publishing import Publishing
from sensorgate.engine.stages.silence import Silence
from sensorgate.engine.stages.veil import Unveiling
from sensorgate.engine.stages.writing import Writing

STAGES: tuple[type[Stage], ...] = (
    # Take in the readings
    Writing,
    Annotating,
    Calibrating,
    Describing,
    Identifying,
    Silence,
    # Clean them, with some of the window veiled
    StartingAfresh,
    HidingDerived,
    AsRead,
    Detection,
    AsCalibrated,
    Overruling,
    Learning,
    Filling,
    Unveiling,
    # Tell what follows from them
    KeepingDerived,
    Deriving,
    Publishing,
    Aggregation,
    KeepingAlarms,
    Alarming,
    Health,
    HealthLog,
    Spelling,
    Eviction,
)
