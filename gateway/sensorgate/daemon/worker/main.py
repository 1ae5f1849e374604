"""The process that holds the engine and runs the plugins. It answers each request in turn."""

import contextlib
import gc
import os
import select
import socket
import traceback
from pathlib import Path

from sensorgate.config import Config
from sensorgate.contracts.exchange import Drop, SourceState
from sensorgate.daemon import allocator, child
from sensorgate.daemon.store import records
from sensorgate.daemon.store.errors import is_corruption
from sensorgate.daemon.worker import roles
from sensorgate.daemon.worker.beacon import Beacon
from sensorgate.daemon.worker.protocol import (
    LENGTH,
    Answer,
    AskReport,
    AskTrace,
    Batch,
    Failed,
    Incoming,
    Ready,
    Reply,
    Request,
    Result,
    Start,
    Work,
    decode_messages,
    decode_request,
    frame,
)

LARGE_BLOCK = (
    1 << 20
)  # bytes; a slot's passing arrays are smaller, and should find their pages warm
BURST = 100_000  # bytes of a request and its reply
LULL = 1.0  # seconds with no request, after which the memory of a burst goes back


class Worker:
    def __init__(self, start: Start, beacon: Beacon) -> None:
        config = Config.from_bytes(start.job.config)
        self._beacon = beacon
        self._state: SourceState = "backlog"
        beacon.weigh_from(start.memory // 2)
        beacon.restoring(True)
        with contextlib.closing(records.Reader(Path(start.store))) as stored:
            self.damaged = stored.streams() if start.doubt_records else stored.damaged_streams()
            build = roles.centre if config.gateways else roles.gateway
            role = build(config, start, stored.intact(), self.damaged, beacon)
        beacon.restoring(False)
        self._drops = [Drop(stream) for stream in self.damaged]
        self._engine = role.engine
        self._taps = role.taps
        self._drain_every = role.drain_every
        for tap in self._taps:
            tap.engine = self._engine

    def answer(self, request: Work | AskReport | AskTrace) -> Reply:
        if isinstance(request, AskReport):
            return Answer(streams=self._engine.report(request.nodes))
        if isinstance(request, AskTrace):
            trace = self._engine.trace(request.stream, request.node, request.field, request.slots)
            return Answer(trace=trace)
        return self._work(request)

    def _work(self, work: Work) -> Result:
        engine = self._engine
        for label in work.release:
            engine.release(label)
        for tap in self._taps:
            tap.obey(work.orders.get(tap.name, b""))
        for batch in work.batches:
            self._replay(batch, _messages(batch, work))
        requests = engine.requests()
        self._drain()
        shares = {tap.name: share for tap in self._taps if (share := tap.take(work.final))}
        checkpoint = engine.checkpoint(work.final)
        checkpoint.drops[:0] = self._drops
        self._drops = []
        return Result(
            shares=shares,
            checkpoint=checkpoint,
            notices=engine.notices(),
            due=engine.due(),
            benched=engine.benched(),
            requests=requests,
        )

    def _replay(self, batch: Batch, messages: list[Incoming]) -> None:
        engine = self._engine
        beacon = self._beacon
        if batch.stepped_from is not None:
            engine.clock_stepped(batch.stepped_from, batch.opened)
        if batch.state != self._state:
            self._state = batch.state
            engine.source(batch.state, batch.opened)
        beacon.at_batch(batch.id)
        for index, message in enumerate(messages):
            beacon.at_message(index)
            if message.refusal:
                engine.refuse(
                    message.topic, message.payload, message.arrival, message.refusal, message.size
                )
            else:
                engine.receive(message.topic, message.payload, message.arrival, message.retain)
            if not index % self._drain_every:
                self._drain()
        beacon.at_batch(0)
        engine.advance(batch.closed)
        for tap in self._taps:
            tap.received(batch, messages)

    def _drain(self) -> None:
        if messages := self._engine.drain():
            for tap in self._taps:
                tap.add(messages)


def _messages(batch: Batch, work: Work) -> list[Incoming]:
    """With a refusal on each that stopped an earlier worker, or whose topic keeps doing so."""
    messages = decode_messages(batch.messages)
    if work.poison or work.quarantine:
        for index, message in enumerate(messages):
            ban = work.poison.get((batch.id, index)) or work.quarantine.get(message.topic)
            message.refusal = message.refusal or ban
    return messages


def serve(channel: socket.socket, beacon: Beacon) -> None:
    start, _ = _next_request(channel)
    assert isinstance(start, Start)
    worker = Worker(start, beacon)
    gc.freeze()
    allocator.give_back()
    channel.sendall(frame(Ready(sorted(worker.damaged))))
    after_burst = False
    while True:
        after_burst |= _answer_one(channel, worker) >= BURST
        if after_burst and not select.select([channel], [], [], LULL)[0]:
            allocator.give_back()
            after_burst = False


def _answer_one(channel: socket.socket, worker: Worker) -> int:
    """Returns the bytes that passed."""
    request, size = _next_request(channel)
    assert not isinstance(request, Start)
    reply = frame(worker.answer(request))
    channel.sendall(reply)
    return size + len(reply)


def _next_request(channel: socket.socket) -> tuple[Request, int]:
    """With its size."""
    (size,) = LENGTH.unpack(_receive(channel, LENGTH.size))
    return decode_request(_receive(channel, size)), size


def _receive(channel: socket.socket, size: int) -> bytes:
    """Unbuffered, so that `select` sees all that waits."""
    data = b""
    while len(data) < size:
        if not (more := channel.recv(size - len(data), socket.MSG_WAITALL)):
            raise ConnectionError("the gateway has gone")
        data += more
    return data


def main() -> None:
    channel_descriptor, beacon_descriptor = map(int, child.settle())
    allocator.keep_little(LARGE_BLOCK)
    channel = socket.socket(fileno=channel_descriptor)
    channel.set_inheritable(False)
    try:
        serve(channel, Beacon(beacon_descriptor))
    except BaseException as error:
        cause = f"{type(error).__name__}: {error}"
        with contextlib.suppress(ConnectionError):  # the gateway has gone
            channel.sendall(frame(Failed(cause, traceback.format_exc(), is_corruption(error))))
    # A plugin's threads must not keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main()
