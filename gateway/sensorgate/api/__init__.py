"""Everything that a plugin needs, and the only part of sensorgate that it may import."""

from sensorgate.api.aggregators import Aggregate, Aggregator, Span
from sensorgate.api.arrays import Bools, Floats, Ints
from sensorgate.api.columns import Columns, Kind
from sensorgate.api.decoding import (
    Declared,
    Decoder,
    Message,
    Reading,
    Rejected,
    Request,
    Value,
    flatten,
    parse_json,
    parse_value,
)
from sensorgate.api.imputers import Estimates, Imputer
from sensorgate.api.memory import Memory
from sensorgate.api.outliers import Outlier, Verdict
from sensorgate.api.plugins import API_VERSION, Options, Plugin, Stream, hookimpl, option
from sensorgate.api.window import Cells, Gaps, Status, Window
from sensorgate.contracts.units import Duration

__all__ = [
    "API_VERSION",
    "Aggregate",
    "Aggregator",
    "Bools",
    "Cells",
    "Columns",
    "Declared",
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
    "Request",
    "Span",
    "Status",
    "Stream",
    "Value",
    "Verdict",
    "Window",
    "flatten",
    "hookimpl",
    "option",
    "parse_json",
    "parse_value",
]
