"""Calls each kind of plugin, and raises if what comes back breaks the API."""

from hashlib import blake2b
from typing import Any

import msgspec
import numpy as np

from sensorgate.api import (
    Aggregator,
    Decoder,
    Floats,
    Gaps,
    Imputer,
    Message,
    Reading,
    Span,
    Window,
)

_TIMES = (str, int, float, type(None))


def readings_of(decoder: Decoder, message: Message) -> list[Reading]:
    readings = list(decoder.decode(message))
    for reading in readings:
        if (
            type(reading) is not Reading
            or type(reading.fields) is not dict
            or not isinstance(reading.time, _TIMES)
        ):
            raise TypeError(
                "decode() must give Readings, with a dict of fields, and text or a number as time"
            )
        if not 0 <= reading.age < 1e10 or not (
            reading.node is None or isinstance(reading.node, str)
        ):
            raise ValueError("a reading's node must be text, and its age a number of seconds")
    return readings


def estimates_of(imputer: Imputer, window: Window, gaps: Gaps) -> Floats:
    """Rows of value, low and high, from an imputer that the host has wrapped to give all three."""
    found = np.array(imputer.impute(window, gaps), np.float64)
    found[1:, ~np.isfinite(found[1] + found[2])] = np.nan
    return found


def aggregates_of(aggregator: Aggregator, span: Span) -> dict[str, tuple[dict[str, Any], bytes]]:
    """Each result as plain JSON data, with its digest."""
    results = {}
    for payload, node in aggregator.aggregate(span) or ():
        if not isinstance(node, str | None) or (node or "") in results:
            raise ValueError(
                f"an aggregate's node must be text, and different from the others: {node!r}"
            )
        text = msgspec.json.encode([dict(payload), node], enc_hook=_plain)
        results[node or ""] = msgspec.json.decode(text)[0], blake2b(text, digest_size=8).digest()
    return results


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise NotImplementedError(f"an aggregate must be JSON, not {type(value).__name__}")
