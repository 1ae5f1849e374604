"""The options by which a command names a broker, and listening to one."""

import contextlib
import functools
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from sensorgate.config import Broker, Tls
from sensorgate.config.section import Invalid
from sensorgate.contracts.capture import Captured
from sensorgate.contracts.errors import UserError
from sensorgate.mqtt import Session

_OPTIONS = (
    click.option("--url", metavar="URL", help=f"The broker.  [default: {Broker().url}]"),
    click.option("--username", metavar="NAME", help="The user to log in as."),
    click.option(
        "--password-file", type=Path, metavar="FILE", help="A file that holds the password."
    ),
    click.option(
        "--password-env", metavar="NAME", help="An environment variable that holds the password."
    ),
    click.option(
        "--ca", type=Path, metavar="FILE", help="The certificate authority, if not a public one."
    ),
    click.option("--cert", type=Path, metavar="FILE", help="A client certificate."),
    click.option("--key", type=Path, metavar="FILE", help="Its key."),
)


def broker_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `broker`, which is None if none of the options was used."""

    @functools.wraps(command)
    def with_broker(**given: Any) -> None:
        login, tls = (
            {key: value for key in keys if (value := given.pop(key)) is not None}
            for keys in (
                ("url", "username", "password_file", "password_env"),
                ("ca", "cert", "key"),
            )
        )
        try:
            broker = Broker(**login, tls=Tls(**tls)) if login or tls else None
        except Invalid as error:
            option = next(iter(tls)) if error.key == "tls" else error.key
            raise UserError(f"--{option.replace('_', '-')} {error}") from None
        command(broker=broker, **given)

    for option in reversed(_OPTIONS):
        option(with_broker)
    return with_broker


@contextlib.contextmanager
def listening(
    broker: Broker, filters: Iterable[str], seconds: float
) -> Iterator[Iterator[list[Captured]]]:
    """Subscribes, then gives batches of messages, some empty, until the time is up or the user
    interrupts.
    """
    with Session(broker) as session, _interruption() as stop:
        session.subscribe(filters)
        end = time.monotonic() + seconds

        def batches() -> Iterator[list[Captured]]:
            while not stop.is_set() and (left := end - time.monotonic()) > 0:
                yield [Captured(*message) for message in session.receive(min(left, 0.25))]

        yield batches()


@contextlib.contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM only set the event, so that what was heard is not lost."""
    stop = threading.Event()
    before = {
        number: signal.signal(number, lambda *_: stop.set())
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
