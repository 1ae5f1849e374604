"""Everything that a plugin needs, and the only part of sensorgate that it may import."""

from sensorgate.api.aggregators import Aggregate, Aggregator, Replaced, Several, Span
from sensorgate.api.arrays import Bools, Floats, Ints
from sensorgate.api.columns import Columns, Kind
from sensorgate.api.decoding import (
    Declared,
    Decoder,
    Message,
    Notes,
    Reading,
    Rejected,
    Request,
    Undecided,
    Value,
    parse_json,
    parse_value,
    read_text,
)
from sensorgate.api.documents import DocumentDecoder, flatten, name_by_unit
from sensorgate.api.imputers import Estimates, Imputer
from sensorgate.api.memory import Memory, per_series
from sensorgate.api.outliers import Caution, Fresh, Ordinary, Outlier, Verdict
from sensorgate.api.plugins import API_VERSION, Options, Plugin, Stream, hookimpl, option
from sensorgate.api.records import (
    Aggregated,
    Described,
    Event,
    NodeSeries,
    Observed,
    Quality,
    Slot,
    best_versions,
    version_of,
)
from sensorgate.api.sinks import BadRecord, Batch, Sink, TryLater
from sensorgate.api.transforms import Step, Transform
from sensorgate.api.window import Cells, Gaps, Status, Window
from sensorgate.config.access import read_secret
from sensorgate.contracts.entities import home_assistant_id
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.units import Duration
from sensorgate.quantities import (
    ERROR_CODES,
    Identity,
    Quantity,
    Usual,
    convert,
    may_be_error_code,
    unit_symbol,
)

__all__ = [
    "API_VERSION",
    "ERROR_CODES",
    "Aggregate",
    "Aggregated",
    "Aggregator",
    "BadRecord",
    "Batch",
    "Bools",
    "Caution",
    "Cells",
    "Columns",
    "Declared",
    "Decoder",
    "Described",
    "DocumentDecoder",
    "Duration",
    "Estimates",
    "Event",
    "Floats",
    "Fresh",
    "Gaps",
    "Identity",
    "Imputer",
    "Ints",
    "Kind",
    "Memory",
    "Message",
    "NodeSeries",
    "Notes",
    "Observed",
    "Options",
    "Ordinary",
    "Outlier",
    "Plugin",
    "Quality",
    "Quantity",
    "Reading",
    "Rejected",
    "Replaced",
    "Request",
    "Several",
    "Sink",
    "Slot",
    "Span",
    "Status",
    "Step",
    "Stream",
    "Transform",
    "TryLater",
    "Undecided",
    "UserError",
    "Usual",
    "Value",
    "Verdict",
    "Window",
    "best_versions",
    "convert",
    "flatten",
    "home_assistant_id",
    "hookimpl",
    "may_be_error_code",
    "name_by_unit",
    "option",
    "parse_json",
    "parse_value",
    "per_series",
    "read_secret",
    "read_text",
    "unit_symbol",
    "version_of",
]
