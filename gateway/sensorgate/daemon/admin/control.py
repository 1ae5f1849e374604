"""A socket in the state folder, through which `sensorgate status` asks for a report."""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path

import msgspec

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.reports import GatewayReport

NAME = "control.sock"
REPORT, REPORT_WITH_NODES, SECOND_START = b"r", b"n", b"s"
PATIENCE = 15


def listen(state_dir: Path) -> socket.socket:
    """Only for the holder of the folder's lock."""
    (state_dir / NAME).unlink(missing_ok=True)
    with _address(state_dir) as address:
        return socket.create_server(address, family=socket.AF_UNIX)


def ask_report(state_dir: Path, nodes: bool) -> GatewayReport:
    try:
        return msgspec.json.decode(
            _ask(state_dir, REPORT_WITH_NODES if nodes else REPORT), type=GatewayReport
        )
    except (FileNotFoundError, NotADirectoryError, ConnectionError):
        raise UserError(f"no gateway is running with the state folder {state_dir}") from None
    except PermissionError:
        raise UserError(
            f"{state_dir} is private to the gateway's user; try again with sudo"
        ) from None
    except msgspec.ValidationError:
        raise UserError("the running gateway is of another version; restart it") from None
    except (OSError, msgspec.DecodeError):
        raise UserError(f"the gateway with the state folder {state_dir} does not answer") from None


def announce_second_start(state_dir: Path) -> None:
    with contextlib.suppress(OSError):
        _ask(state_dir, SECOND_START)


def _ask(state_dir: Path, request: bytes) -> bytes:
    with _address(state_dir) as address, socket.socket(socket.AF_UNIX) as client:
        client.settimeout(PATIENCE)
        client.connect(address)
        client.sendall(request)
        return b"".join(iter(lambda: client.recv(1 << 16), b""))


@contextlib.contextmanager
def _address(state_dir: Path) -> Iterator[str]:
    """A socket's path may be only 108 bytes, so it is reached through a descriptor of its folder."""
    folder = os.open(state_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{NAME}"
    finally:
        os.close(folder)
