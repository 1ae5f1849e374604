"""The process that runs one sink. It answers each request in turn."""

import contextlib
import logging
import os
import socket
import threading
from pathlib import Path

import msgspec

from sensorgate.api import sinks
from sensorgate.config import PluginRef
from sensorgate.contracts.errors import UserError, printable
from sensorgate.contracts.units import decode_unit
from sensorgate.daemon import child
from sensorgate.daemon.sinks.protocol import (
    LENGTH,
    Failed,
    Ready,
    Reply,
    Request,
    Start,
    Write,
    Written,
    decode_request,
    frame,
)
from sensorgate.daemon.sinks.scrubbing import Scrubber
from sensorgate.plugin_host import registry

LONGEST_CAUSE = 300  # characters


class Host:
    def __init__(self) -> None:
        self._sink: sinks.Sink
        self._scrub = Scrubber({})

    def answer(self, request: Request) -> Reply:
        try:
            if isinstance(request, Start):
                return self._start(request)
            if isinstance(request, Write):
                return self._write(request)
            self._sink.close()
        except sinks.TryLater as error:
            return Failed("destination", self._tidy(str(error)), _seconds(error.after))
        except sinks.BadRecord as error:
            return Failed("message", self._tidy(str(error)))
        except UserError as error:
            return Failed("destination", self._tidy(str(error)))
        except BaseException as error:  # a plugin may raise anything, even SystemExit
            return Failed("unknown", self._tidy(f"it raised {type(error).__name__}: {error}"))
        return Written()

    def _start(self, request: Start) -> Ready:
        reference = PluginRef.from_bytes(request.reference)
        self._scrub = Scrubber(reference.options)
        self._scrub_logs()
        plugin = registry.load(reference.use, "sink")
        assert issubclass(plugin, sinks.Sink)
        if advice := registry.lacking(plugin):
            raise UserError(f"it {advice}")
        folder = Path(request.folder)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        options = msgspec.convert(reference.options, plugin.Options, dec_hook=decode_unit)
        self._sink = plugin(options, None, folder)
        return Ready(sorted(self._sink.takes), max(1, int(self._sink.batch_size)))

    def _write(self, request: Write) -> Written:
        batch = sinks.Batch()
        for letter in request.letters:
            batch.add(letter.kind, letter.payload, letter.gateway)
        return Written(_seconds(self._sink.write(batch)))

    def _tidy(self, cause: str) -> str:
        return printable(" ".join(self._scrub(cause).split()))[:LONGEST_CAUSE]

    def _scrub_logs(self) -> None:
        """What the sink's libraries log, or its threads raise, goes to the gateway's log."""
        scrub = self._scrub

        class Scrubbed(logging.Formatter):
            def format(self, record: logging.LogRecord) -> str:
                return scrub(super().format(record))

        logging.lastResort.setFormatter(Scrubbed())  # type: ignore[union-attr]
        threading.excepthook = lambda raised: logging.getLogger(__name__).error(
            "a sink's thread raised %r", raised.exc_value
        )


def _seconds(given: object) -> float:
    return float(given) if isinstance(given, int | float) and given > 0 else 0.0


def main() -> None:
    (descriptor,) = map(int, child.settle())
    channel = socket.socket(fileno=descriptor)
    channel.set_inheritable(False)
    requests = channel.makefile("rb")
    host = Host()
    with contextlib.suppress(ConnectionError, msgspec.DecodeError):  # the gateway has gone
        while header := requests.read(LENGTH.size):
            request = decode_request(requests.read(*LENGTH.unpack(header)))
            channel.sendall(frame(host.answer(request)))
    os._exit(0)  # a plugin's threads must not keep the process alive


if __name__ == "__main__":
    main()
