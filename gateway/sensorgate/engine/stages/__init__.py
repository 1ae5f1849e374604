"""The steps by which a slot closes, in their order."""

from sensorgate.engine.stages.aggregation.stage import Aggregation
from sensorgate.engine.stages.base import Stage
from sensorgate.engine.stages.detection import Detection
from sensorgate.engine.stages.eviction import Eviction
from sensorgate.engine.stages.filling.stage import Filling
from sensorgate.engine.stages.health import Health
from sensorgate.engine.stages.identifying import Identifying
from sensorgate.engine.stages.learning import Learning
from sensorgate.engine.stages.publishing import Publishing
from sensorgate.engine.stages.silence import Silence
from sensorgate.engine.stages.writing import Writing

STAGES: tuple[type[Stage], ...] = (
    Writing,
    Identifying,
    Silence,
    Detection,
    Learning,
    Filling,
    Publishing,
    Aggregation,
    Health,
    Eviction,
)
