"""What every kind of plugin shares.

A plugin is a subclass of one kind, such as `Imputer`, named by an entry point in the group
`sensorgate`. The first line of its docstring is its summary. The host makes one instance for each
stream that uses it.
"""

from abc import ABC
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from importlib.util import find_spec
from typing import Any, ClassVar

import msgspec
import pluggy

from sensorgate.api.memory import Memory

API_VERSION = 1

hookimpl = pluggy.HookimplMarker("sensorgate")
"""Marks a function in a module that the entry-point group `sensorgate.hooks` names."""


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Subclass this inside a plugin, as `Options`, to declare what its configuration may say."""


def option(description: str, **limits: Any) -> msgspec.Meta:
    """Describe an option, with limits `gt`, `ge`, `lt` or `le`.

    For example: `k: Annotated[int, option("Neighbours", ge=1)] = 9`.
    """
    return msgspec.Meta(description=description, **limits)


@dataclass(frozen=True)
class Stream:
    """The stream that a plugin serves."""

    name: str = "stream"
    period: float = 60.0
    """Seconds."""
    window: int = 1500
    """The most slots that a window holds."""
    max_gap: int = 60
    """The longest silence that is filled, in slots."""
    timezone: tzinfo = UTC


class Plugin(ABC):
    """What all kinds share."""

    kind: ClassVar[str]
    api_version: ClassVar[int] = API_VERSION
    """Set this to the number that you built against, so that another host can refuse clearly."""
    needs: ClassVar[Mapping[str, str]] = {}
    """Optional modules that it imports, each with the extra of sensorgate that installs it."""
    Options: ClassVar[type[Any]] = Options
    options: Any
    memory: Any
    """A `Memory`. Declare its class in your plugin, so that a type checker knows the arrays."""

    def __init__(self, options: Any = None, stream: Stream | None = None) -> None:
        self.options = self.Options() if options is None else options
        self.stream = stream or Stream()
        self.memory = Memory()
        self.start()

    @classmethod
    def missing_extras(cls) -> list[str]:
        """The extras that must be installed before it can run."""
        return sorted({extra for module, extra in cls.needs.items() if not _is_installed(module)})

    def start(self) -> None:  # noqa: B027
        """Set up: make `self.memory`, and import heavy modules. The first window may be full."""

    def save(self) -> Mapping[str, Any]:
        """State to keep apart from `self.memory`: numeric arrays and JSON values, by name."""
        return {}

    def load(self, state: Mapping[str, Any]) -> None:  # noqa: B027
        """Take back what `save` gave under the same options. It is called after `start`."""


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # its parent package is missing
        return False
