"""The process that holds the engine and runs the plugins. It answers each request in turn, and writes no file."""

import gc
import os
import secrets
import socket
import sqlite3
import traceback
from pathlib import Path

from sensorgate.config import Config
from sensorgate.contracts.exchange import SourceState
from sensorgate.daemon import child
from sensorgate.daemon.delivery.parcels import Packer
from sensorgate.daemon.store.database import is_corruption, read_records
from sensorgate.daemon.worker.beacon import Beacon
from sensorgate.daemon.worker.protocol import (
    LENGTH,
    Answer,
    AskReport,
    AskTrace,
    Batch,
    Failed,
    Ready,
    Reply,
    Result,
    Start,
    Work,
    decode_messages,
    decode_request,
    frame,
)
from sensorgate.engine import Engine

DRAIN_EVERY = 256


class Worker:
    def __init__(self, start: Start, beacon: Beacon) -> None:
        self._beacon, self._packer = beacon, Packer(start.job.routes)
        self._state: SourceState = "backlog"
        config, records = Config.from_bytes(start.job.config), read_records(Path(start.store))
        beacon.restoring(True)
        self._engine = Engine(
            config, secrets.token_hex(8), records, beacon, start.benched, start.memory
        )
        beacon.restoring(False)

    def answer(self, request: Work | AskReport | AskTrace) -> Reply:
        if isinstance(request, AskReport):
            return Answer(streams=self._engine.report(request.nodes))
        if isinstance(request, AskTrace):
            return Answer(
                trace=self._engine.trace(request.stream, request.node, request.field, request.slots)
            )
        for label in request.release:
            self._engine.release(label)
        for batch in request.batches:
            self._replay(batch, request)
        self._packer.add(self._engine.drain())
        checkpoint, notices = self._engine.checkpoint(request.final), self._engine.notices()
        return Result(
            *self._packer.take(), checkpoint, notices, self._engine.due(), self._engine.benched()
        )

    def _replay(self, batch: Batch, work: Work) -> None:
        engine, beacon, wary = self._engine, self._beacon, bool(work.poison or work.quarantine)
        if batch.stepped_from is not None:
            engine.clock_stepped(batch.stepped_from, batch.opened)
        if batch.state != self._state:
            self._state = batch.state
            engine.source(batch.state, batch.opened)
        messages = decode_messages(batch.messages)
        beacon.at_batch(batch.id)
        for index, message in enumerate(messages):
            beacon.at_message(index)
            refusal = message.refusal
            if wary:
                refusal = (
                    refusal
                    or work.poison.get((batch.id, index))
                    or work.quarantine.get(message.topic)
                )
            if refusal:
                engine.refuse(message.topic, message.payload, message.arrival, refusal)
            else:
                engine.receive(message.topic, message.payload, message.arrival, message.retain)
            # Output is compressed as it comes, because a backlog can close many slots.
            if not index % DRAIN_EVERY:
                self._packer.add(engine.drain())
        beacon.at_batch(0)
        engine.advance(batch.closed)


def serve(channel: socket.socket, beacon: Beacon) -> None:
    requests, worker = channel.makefile("rb"), None
    while header := requests.read(LENGTH.size):
        request = decode_request(requests.read(*LENGTH.unpack(header)))
        if isinstance(request, Start):
            worker = Worker(request, beacon)
            gc.freeze()
            channel.sendall(frame(Ready()))
        elif worker:
            channel.sendall(frame(worker.answer(request)))


def main() -> None:
    channel_descriptor, beacon_descriptor = map(int, child.settle())
    channel = socket.socket(fileno=channel_descriptor)
    channel.set_inheritable(False)
    try:
        serve(channel, Beacon(beacon_descriptor))
    except ConnectionError:
        pass
    except BaseException as error:
        corrupt = isinstance(error, sqlite3.Error) and is_corruption(error)
        channel.sendall(
            frame(Failed(f"{type(error).__name__}: {error}", traceback.format_exc(), corrupt))
        )
    # A plugin's threads must not keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main()
