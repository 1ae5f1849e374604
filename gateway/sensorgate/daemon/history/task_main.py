"""The process that runs one reclean or resend. It writes no file: the gateway stores its output."""

import time
import traceback
from collections.abc import Iterator
from contextlib import closing

import msgspec

from sensorgate.config import Config
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import Outgoing
from sensorgate.daemon.delivery.routes import Routes
from sensorgate.daemon.delivery.sorting import Sorter
from sensorgate.daemon.history.parent import Parent
from sensorgate.daemon.history.protocol import Order, Output
from sensorgate.daemon.store import records
from sensorgate.history.journal import STORE, Entry
from sensorgate.history.packing import squeeze
from sensorgate.history.resend import Progress, resend
from sensorgate.history.settings import Settings

_MESSAGES_A_COMMIT = 2000
_SPEAK_EVERY = 2.0
"""Seconds. The gateway takes a long silence for a hang."""


def outputs(order: Order) -> Iterator[Output]:
    config = Config.from_bytes(order.config)
    sorter = Sorter(msgspec.msgpack.decode(order.routes, type=Routes))
    settings = Settings.of(config)
    recleaning = order.task.kind == "reclean"

    def output(messages: list[Outgoing], reached: float | None = None) -> Output:
        if not messages:
            return Output(reached=reached)
        sorter.add(messages)
        entry = Entry(settings.key, settings.to_bytes())
        entry.add(messages)
        return Output(sorter.take(), squeeze(entry) if recleaning else b"", len(messages), reached)

    waiting: list[Outgoing] = []
    spoke = time.monotonic()
    for messages, reached in _progress(config, order):
        waiting += messages
        while len(waiting) > _MESSAGES_A_COMMIT:
            yield output(waiting[:_MESSAGES_A_COMMIT])
            del waiting[:_MESSAGES_A_COMMIT]
        if reached is not None or time.monotonic() - spoke > _SPEAK_EVERY:
            yield output(waiting, reached)
            waiting = []
            spoke = time.monotonic()
    yield output(waiting)
    yield Output(done=True)


def _progress(config: Config, order: Order) -> Iterator[Progress]:
    if order.task.kind == "resend":
        return resend(config, order.task)
    from sensorgate.history.reclean import reclean  # numpy, which a resend does without

    with closing(records.Reader(config.state_dir / STORE)) as live:
        # The windows, which are most of the bytes, are of no use.
        known = [each for each in live.intact() if each.part != "log"]
    return reclean(config, order.task, order.epoch, known)


def main() -> None:
    parent = Parent()
    try:
        for output in outputs(parent.order(Order)):
            parent.send(output)
    except Exception as error:
        if not isinstance(error, UserError):
            traceback.print_exc()
        parent.send(Output(error=str(error) or type(error).__name__))


if __name__ == "__main__":
    main()
