"""Finds installed plugins. Each is imported only when it is asked for."""

import sys
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import msgspec

from sensorgate.api import API_VERSION, Plugin, Stream
from sensorgate.config import PluginRef
from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.units import decode_unit
from sensorgate.plugin_host.hooks import PROJECT, hooks, package_of

GROUP = "sensorgate"


class UnknownPlugin(UserError):
    """No installed plugin has that name and kind."""


class BrokenPlugin(UserError):
    """The plugin is installed but cannot be used."""


class Claim(NamedTuple):
    """A package's word that it has a plugin of some name."""

    package: str
    module: str
    attribute: str


@cache
def installed() -> dict[str, list[Claim]]:
    """The claims to each name, ours first."""
    found = [
        (entry.name, Claim(package_of(entry), entry.module, entry.attr or ""))
        for entry in entry_points(group=GROUP)
    ]
    for package, plugins in hooks().gather("sensorgate_plugins"):
        for name, target in plugins:
            module, _, attribute = str(target).partition(":")
            found.append((name, Claim(package, module, attribute)))
    claims: dict[str, list[Claim]] = {}
    for name, claim in sorted(found, key=lambda pair: (pair[0], pair[1].package != PROJECT)):
        claims.setdefault(name, []).append(claim)
    return claims


def refresh() -> None:
    """Look again, after a package has been installed or removed."""
    for remembered in (hooks, installed, _import):
        remembered.cache_clear()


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


def lacking(plugin: type[Plugin]) -> str | None:
    """The end of a message about the extras that a plugin needs; None if it has them."""
    if extras := ",".join(plugin.missing_extras()):
        pip = Path(sys.executable).with_name("pip")
        return f"needs more packages; run {pip} install 'sensorgate[{extras}]'"
    return None


def create(ref: PluginRef, kind: str, stream: Stream) -> Any:
    plugin = load(ref.use, kind)
    if advice := lacking(plugin):
        raise BrokenPlugin(f"{ref.use} {advice}")
    return plugin(msgspec.convert(ref.options, plugin.Options, dec_hook=decode_unit), stream)


@cache
def _import(name: str) -> type[Plugin]:
    claim, *rivals = installed()[name]
    package = claim.package
    # A bundled name always means the bundled plugin, so that installing a package cannot change
    # a running configuration.
    if rivals and package != PROJECT:
        others = ", ".join(rival.package for rival in rivals)
        raise BrokenPlugin(
            f"the name '{name}' is taken by both {package} and {others}; uninstall one"
        )
    try:
        plugin = resolve_name(f"{claim.module}:{claim.attribute}")
    except (Exception, SystemExit) as error:
        raise BrokenPlugin(
            f"'{name}' from {package} failed to import: {type(error).__name__}: {error}"
        ) from error
    if not (isinstance(plugin, type) and issubclass(plugin, Plugin) and hasattr(plugin, "kind")):
        raise BrokenPlugin(
            f"'{name}' from {package} is not a Decoder, Outlier, Imputer or other plugin class"
        )
    if plugin.api_version != API_VERSION:
        raise BrokenPlugin(
            f"'{name}' from {package} was built for plugin API {plugin.api_version}, "
            f"and this sensorgate has API {API_VERSION}; upgrade the older of the two"
        )
    return plugin
