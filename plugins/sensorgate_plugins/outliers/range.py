"""Readings outside the configured range."""

from collections.abc import Iterator

from sensorgate.api import Cells, Outlier, Status, Verdict, Window


class Range(Outlier):
    """Replaces a reading outside its field's configured `range`. The limits themselves are allowed."""

    def detect(self, window: Window, fresh: Cells) -> Iterator[Verdict]:
        values = window.values[fresh.rows, fresh.columns]
        outside = (values < window.columns.low[fresh.columns]) | (
            values > window.columns.high[fresh.columns]
        )
        if outside.any():
            yield Verdict(fresh[outside], Status.REPLACED, "range")
