"""A sink's process, as the gateway sees it. Whatever goes wrong with it becomes a `Failed`."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
from typing import Self

import msgspec

from sensorgate.daemon import child
from sensorgate.daemon.sinks.protocol import LENGTH, Failed, Reply, Request, decode_reply, frame
from sensorgate.daemon.waiting import in_thread, until

POLL = 0.5  # seconds between looks at a process that has not answered

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class SinkProcess:
    def __init__(self, process: subprocess.Popen[bytes], streams: Streams) -> None:
        self.alive = True
        self.idle = True
        """It is alive, and owes no answer."""
        self._process = process
        self._streams = streams

    @classmethod
    async def start(cls) -> Self:
        """Raises OSError."""
        near, far = socket.socketpair()
        with far:
            streams = await asyncio.open_unix_connection(sock=near)
            process = subprocess.Popen(
                child.command("sensorgate.daemon.sinks.main", far.fileno()),
                stdin=subprocess.DEVNULL,
                pass_fds=[far.fileno()],
                process_group=0,
            )
        return cls(process, streams)

    async def ask(self, request: Request, patience: float) -> Reply:
        self.idle = False
        exchange = asyncio.ensure_future(self._exchange(request))
        try:
            # Polls are counted rather than seconds, so that a suspended machine frames no sink.
            # They also notice an exit while something that the sink started holds the channel.
            for _ in range(round(patience / POLL)):
                await asyncio.wait([exchange], timeout=POLL)
                if exchange.done() and (reply := exchange.result()):
                    self.idle = True
                    return reply
                if exchange.done() or self._process.poll() is not None:
                    cause = await self._fate()
                    break
            else:
                cause = f"did not return in {patience:.0f}s"
        finally:
            exchange.cancel()
        self.stop()
        return Failed("unknown", f"it {cause}")

    def stop(self) -> None:
        if self.alive:
            self.alive = False
            self.idle = False
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # with whatever it has started
            self._streams[1].transport.abort()
            # A process that is stuck in the kernel may take long to go.
            in_thread(self._process.wait, lambda _: None)

    async def _exchange(self, request: Request) -> Reply | None:
        with contextlib.suppress(OSError, EOFError, msgspec.DecodeError):
            reader, writer = self._streams
            writer.write(frame(request))
            (length,) = LENGTH.unpack(await reader.readexactly(LENGTH.size))
            reply: Reply = decode_reply(await reader.readexactly(length))
            return reply
        return None

    async def _fate(self) -> str:
        await until(lambda: self._process.poll() is not None, POLL)
        code = self._process.returncode
        return "stopped answering" if code is None else child.how_it_ended(code)
