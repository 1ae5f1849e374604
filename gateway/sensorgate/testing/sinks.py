"""The checks for sinks. They really write, to wherever the sink's options say."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time
from typing import Any

import msgspec

from sensorgate.api import BadRecord, Batch, Sink, TryLater
from sensorgate.contracts.epochs import new_epoch
from sensorgate.contracts.times import format_time
from sensorgate.testing.growth import check_bounded

Open = Callable[[Path], Sink]
"""Makes the sink, with this folder."""
Sent = tuple[str, dict[str, Any]]

GATEWAY = "sensorgate-check"
_ODD = 'it\'s "odd", a=b; \\ %s {0} é\n\0'
_ESTIMATE = {"status": "replaced", "method": "auto", "low": 1, "high": 3, "raw": "error"}
_MOST_SLOTS = 64_000
_SLOTS_A_WRITE = 500


class _Messages:
    """Recent ones, since a database may refuse what is old."""

    def __init__(self, node: str = "node") -> None:
        self._start = time() // 1 - _MOST_SLOTS
        self._names = {"stream": "check", "node": node}
        self._epoch = new_epoch(self._start)

    def slot(self, fields: dict[str, Any], second: int = 0, revision: int = 0) -> Sent:
        quality = {name: _ESTIMATE for name, value in fields.items() if value is None}
        body = {"time": format_time(self._start + second), "fields": fields, "quality": quality}
        return "revised" if revision else "clean", self._versioned(body, revision)

    def others(self, name: str = "a") -> list[Sent]:
        start = format_time(self._start)
        span = {"name": name, "start": start, "end": format_time(self._start + 60)}
        alarm = {"time": start, "type": "alarm", "name": name, "state": "raised"}
        return [
            ("series", self._names | {"fields": {name: {"unit": "°C"}}}),
            ("aggregate", self._versioned(span | {"fields": {name: {"mean": 2.5}}}, 0)),
            ("event", self._names | alarm),
        ]

    def _versioned(self, body: dict[str, Any], revision: int) -> dict[str, Any]:
        return self._names | body | {"epoch": self._epoch, "revision": revision}


def sink_checks(make: Open) -> dict[str, Callable[[], None]]:
    plain = _Messages()
    odd = _Messages(_ODD)
    values = (1.5, 2**63 - 1, -1e300, True, "text", None)
    every_kind = [plain.slot({"a": 1}), *plain.others()]
    batches: dict[str, list[list[Sent]]] = {
        "empty batch": [[]],
        "every kind of record, twice": [every_kind, every_kind + every_kind],
        "a field that changes type": [
            [plain.slot({"b": value}, second)] for second, value in enumerate(values, 1)
        ],
        "revisions out of order": [
            [plain.slot({"a": revision or None}, 10, revision)] for revision in (2, 0, 1)
        ],
    }
    checks: dict[str, Callable[[], None]] = {
        name: partial(_writes, make, each) for name, each in batches.items()
    }
    awkward = [odd.slot({_ODD: _ODD}), *odd.others(_ODD)]
    checks["awkward text"] = partial(_writes_or_refuses, make, awkward)
    checks["restart"] = partial(_restarts, make, every_kind)
    checks["bounded state"] = partial(_stays_bounded, make)
    return checks


@contextmanager
def _opened(make: Open) -> Iterator[Sink]:
    with TemporaryDirectory() as folder, closing(make(Path(folder))) as sink:
        yield sink


def _write(sink: Sink, messages: list[Sent]) -> None:
    batch = Batch()
    for kind, body in messages:
        if kind in sink.takes:
            batch.add(kind, msgspec.json.encode(body), GATEWAY)
    try:
        pause: object = sink.write(batch)
    except TryLater as error:
        raise AssertionError(f"it asked to try later: {error}") from error
    if not isinstance(pause, int | float | None):
        raise AssertionError(f"write() gave a {type(pause).__name__}, not seconds or None")


def _writes(make: Open, batches: list[list[Sent]]) -> None:
    with _opened(make) as sink:
        for messages in batches:
            _write(sink, messages)


def _writes_or_refuses(make: Open, messages: list[Sent]) -> None:
    with _opened(make) as sink:
        with suppress(BadRecord):
            _write(sink, messages)
        _write(sink, [_Messages().slot({"a": 1})])


def _restarts(make: Open, messages: list[Sent]) -> None:
    with TemporaryDirectory() as folder:
        for _ in range(2):
            with closing(make(Path(folder))) as sink:
                _write(sink, messages)


def _stays_bounded(make: Open) -> None:
    messages = _Messages("busy")
    with _opened(make) as sink:

        def run(seconds: range) -> None:
            for start in seconds[::_SLOTS_A_WRITE]:
                span = range(start, min(start + _SLOTS_A_WRITE, seconds.stop))
                _write(sink, [messages.slot({"a": 1}, second) for second in span])

        check_bounded(sink, run, _SLOTS_A_WRITE, _MOST_SLOTS)
