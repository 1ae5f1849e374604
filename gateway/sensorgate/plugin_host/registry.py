"""Finds installed plugins. Each is imported only when it is asked for."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import msgspec
import pluggy

from sensorgate.api import API_VERSION, Plugin, Stream
from sensorgate.config import PluginRef
from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.units import decode_unit

GROUP = "sensorgate"
_hookspec = pluggy.HookspecMarker(GROUP)


class UnknownPlugin(UserError):
    """No installed plugin has that name and kind."""


class BrokenPlugin(UserError):
    """The plugin is installed but cannot be used."""


class _Hooks:
    @_hookspec(firstresult=True)
    def sensorgate_plugin(self) -> type[Plugin] | None:
        """The class that an entry point stands for."""


def package_of(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.module


@cache
def installed() -> dict[str, list[EntryPoint]]:
    """The entry points that claim each name, ours first."""
    claims: dict[str, list[EntryPoint]] = {}
    for entry in sorted(
        entry_points(group=GROUP), key=lambda entry: (entry.name, package_of(entry) != GROUP)
    ):
        claims.setdefault(entry.name, []).append(entry)
    return claims


def load(name: str, kind: str | None = None) -> type[Plugin]:
    """The plugin of that name, which must be of that kind if one is given."""
    if name not in installed():
        raise UnknownPlugin(
            f"no {kind or 'plugin'} is called '{name}'; {suggest(name, names(kind))}"
        )
    plugin = _import(name)
    if kind not in (None, plugin.kind):
        raise UnknownPlugin(
            f"'{name}' is of the kind {plugin.kind}, not {kind}; {suggest('', names(kind))}"
        )
    return plugin


def names(kind: str | None = None) -> list[str]:
    """The usable plugins of a kind. This imports them all."""
    found = []
    for name in installed():
        try:
            if kind is None or _import(name).kind == kind:
                found.append(name)
        except BrokenPlugin:
            continue
    return found


def create(ref: PluginRef, kind: str, stream: Stream) -> Any:
    plugin = load(ref.use, kind)
    return plugin(msgspec.convert(ref.options, plugin.Options, dec_hook=decode_unit), stream)


@cache
def _import(name: str) -> type[Plugin]:
    entry, *rivals = installed()[name]
    package = package_of(entry)
    # A bundled name always means the bundled plugin, so installing a package cannot change a running configuration.
    if rivals and package != GROUP:
        others = ", ".join(map(package_of, rivals))
        raise BrokenPlugin(
            f"the name '{name}' is taken by both {package} and {others}; uninstall one"
        )
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(_Hooks)
    try:
        manager.register(entry.load(), name)
        plugin = manager.hook.sensorgate_plugin()
    except (Exception, SystemExit) as error:
        raise BrokenPlugin(
            f"'{name}' from {package} failed to import: {type(error).__name__}: {error}"
        ) from error
    if not (isinstance(plugin, type) and issubclass(plugin, Plugin) and hasattr(plugin, "kind")):
        raise BrokenPlugin(
            f"'{name}' from {package} is not a Decoder, Outlier, Imputer or Aggregator class"
        )
    if plugin.api_version != API_VERSION:
        raise BrokenPlugin(
            f"'{name}' from {package} was built for plugin API {plugin.api_version}, "
            f"and this sensorgate has API {API_VERSION}; upgrade the older of the two"
        )
    return plugin
