"""A socket in the state folder, through which commands reach the running gateway.

A request is its name, a newline and a body, and ends when the client stops writing. The answer is
one byte that says whether it worked, and then a body or the text of the error.
"""

import asyncio
import contextlib
import os
import socket
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path

import msgspec
import structlog

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.reports import GatewayReport

NAME = "control.sock"
REPORT = "report"
WITH_NODES = b"nodes"
SECOND_START = "second_start"
PATIENCE = 15.0  # seconds
_DONE = b"+"
_REFUSED = b"-"
OTHER_VERSION = "the running gateway is of another version; restart it"

Responder = Callable[[str, bytes], Awaitable[bytes]]
log = structlog.get_logger()


class NotRunning(UserError):
    """No gateway holds the state folder."""


def ask(state_dir: Path, name: str, body: bytes = b"", patience: float = PATIENCE) -> bytes:
    """Raises NotRunning, or another UserError that says what went wrong."""
    try:
        answer = _exchange(state_dir, name.encode() + b"\n" + body, patience)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        raise NotRunning(f"no gateway is running with the state folder {state_dir}") from None
    except PermissionError:
        raise UserError(
            f"{state_dir} is private to the gateway's user; try again with sudo"
        ) from None
    except OSError:
        answer = b""
    if answer.startswith(_DONE):
        return answer[1:]
    if answer.startswith(_REFUSED):
        raise UserError(answer[1:].decode())
    if answer:
        raise UserError(OTHER_VERSION)
    raise UserError(f"the gateway with the state folder {state_dir} does not answer")


def ask_report(state_dir: Path, nodes: bool) -> GatewayReport:
    answer = ask(state_dir, REPORT, WITH_NODES if nodes else b"")
    try:
        return msgspec.json.decode(answer, type=GatewayReport)
    except msgspec.DecodeError:
        raise UserError(OTHER_VERSION) from None


def announce_second_start(state_dir: Path) -> None:
    with contextlib.suppress(UserError):
        ask(state_dir, SECOND_START)


async def serve(state_dir: Path, respond: Responder) -> asyncio.Server:
    """Only for the holder of the folder's lock."""
    (state_dir / NAME).unlink(missing_ok=True)
    with _address(state_dir) as address:
        listening = socket.create_server(address, family=socket.AF_UNIX)
    return await asyncio.start_unix_server(partial(_converse, respond), sock=listening)


async def _converse(
    respond: Responder, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        request = await asyncio.wait_for(reader.read(), PATIENCE)
        name, _, body = request.partition(b"\n")
        writer.write(await _answer(respond, name.decode(errors="replace"), body))
        await writer.drain()


async def _answer(respond: Responder, name: str, body: bytes) -> bytes:
    try:
        return _DONE + await respond(name, body)
    except UserError as error:
        return _REFUSED + str(error).encode(errors="replace")
    except Exception:  # a question must never stop the gateway
        log.exception("cannot answer a command", request=name)
        return _REFUSED + b"the gateway could not answer; its log says why"


def _exchange(state_dir: Path, request: bytes, patience: float) -> bytes:
    with _address(state_dir) as address, socket.socket(socket.AF_UNIX) as client:
        client.settimeout(patience)
        client.connect(address)
        client.sendall(request)
        client.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: client.recv(1 << 16), b""))


@contextlib.contextmanager
def _address(state_dir: Path) -> Iterator[str]:
    """A socket's path may be only 108 bytes, so it is reached by a descriptor of its folder."""
    folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{NAME}"
    finally:
        os.close(folder)
