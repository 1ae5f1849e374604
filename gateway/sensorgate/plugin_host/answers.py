"""Calls each kind of plugin, and raises if what comes back breaks the API."""

from hashlib import blake2b
from typing import Any

import msgspec
import numpy as np

from sensorgate.api import (
    Aggregator,
    Cells,
    Decoder,
    Floats,
    Gaps,
    Imputer,
    Message,
    Outlier,
    Reading,
    Span,
    Status,
    Verdict,
    Window,
)
from sensorgate.api.outliers import Caution

MAX_REASON = 200
_VERDICTS = (Status.MEASURED, Status.SUSPECT, Status.REPLACED)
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


def verdicts_of(detector: Outlier, window: Window, fresh: Cells) -> list[Verdict]:
    verdicts = []
    for verdict in detector.detect(window, fresh) or ():
        cells, status, reason = verdict
        rows = np.asarray(cells.rows)
        columns = np.asarray(cells.columns)
        if rows.ndim != 1 or rows.shape != columns.shape:
            raise ValueError(
                f"a verdict has rows of the shape {rows.shape} and columns of {columns.shape}"
            )
        if not len(rows):
            continue
        if status not in _VERDICTS or not isinstance(reason, str):
            raise ValueError(
                "a verdict's status must be MEASURED, SUSPECT or REPLACED, and its reason text"
            )
        for indexes, limit in ((rows, len(window)), (columns, len(window.columns))):
            if indexes.dtype.kind not in "iu" or indexes.min() < 0 or indexes.max() >= limit:
                raise ValueError("a verdict names cells outside the window")
        reason = reason[:MAX_REASON].encode(errors="replace").decode()
        kind = Caution if isinstance(verdict, Caution) else Verdict
        verdicts.append(kind(Cells(rows.astype(np.int64), columns), int(status), reason))
    return verdicts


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
