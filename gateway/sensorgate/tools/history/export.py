"""Writes stored values in the forms that `clean` writes, in time order.

It goes a day at a time, and sorts each day on disk, so a year needs no more room than a day.
"""

from collections.abc import Callable, Iterator
from typing import IO

import msgspec
from msgspec.structs import replace

from sensorgate.contracts.files import scratch_database
from sensorgate.contracts.topics import level
from sensorgate.history.blocks import Slot, seconds
from sensorgate.history.reader import History
from sensorgate.history.resend import event_topic
from sensorgate.history.spans import Span
from sensorgate.tables.readings import Progress
from sensorgate.tools.history.selection import Selection
from sensorgate.tools.recordings import forms

Line = tuple[float, bytes]
"""Some output, after the time by which it is sorted."""


class Export:
    def __init__(self, history: History, selection: Selection, progress: Progress) -> None:
        self._history = history
        self._selection = selection
        self._progress = progress
        self._series = selection.series(history)
        self.slots = 0
        """How many have been written."""

    def write_table(self, file: IO[bytes], form: forms.Long | forms.Wide) -> None:
        several = len({each.stream for each in self._series}) > 1
        form.fields = dict.fromkeys(each.field for each in self._series)
        file.write(form.header(forms.key_names(several)).encode())

        def lines(day: Span) -> Iterator[Line]:
            for slot in self._slots(day):
                key = slot.time + forms.key_cells(slot.node, slot.stream, several)
                cells = form.cells(msgspec.convert(slot, forms.Slot, from_attributes=True))
                yield seconds(slot.time), form.lines(key, list(cells)).encode()

        self._write(file, lines)

    def write_messages(self, file: IO[bytes], prefix: str) -> None:
        """With the events and the rejections."""
        selection = self._selection

        def lines(day: Span) -> Iterator[Line]:
            for slot in self._slots(day):
                kind = "revised" if slot.revision else "clean"
                topic = f"{prefix}/{kind}/{level(slot.stream)}/{level(slot.node)}"
                yield _message(slot.time, topic, slot)
            for event in self._history.events(day, selection.stream):
                if selection.has_node(event.get("node")) and selection.has_field(
                    event.get("field")
                ):
                    yield _message(event["time"], event_topic(prefix, event), event)
            if not selection.nodes and not selection.fields:
                for body in self._history.rejections(day, selection.stream):
                    yield _message(body["time"], f"{prefix}/rejected/{level(body['stream'])}", body)

        self._write(file, lines)

    def _write(self, file: IO[bytes], lines: Callable[[Span], Iterator[Line]]) -> None:
        days = self._history.days(self._selection.span)
        with scratch_database() as scratch:
            scratch.execute("CREATE TABLE lines (time REAL, text BLOB)")
            for done, day in enumerate(days):
                self._progress("Writing", done, len(days))
                scratch.execute("DELETE FROM lines")
                scratch.executemany("INSERT INTO lines VALUES (?, ?)", lines(day))
                ordered = scratch.execute("SELECT text FROM lines ORDER BY time, rowid")
                file.writelines(text for (text,) in ordered)

    def _slots(self, day: Span) -> Iterator[Slot]:
        chosen = self._selection.fields
        for stream, node in dict.fromkeys((each.stream, each.node) for each in self._series):
            for slot in self._history.slots(stream, node, day):
                if chosen:
                    slot = _only(slot, chosen)
                if slot.fields:
                    self.slots += 1
                    yield slot


def _only(slot: Slot, names: tuple[str, ...]) -> Slot:
    return replace(
        slot,
        fields={name: value for name, value in slot.fields.items() if name in names},
        quality={name: value for name, value in slot.quality.items() if name in names},
    )


def _message(time: str, topic: str, body: object) -> Line:
    return seconds(time), msgspec.json.encode({"topic": topic, "payload": body}) + b"\n"
