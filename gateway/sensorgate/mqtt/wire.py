"""A buffer between paho and its socket, so that one system call moves many packets."""

import contextlib
import io
import ssl
from typing import Any

CHUNK = 1 << 16  # bytes
_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Wire:
    """To paho it is the socket. Only `take` and `flush` touch the real one, of whatever kind."""

    def __init__(self, socket: Any) -> None:
        self.socket = socket
        self.unsent = bytearray()
        self.for_paho = io.BytesIO()

    def take(self) -> bytes:
        """What has arrived. Raises OSError if the connection has ended."""
        chunks: list[bytes] = []
        while True:
            with contextlib.suppress(*_NOT_YET):
                if not (chunk := self.socket.recv(CHUNK)):
                    if chunks:
                        break
                    raise ConnectionError("the broker closed the connection")
                chunks.append(chunk)
            # What TLS has already decrypted would never wake a selector.
            if not has_pending(self.socket):
                break
        return b"".join(chunks)

    def flush(self) -> None:
        try:
            while self.unsent and (count := self.socket.send(self.unsent[:CHUNK])):
                del self.unsent[:count]
        except _NOT_YET:
            pass

    def recv(self, size: int) -> bytes:
        if not (data := self.for_paho.read(size)):
            raise BlockingIOError
        return data

    def send(self, data: bytes) -> int:
        self.unsent += data
        return len(data)

    def setblocking(self, flag: bool) -> None:
        self.socket.setblocking(flag)

    def close(self) -> None:
        """paho closes as soon as it has written DISCONNECT, which is then still in the buffer."""


def has_pending(socket: Any) -> bool:
    return hasattr(socket, "pending") and bool(socket.pending())
