"""Runs a stream's decoder, and keeps its state and its input safe.

What a decoder remembers decides what later messages mean, so it is stored with every checkpoint in
which it has changed, and not only now and then. While the decoder is benched its input is held,
since no other decoder could be trusted to read it. So is a message about which it is `Undecided`.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from hashlib import blake2b
from math import inf
from typing import Any

import msgspec

from sensorgate.api import Decoder, Message, Notes, Reading, Rejected, Request, Undecided
from sensorgate.config import PluginRef
from sensorgate.engine.ingest.undecided import Undecideds
from sensorgate.engine.part import Part, Shelf
from sensorgate.engine.state.shared import State
from sensorgate.plugin_host import arrays
from sensorgate.plugin_host.answers import readings_of
from sensorgate.plugin_host.hosting import PluginFailed

MAX_HELD_BYTES = 32_000_000
_LEAST_INTERVAL = 5.0  # seconds between requests on one topic
_MAX_REQUESTS = 1000  # topics
_MAX_NOTICES = 1000
_LONGEST_NOTICE = 400  # characters
_SETTINGS = 0  # the number of the record with the options that the state was made under


class Decoding(Part):
    name = "decoding"
    lasting = True
    knowing = True

    def __init__(self, state: State) -> None:
        self._state = state
        self._hosted = state.host.add(state.config.decoder, "decoder")
        self._settings = self._hosted.ref.to_bytes()
        self._memory = Shelf("decoder")
        """One record for each key of what the decoder's `save` gives."""
        self._held = Shelf("undecoded")
        self._undecided = Undecideds()
        self.shelves = self._memory, self._held, self._undecided.shelf
        self.reread: Callable[[Message, bool], None] = self.hold
        """Takes a message that has waited, and whether it came live."""
        self._rereading = False
        self._noticed: set[str] = set()
        self._held_bytes = 0
        self._next_held = 0
        self._loaded: Decoder | None = self._hosted.plugin
        """The instance that has the stored state."""
        self._called = False
        self._requested: dict[str, float] = {}

    @property
    def is_holding(self) -> bool:
        return self._hosted.report.benched or bool(self._held_bytes)

    def decode(self, message: Message, live: bool = True) -> list[Reading]:
        """A decoder that raises costs only that message, which is most likely the cause."""
        hosted = self._hosted
        self._called = True
        try:
            readings = hosted.timed(readings_of, hosted.plugin, message)
        except PluginFailed as failure:
            cause = failure.__cause__
            if isinstance(cause, Rejected):
                raise cause from None
            if not isinstance(cause, Undecided):
                hosted.note_failure(str(failure))
                raise Rejected(f"the decoder {hosted.name} failed: {failure}") from None
            self._undecided.add(message, live, cause)
        else:
            for reading in readings:
                if type(reading.notice) is str and reading.notice not in self._noticed:
                    self._tell(reading.notice)
            return readings
        self.advance(message.arrival or 0.0)
        return []

    def _tell(self, notice: str) -> None:
        if len(self._noticed) < _MAX_NOTICES:
            self._noticed.add(notice)
            text = notice[:_LONGEST_NOTICE].encode(errors="replace").decode()
            self._state.output.notice("warning", text, stream=self._state.name)

    def due(self) -> float | None:
        return None if self._hosted.report.benched else self._undecided.due()

    def advance(self, now: float) -> None:
        """Read the messages whose wait is over. Some of them may begin another."""
        if self._rereading:
            return
        self._rereading = True
        try:
            for message, live in self._undecided.take(now):
                self.reread(message, live)
        finally:
            self._rereading = False

    def finish(self) -> None:
        self.advance(inf)

    def hold(self, message: Message, live: bool) -> None:
        if self._held_bytes >= MAX_HELD_BYTES:
            raise Rejected(f"the decoder {self._hosted.name} is benched, and too much waits for it")
        packed = msgspec.msgpack.encode((message, live))
        self._held.put(self._next_held, packed)
        self._next_held += 1
        self._held_bytes += len(packed)

    def try_again(self) -> bool:
        """Count a slot of the decoder's rest. Says whether it is in use."""
        if self._hosted.report.benched:
            self._hosted.begin_slot()
        if not self._hosted.report.benched and self._loaded is not self._hosted.plugin:
            self._load()
        return not self._hosted.report.benched

    def take_held(self) -> Iterator[tuple[Message, bool]]:
        """Each message, oldest first, and whether it came live."""
        for number in sorted(self._held):
            packed = self._held.get(number) or b""
            self._held.discard(number)
            self._held_bytes -= len(packed)
            yield msgspec.msgpack.decode(packed, type=tuple[Message, bool])

    def drop_held(self) -> None:
        self._undecided.clear()
        self._held.clear()
        self._held_bytes = 0

    def requests(self, now: float) -> list[Request]:
        """What the decoder wants sent to the source, as far as its rates allow."""
        hosted = self._hosted
        if hosted.report.benched or type(hosted.plugin).requests is Decoder.requests:
            return []
        wanted = hosted.call(_requests_of, hosted.plugin) or []
        sent = self._requested
        due = []
        for request in wanted[:_MAX_REQUESTS]:
            wait = max(request.every, _LEAST_INTERVAL)
            if request.topic not in sent or abs(now - sent[request.topic]) >= wait:
                sent[request.topic] = now
                due.append(request)
        while len(sent) > _MAX_REQUESTS:
            del sent[min(sent, key=sent.__getitem__)]
        return due

    def save(self) -> None:
        hosted = self._hosted
        if not self._called or hosted.report.benched or type(hosted.plugin).save is Decoder.save:
            return
        self._called = False
        records = hosted.call(self._records_of, hosted.plugin)
        if records is None:
            return
        records[_SETTINGS] = self._settings
        for number in set(self._memory) - records.keys():
            self._memory.discard(number)
        for number, record in records.items():
            self._memory.put(number, record)

    def _records_of(self, decoder: Decoder) -> dict[int, bytes]:
        records = {}
        for key, value in decoder.save().items():
            number = _number_for(key)
            is_stored = isinstance(value, Notes) and not value.unsaved
            records[number] = (is_stored and self._memory.get(number)) or arrays.pack((key, value))
            if isinstance(value, Notes):
                value.unsaved = False
        return records

    def restored(self) -> None:
        self._undecided.restored()
        self._held_bytes = sum(len(self._held.get(number) or b"") for number in self._held)
        self._next_held = max(self._held, default=-1) + 1
        self._loaded = None
        self._called = True
        if not self._hosted.report.benched:
            self._load()

    def _load(self) -> None:
        hosted = self._hosted
        settings = self._memory.get(_SETTINGS)
        if settings and PluginRef.from_bytes(settings).to_bytes() == self._settings:
            records = [self._memory.get(each) or b"" for each in self._memory if each != _SETTINGS]
            hosted.take_back(lambda: hosted.plugin.load(dict(map(arrays.unpack, records))))
        self._loaded = hosted.plugin


@lru_cache(maxsize=1024)
def _number_for(key: str) -> int:
    return int.from_bytes(blake2b(key.encode(), digest_size=7).digest()) + 1


def _requests_of(decoder: Decoder) -> list[Request]:
    requests: list[Any] = list(decoder.requests())
    for request in requests:
        if not isinstance(request, Request) or not isinstance(request.payload, bytes):
            raise TypeError("requests() must give Request objects, with bytes as the payload")
        if not request.topic.isprintable() or not request.topic or set(request.topic) & set("+#"):
            raise ValueError(f"{request.topic!r} is not a topic to publish on")
    return requests
