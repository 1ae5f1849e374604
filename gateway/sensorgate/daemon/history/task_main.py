"""The process that runs one reclean or resend. It writes no file: the gateway stores its output."""

import time
import traceback
from collections.abc import Iterator

import msgspec

from sensorgate.config import Config
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import Outgoing
from sensorgate.daemon.delivery.routes import Routes
from sensorgate.daemon.delivery.sorting import Sorter
from sensorgate.daemon.history.parent import Parent
from sensorgate.daemon.history.protocol import Order, Output
from sensorgate.history.journal import Entry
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
    raise UserError("this version cannot clean again")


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
