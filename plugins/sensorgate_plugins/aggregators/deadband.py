"""Report by exception."""

import hashlib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np

from sensorgate import api
from sensorgate.api import (
    Aggregate,
    Aggregator,
    Bools,
    Columns,
    Duration,
    Floats,
    Kind,
    Memory,
    Span,
    Status,
    option,
)

Band = Annotated[float, msgspec.Meta(ge=0)]


class Sent(Memory):
    sent: Floats = api.per_series(np.nan)
    sent_at: Floats = api.per_series(-np.inf)
    seen_until: Floats = api.per_series(-np.inf)


class Deadband(Aggregator):
    """Sends a value only when it has moved, for uplinks that are paid by the byte.

    Each message has the `fields` of one node that differ from what was last sent by more than their
    band, and the `quality` of those that were not measured. Angles are compared round the circle.
    Every change of a state is sent, every event, and one null when a series goes missing. After
    `heartbeat`, all of a node's fields are sent again.
    """

    every: ClassVar[Duration | None] = None
    revisable = False

    class Options(api.Options, frozen=True):
        band: Annotated[float, option("The change that is not worth sending", ge=0)] = 0.0
        bands: Annotated[
            dict[str, Band], option("Bands for single fields, by name or pattern")
        ] = {}  # noqa: RUF012
        percent: Annotated[
            float, option("Widens the band to this share of the value last sent", ge=0)
        ] = 0.0
        heartbeat: Annotated[Duration, option("The longest time for which a value is not sent")] = (
            Duration(3600)
        )
        estimates: Annotated[bool, option("Whether to send estimates too")] = False

    options: Options
    memory: Sent

    def start(self) -> None:
        self.memory = Sent()
        self._bands: tuple[Columns, Floats] | None = None

    def aggregate(self, span: Span) -> Iterator[Aggregate]:
        columns = span.window.columns
        memory = self.memory
        everyone = np.arange(len(columns))
        # After a crash the memory may be older than what was sent, so it cannot say what the other
        # side holds.
        memory.forget(np.flatnonzero(memory.seen_until < span.start - span.window.period / 2))
        memory.seen_until[:] = span.end

        usable = span.status != Status.ABSENT
        if not self.options.estimates:
            usable &= (span.status != Status.IMPUTED) & (span.status != Status.REPLACED)
        rows = len(usable) - 1 - usable[::-1].argmax(axis=0)
        present = usable[rows, everyone]
        status = span.status[rows, everyone]
        values = span.values[rows, everyone]
        is_text = present & np.isnan(values) & (status <= Status.HELD)
        for column in np.flatnonzero(is_text).tolist():
            values[column] = _digest(span.published(int(rows[column]), column))

        is_event = columns.kind == Kind.EVENT
        overdue = present & ~is_event & ~np.isnan(values)
        overdue &= np.abs(span.end - memory.sent_at[everyone]) >= self.options.heartbeat
        heartbeat = np.isin(columns.node_id, columns.node_id[overdue]) & ~np.isnan(values)
        sending = np.flatnonzero(
            present & (self._moved(values, is_text, columns) | is_event | heartbeat)
        )
        memory.sent[sending] = values[sending]
        memory.sent_at[sending] = span.end

        payloads: dict[str, dict[str, Any]] = {}
        for column in sending.tolist():
            payload = payloads.setdefault(columns.node[column], {"fields": {}})
            field = columns.field[column]
            payload["fields"][field] = span.published(int(rows[column]), column)
            if status[column] != Status.MEASURED:
                payload.setdefault("quality", {})[field] = {"status": Status.NAMES[status[column]]}
        return (Aggregate(payload, node) for node, payload in payloads.items())

    def _moved(self, values: Floats, is_text: Bools, columns: Columns) -> Bools:
        sent = self.memory.sent[: len(values)]
        with np.errstate(over="ignore", invalid="ignore"):
            change = np.abs(values - sent)
            change = np.where(
                columns.kind == Kind.ANGLE, np.abs((change + 180) % 360 - 180), change
            )
            share = np.where(
                columns.kind == Kind.GAUGE, np.abs(sent) * (self.options.percent / 100), 0
            )
            # 20.3 - 20.1 is a hair over 0.2.
            band = np.maximum(self._band(columns), share) * (1 + 1e-9)
        # A 0/1 flag that nobody configured is a gauge, and a band meant for temperatures must not
        # hide a leak.
        exact = (
            is_text
            | (columns.kind == Kind.STATE)
            | ((np.fmin(values, sent) == 0) & (np.fmax(values, sent) == 1))
        )
        moved: Bools = (change > np.where(exact, 0, band)) | (np.isnan(values) != np.isnan(sent))
        return moved

    def _band(self, columns: Columns) -> Floats:
        if self._bands is None or self._bands[0] is not columns:
            self._bands = (
                columns,
                np.array([self._band_of(field) for field in columns.field], np.float64),
            )
        return self._bands[1]

    def _band_of(self, field: str) -> float:
        bands = self.options.bands
        matching = [band for pattern, band in bands.items() if fnmatchcase(field, pattern)]
        return bands.get(field, matching[-1] if matching else self.options.band)


def _digest(text: object) -> float:
    """A number that stands for a text, so that it can be remembered and compared like the rest."""
    return float(int.from_bytes(hashlib.blake2b(repr(text).encode(), digest_size=6).digest()))
