"""Calls a detector, and raises if what comes back breaks the API."""

import numpy as np

from sensorgate.api import Caution, Cells, Ints, Outlier, Status, Verdict, Window

MAX_REASON = 200
_VERDICTS = (Status.MEASURED, Status.SUSPECT, Status.REPLACED)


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
        height, width = window.values.shape
        if not (_are_below(rows, height) and _are_below(columns, width)):
            raise ValueError("a verdict names cells outside the window")
        reason = reason[:MAX_REASON].encode(errors="replace").decode()
        kind = Caution if isinstance(verdict, Caution) else Verdict
        verdicts.append(kind(Cells(rows.astype(np.int64), columns), int(status), reason))
    return verdicts


def _are_below(indexes: Ints, end: int) -> bool:
    listed: list[int] = indexes.tolist()  # a verdict has few cells, so this is the quicker way
    return indexes.dtype.kind in "iu" and min(listed) >= 0 and max(listed) < end
