"""Runs a stream's decoder, and keeps its state and its input safe.

What a decoder remembers decides what later messages mean, so it is stored with every checkpoint in
which it has changed, and not only now and then. While the decoder is benched its input is held,
since no other decoder could be trusted to read it.
"""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import msgspec

from sensorgate.api import Decoder, Message, Reading, Rejected, Request
from sensorgate.config import PluginRef
from sensorgate.engine.part import Part, Shelf
from sensorgate.engine.state.shared import State
from sensorgate.plugin_host import arrays
from sensorgate.plugin_host.answers import readings_of
from sensorgate.plugin_host.hosting import PluginFailed

MAX_HELD_BYTES = 32_000_000
_LEAST_INTERVAL = 5.0  # seconds between requests on one topic
_MAX_REQUESTS = 1000  # topics
_SETTINGS = 0  # the number of the record with the options that the state was made under


class Decoding(Part):
    name = "decoding"
    lasting = True
    knowing = True

    def __init__(self, state: State) -> None:
        self._state = state
        self._hosted = state.host.add(state.config.decoder, "decoder")
        self._memory = Shelf("decoder")
        """One record for each key of what the decoder's `save` gives."""
        self._held = Shelf("undecoded")
        self.shelves = self._memory, self._held
        self._held_bytes = 0
        self._next_held = 0
        self._loaded: Decoder | None = self._hosted.plugin
        """The instance that has the stored state."""
        self._called = False
        self._requested: dict[str, float] = {}

    @property
    def is_holding(self) -> bool:
        return self._hosted.report.benched or bool(self._held_bytes)

    def decode(self, message: Message) -> list[Reading]:
        """A decoder that raises costs only that message, which is most likely the cause."""
        hosted = self._hosted
        self._called = True
        try:
            return hosted.timed(readings_of, hosted.plugin, message)
        except PluginFailed as failure:
            if isinstance(failure.__cause__, Rejected):
                raise failure.__cause__ from None
            hosted.note_failure(str(failure))
            raise Rejected(f"the decoder {hosted.name} failed: {failure}") from None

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
        records = hosted.call(_records_of, hosted.plugin)
        if records is None:
            return
        records[_SETTINGS] = hosted.ref.to_bytes()
        for number in set(self._memory) - records.keys():
            self._memory.discard(number)
        for number, record in records.items():
            self._memory.put(number, record)

    def restored(self) -> None:
        self._held_bytes = sum(len(self._held.get(number) or b"") for number in self._held)
        self._next_held = max(self._held, default=-1) + 1
        self._loaded = None
        self._called = True
        if not self._hosted.report.benched:
            self._load()

    def _load(self) -> None:
        hosted = self._hosted
        settings = self._memory.get(_SETTINGS)
        if settings and PluginRef.from_bytes(settings).to_bytes() == hosted.ref.to_bytes():
            records = [self._memory.get(each) or b"" for each in self._memory if each != _SETTINGS]
            hosted.take_back(lambda: hosted.plugin.load(dict(map(arrays.unpack, records))))
        self._loaded = hosted.plugin


def _records_of(decoder: Decoder) -> dict[int, bytes]:
    return {_number_for(key): arrays.pack((key, value)) for key, value in decoder.save().items()}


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
