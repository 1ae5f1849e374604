"""systemd's notify protocol."""

import contextlib
import os
import socket
import time

FEEDS_A_TIMEOUT = 4


class Notifier:
    """Does nothing outside systemd. It removes its variables, so that no child can notify."""

    def __init__(self) -> None:
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self.active = bool(address)
        own_pid = str(os.getpid())
        microseconds = os.environ.pop("WATCHDOG_USEC", "")
        watched = os.environ.pop("WATCHDOG_PID", own_pid) == own_pid and microseconds.isdecimal()
        self._interval = int(microseconds) / 1e6 / FEEDS_A_TIMEOUT if watched else None
        self._next_feed = 0.0
        self._status = ""

    def ready(self) -> None:
        self._send("READY=1")

    def reloading(self) -> None:
        self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def status(self, text: str) -> None:
        if text != self._status:
            self._status = text
            self._send(f"STATUS={text}")

    def feed_watchdog(self) -> None:
        if self._interval is not None and time.monotonic() >= self._next_feed:
            self._next_feed = time.monotonic() + self._interval
            self._send("WATCHDOG=1")

    def _send(self, message: str) -> None:
        if self._address:
            with (
                contextlib.suppress(OSError),
                socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender,
            ):
                sender.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
