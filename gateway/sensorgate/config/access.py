"""Addresses and secrets. No error here repeats a URL, which may hold a password."""

import ipaddress
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from sensorgate.contracts.errors import UserError

_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_OTHER_SPELLINGS = {"tcp": "mqtt", "ssl": "mqtts", "tls": "mqtts"}


@dataclass(frozen=True)
class Address:
    """A broker's URL. As text it has no user name, password, path or query."""

    scheme: str
    host: str
    port: int
    path: str = field(repr=False)
    username: str | None = field(repr=False)
    password: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        try:
            parts = urlsplit(url.strip() if "://" in url else f"mqtt://{url.strip()}")
            host = parts.hostname or ""
            port = parts.port
            host.encode("idna")
        except ValueError:
            raise ValueError(
                "has a bad host or port; write one like mqtt://localhost:1883"
            ) from None
        scheme = _OTHER_SPELLINGS.get(parts.scheme, parts.scheme)
        if scheme not in _PORTS:
            raise ValueError("must start with mqtt://, mqtts://, ws:// or wss://")
        if "@" in parts.path + parts.fragment or ("@" in parts.query and not parts.path):
            raise ValueError(
                "has a password with / ? or # in it; use password_file, or percent-encode it"
            )
        if not host or port == 0 or " " in host or not host.isprintable():
            raise ValueError("needs a host; write one like mqtt://localhost:1883")
        path = (parts.path or "/mqtt") + (f"?{parts.query}" if parts.query else "")
        username, password = (
            unquote(text) if text else None for text in (parts.username, parts.password)
        )
        return cls(scheme, host, port or _PORTS[scheme], path, username, password)

    @property
    def secure(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    @property
    def websocket(self) -> bool:
        return self.scheme in ("ws", "wss")

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"


def parse_listen(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise ValueError("must be a host and a port, like 127.0.0.1:8780")
    return host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def read_secret(what: str, file: Path | None, variable: str | None) -> str | None:
    """The secret in a file, less its line ending, or in an environment variable.

    None if neither is named.
    """
    if file:
        try:
            secret = file.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise UserError(f"cannot read the {what} from {file}: {error.strerror}") from None
        except UnicodeError:
            raise UserError(f"the {what} file {file} is not UTF-8 text") from None
        if not secret:
            raise UserError(f"the {what} file {file} is empty")
        return secret
    if variable and not os.environ.get(variable):
        # The name is left out: people write the secret itself there by mistake.
        raise UserError(f"the environment variable named for the {what} is not set")
    return os.environ[variable] if variable else None
