"""What `clean` writes: every message as JSON lines, or the final values as CSV."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from multiprocessing.connection import Connection
from typing import IO, Any

import msgspec

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import Outgoing
from sensorgate.contracts.files import quoted
from sensorgate.tables.readings import Progress
from sensorgate.tools.recordings import final
from sensorgate.tools.recordings.forms import Long, Wide
from sensorgate.tools.spawning import spawn, stop

_PARCEL_BYTES = 1 << 20  # within one parcel, most revisions replace their slot before it is stored


class SharedSlots:
    """Counts the readings that differ from others in their slot, and so are published as one."""

    def __init__(self) -> None:
        self._readings = 0
        self._slots = 0
        self._first = ""

    def note(self, messages: list[Outgoing]) -> None:
        for message in messages:
            if message.kind == "clean" and b'"samples"' in message.payload:
                self._count(msgspec.json.decode(message.payload))

    def warnings(self) -> Iterator[str]:
        if self._slots:
            yield (
                f"{self._readings:,} readings share {self._slots:,} slots, first {self._first}, "
                "and each slot keeps one; give a shorter --period or, if they are of different "
                "sensors, --node-column for a table or the decoder's `senders` for a capture"
            )

    def _count(self, slot: dict[str, Any]) -> None:
        for name, quality in slot.get("quality", {}).items():
            if samples := quality.get("samples"):
                self._slots += 1
                self._readings += len(samples) if isinstance(samples, list) else samples["count"]
                where = f"{quoted(name)} of {quoted(slot['node'])} at {slot['time']}"
                self._first = self._first or where


class MessageWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, messages: list[Outgoing]) -> None:
        self._file.write(
            b"".join(
                [b"%b%b}\n" % (_opening(each.topic), _json(each.payload)) for each in messages]
            )
        )

    def finish(self, progress: Progress) -> None:
        self._file.flush()


class TableWriter:
    """Hands the messages to a process that keeps the final table, so the engine need not wait."""

    def __init__(self, file: IO[bytes], pipe: Connection) -> None:
        self._file = file
        self._pipe = pipe
        self._parcel: list[bytes] = []
        self._size = 0
        self.statuses: dict[str, Counter[str]] = {}
        """Of the values that were written, by stream."""

    def write(self, messages: list[Outgoing]) -> None:
        payloads = [message.payload for message in messages if message.kind in ("clean", "revised")]
        self._parcel += payloads
        self._size += sum(map(len, payloads))
        if self._size > _PARCEL_BYTES:
            self._send(self._parcel)
            self._parcel = []
            self._size = 0

    def finish(self, progress: Progress) -> None:
        self._send(self._parcel)
        self._send(None)
        while isinstance(piece := self._receive(), final.Piece):
            progress("Writing", piece.done, piece.total)
            self._file.write(piece.text)
        self.statuses = piece
        self._file.flush()

    def _send(self, parcel: list[bytes] | None) -> None:
        self._receive()  # the word that it is ready
        with _reporting_its_end():
            self._pipe.send(parcel)

    def _receive(self) -> Any:
        with _reporting_its_end():
            answer = self._pipe.recv()
        if isinstance(answer, UserError):
            raise answer
        return answer


@contextmanager
def table_writer(file: IO[bytes], form: Wide | Long) -> Iterator[TableWriter]:
    pipe, process = spawn(final.serve, form)
    try:
        yield TableWriter(file, pipe)
    finally:
        stop(pipe, process)


@contextmanager
def _reporting_its_end() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise UserError("the process that writes the table has died") from None


@lru_cache(1 << 16)
def _opening(topic: str) -> bytes:
    return b'{"topic":%b,"payload":' % msgspec.json.encode(topic)


def _json(payload: bytes) -> bytes:
    return (
        payload
        if payload.startswith((b"{", b"["))
        else msgspec.json.encode(payload.decode() or None)
    )
