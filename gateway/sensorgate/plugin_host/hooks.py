"""The one pluggy manager, and the hooks by which a package adds to sensorgate.

A package names a module in the entry-point group `sensorgate.hooks`, and marks its functions with
`sensorgate.api.hookimpl`. A package with a single plugin can instead name its class in the group
`sensorgate`.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

PROJECT = "sensorgate"
GROUP = "sensorgate.hooks"
_hookspec = pluggy.HookspecMarker(PROJECT)


class Specifications:
    @_hookspec
    def sensorgate_plugins(self) -> Mapping[str, str] | None:
        """Plugins by name, each as `module:Class`. A module is imported only when it is used."""

    @_hookspec
    def sensorgate_quantities(self) -> Iterable[Any] | None:
        """Further kinds of measurement, as `sensorgate.api.Quantity` objects."""

    @_hookspec
    def sensorgate_commands(self) -> Iterable[Any] | None:
        """Further commands for the command line, as click commands."""


class Hooks:
    """Every installed module of hooks. One that fails costs only its own additions."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager(PROJECT)
        self._manager.add_hookspecs(Specifications)
        self._packages: dict[object, str] = {}
        self.problems: list[str] = []
        """A sentence for each module or hook that failed."""
        for entry in entry_points(group=GROUP):
            self._register(entry)

    def _register(self, entry: EntryPoint) -> None:
        package = package_of(entry)
        try:
            module = entry.load()
            self._manager.register(module)
        except (Exception, SystemExit) as error:
            self._note(f"the hooks of {package} failed to import", error)
        else:
            self._packages[module] = package

    def gather(self, hook: str) -> list[tuple[str, list[Any]]]:
        """What each package gives for a hook, ours first. A mapping is given as its items."""
        found = []
        for implementation in getattr(self._manager.hook, hook).get_hookimpls():
            package = self._packages[implementation.plugin]
            try:
                given: Any = implementation.function() or ()
                found.append((package, list(given.items() if hasattr(given, "items") else given)))
            except (Exception, SystemExit) as error:
                self._note(f"the hook {hook} of {package} failed", error)
        return sorted(found, key=lambda pair: (pair[0] != PROJECT, pair[0]))

    def _note(self, what: str, error: BaseException) -> None:
        problem = f"{what}: {type(error).__name__}: {error}"
        if problem not in self.problems:
            self.problems.append(problem)


@cache
def hooks() -> Hooks:
    return Hooks()


def others_have_hooks() -> bool:
    """Found without importing any, since even ours would bring numpy in."""
    return any(package_of(entry) != PROJECT for entry in entry_points(group=GROUP))


def package_of(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module
