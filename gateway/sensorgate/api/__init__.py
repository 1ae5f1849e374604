"""Everything that a plugin needs, and the only part of sensorgate that it may import."""

from sensorgate.api.decoding import (
    Message,
    Reading,
    Rejected,
    Value,
    flatten,
    parse_json,
    parse_value,
)
from sensorgate.api.memory import Memory
from sensorgate.api.plugins import (
    API_VERSION,
    Aggregate,
    Aggregator,
    Decoder,
    Estimates,
    Imputer,
    Options,
    Outlier,
    Plugin,
    Span,
    Stream,
    Verdict,
    option,
)
from sensorgate.api.window import Bools, Cells, Columns, Floats, Gaps, Ints, Kind, Status, Window
from sensorgate.contracts.units import Duration

__all__ = [
    "API_VERSION",
    "Aggregate",
    "Aggregator",
    "Bools",
    "Cells",
    "Columns",
    "Decoder",
    "Duration",
    "Estimates",
    "Floats",
    "Gaps",
    "Imputer",
    "Ints",
    "Kind",
    "Memory",
    "Message",
    "Options",
    "Outlier",
    "Plugin",
    "Reading",
    "Rejected",
    "Span",
    "Status",
    "Stream",
    "Value",
    "Verdict",
    "Window",
    "flatten",
    "option",
    "parse_json",
    "parse_value",
]
