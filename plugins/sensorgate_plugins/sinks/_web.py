"""The address of a web service. No error here repeats a URL, which may hold a secret."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from sensorgate import api

TIMEOUT = 25.0
"""Seconds to wait for an answer. A small server that is compacting can take many."""


@dataclass(frozen=True)
class Endpoint:
    host: str
    """With its port, if any."""
    path: str
    tls: ssl.SSLContext | None

    @classmethod
    def parse(cls, url: str, ca: Path | None) -> Self:
        if "@" in url:
            raise api.UserError("url must hold no user or password; they have their own options")
        try:
            parts = urlsplit(url.strip())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or parts.query:
            raise api.UserError("url must be like http://host:port or https://host")
        try:
            tls = ssl.create_default_context(cafile=ca) if parts.scheme == "https" else None
        except OSError as error:
            raise api.UserError(f"cannot read certificates from {ca}: {error.strerror}") from None
        return cls(parts.netloc, parts.path.rstrip("/"), tls)
