"""One life of the worker process: its requests and replies, and the watch on time and memory."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
from collections import deque
from collections.abc import Callable
from pathlib import Path

import msgspec

from sensorgate.config.daemon import Worker
from sensorgate.daemon import child
from sensorgate.daemon.supervisor.crash_policy import Death, Ending
from sensorgate.daemon.waiting import Timer
from sensorgate.daemon.worker.beacon import Beacon
from sensorgate.daemon.worker.protocol import LENGTH, Failed, Reply, Request, decode_reply, frame

POLL = 0.25  # seconds
ENGINE_PATIENCE = 10  # time-outs outside a plugin; large windows restore slowly from an SD card
_CHUNK = 1 << 17  # bytes
_PAGE = os.sysconf("SC_PAGE_SIZE")


class WorkerProcess:
    def __init__(self, settings: Worker, on_death: Callable[[Death, Failed | None], None]) -> None:
        self.settings = settings
        self.memory = 0
        self.stuck_for = 0.0
        self._on_death = on_death
        self._loop = asyncio.get_running_loop()
        self._beacon = Beacon.create()
        self._channel, far = socket.socketpair()
        descriptors = [far.fileno(), self._beacon.descriptor]
        with far:
            command = child.command("sensorgate.daemon.worker.main", *descriptors)
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                process_group=0,
            )
        self.pid = self._process.pid
        self._channel.setblocking(False)
        self._unsent = bytearray()
        self._unread = bytearray()
        self._handlers: deque[Callable[[Reply], None]] = deque()
        self._scene = self._beacon.look()
        self._limit = default_memory_limit()
        self._alive = True
        self._loop.add_reader(self._channel, self._read)
        self._poll = Timer(self._check)
        self._poll.within(POLL)

    @property
    def memory_limit(self) -> int:
        return int(self.settings.memory or self._limit)

    def request(self, request: Request, handler: Callable[[Reply], None]) -> None:
        self._handlers.append(handler)
        self._unsent += frame(request)
        self._write()

    def stop(self) -> None:
        """It holds nothing that is not either stored or still in the inbox."""
        if self._alive:
            self._alive = False
            self._poll.cancel()
            self._loop.remove_reader(self._channel)
            self._loop.remove_writer(self._channel)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)  # with whatever a plugin has started
            self._process.kill()
            self._process.wait()
            self._scene = self._beacon.look()
            self._channel.close()
            self._beacon.close()

    def _write(self) -> None:
        with contextlib.suppress(BlockingIOError, ConnectionError):
            del self._unsent[: self._channel.send(self._unsent)]
        if self._unsent:
            self._loop.add_writer(self._channel, self._write)
        else:
            self._loop.remove_writer(self._channel)

    def _read(self) -> None:
        try:
            data = self._channel.recv(_CHUNK)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:
            self._ended()
            return
        self._unread += data
        while self._alive and len(self._unread) >= LENGTH.size:
            end = LENGTH.size + LENGTH.unpack_from(self._unread)[0]
            if len(self._unread) < end:
                break
            try:
                reply = decode_reply(memoryview(self._unread)[LENGTH.size : end])
            except msgspec.DecodeError as error:
                self._die("crash", f"sent a reply that cannot be read: {error}")
                return
            del self._unread[:end]
            if isinstance(reply, Failed):
                self._die("crash", f"raised {reply.error}", reply)
                return
            self.stuck_for = 0
            self._handlers.popleft()(reply)

    def _ended(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        code = self._process.returncode or 0
        from_outside = code in (-signal.SIGKILL, -signal.SIGTERM)
        self._die("killed" if from_outside else "crash", child.how_it_ended(code))

    def _check(self) -> None:
        # Polls are counted rather than seconds, so that a suspended machine frames no plugin.
        scene = self._beacon.look()
        stuck = self._handlers and scene == self._scene
        self.stuck_for = self.stuck_for + POLL if stuck else 0
        self._scene = scene
        with contextlib.suppress(OSError):
            self.memory = int(Path(f"/proc/{self.pid}/statm").read_bytes().split()[1]) * _PAGE
        if self._process.poll() is not None:
            self._read()
            if self._alive and not self._unread:
                self._ended()
        elif self.memory > self.memory_limit:
            self._die("memory", f"used more than {self.memory_limit / 1e6:.0f} MB of memory")
        elif self.stuck_for >= self.settings.timeout * (1 if scene.label else ENGINE_PATIENCE):
            self._die("hang", f"did not return in {self.stuck_for:.0f}s")
        if self._alive:
            self._poll.within(POLL)

    def _die(self, kind: Ending, cause: str, last_words: Failed | None = None) -> None:
        self.stop()
        self._on_death(Death(kind, cause, self._scene, self.memory, self.memory_limit), last_words)


def default_memory_limit() -> int:
    """Two thirds of the machine's memory, or of the service's or container's limit if lower."""
    limits = [os.sysconf("SC_PHYS_PAGES") * _PAGE]
    with contextlib.suppress(OSError, ValueError):
        group = Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip()
        limits.append(int(Path(f"/sys/fs/cgroup{group}/memory.max").read_text()))
    return min(limits) * 2 // 3
