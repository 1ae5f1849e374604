"""The version and the settings under which values were made."""

import re
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, Self

import msgspec
from msgspec import Struct

from sensorgate import __version__
from sensorgate.config import Config
from sensorgate.history.packing import squeeze

_SECRET = re.compile(r"pass|secret|token|credential|(^|_|app|api)keys?$", re.IGNORECASE)
_KEY_BYTES = 6
_PLACING = frozenset(
    (
        *("topics", "decoder", "only", "aliases", "ignore", "derived"),
        *("period", "clock", "timezone", "timestamps", "max_gap", "reporting"),
    )
)


class Settings(Struct):
    version: str
    streams: dict[str, dict[str, Any]]
    """With their defaults. Brokers and sinks are left out, and so are their secrets."""

    @classmethod
    def of(cls, config: Config) -> Self:
        streams = {
            name: _without_secrets(msgspec.json.decode(stream.to_bytes()))
            for name, stream in config.streams.items()
        }
        return cls(__version__, streams)

    def to_bytes(self) -> bytes:
        return squeeze(self)

    @property
    def key(self) -> int:
        return int.from_bytes(blake2b(msgspec.json.encode(self), digest_size=_KEY_BYTES).digest())

    def placing(self, stream: str) -> dict[tuple[str, ...], Any]:
        """By their paths, the settings that decide which series a stream has, and which slots."""
        return dict(_placing(self.streams.get(stream, {}), ()))


def _placing(
    section: dict[str, Any], path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in section.items():
        if name in ("nodes", "fields"):
            for entry, inner in value.items():
                yield from _placing(inner, (*path, name, entry))
        elif name in _PLACING and value:
            yield (*path, name), value


def _without_secrets(value: Any, among_options: bool = False) -> Any:
    """A plugin's options may hold anything, such as the key that decrypts a meter."""
    if isinstance(value, list):
        return [_without_secrets(item, among_options) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: "(hidden)"
        if among_options and _SECRET.search(name)
        else _without_secrets(item, among_options or name == "options")
        for name, item in value.items()
    }
