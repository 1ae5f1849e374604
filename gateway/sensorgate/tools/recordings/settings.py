"""The configuration for an offline run: a file, what the command line says, or both."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from msgspec.structs import replace

from sensorgate.config import Config, PluginRef, StreamConfig
from sensorgate.config.section import Invalid
from sensorgate.config.streams import MAX_SLOTS
from sensorgate.contracts.errors import UserError, suggest
from sensorgate.contracts.files import quoted
from sensorgate.contracts.units import Duration
from sensorgate.loading.configuration import plugin_ref
from sensorgate.loading.positions import read_positions

DEFAULT_STREAM = "sensors"


@dataclass(frozen=True)
class Settings:
    """Whatever is not None overrides the configuration file."""

    config: Path | None = None
    stream: str | None = None
    period: Duration | None = None
    max_gap: Duration | None = None
    window: int | None = None
    positions: Path | None = None
    imputer: tuple[PluginRef, ...] | None = None
    outliers: tuple[PluginRef, ...] | None = None

    def chosen(self, config: Config, one: bool) -> dict[str, StreamConfig]:
        """The streams to run; with `one`, exactly one."""
        if self.stream is None:
            if one and len(config.streams) > 1:
                raise UserError(
                    f"{self.config} has several streams; "
                    f"pick one with --stream: {', '.join(config.streams)}"
                )
            return config.streams
        if self.stream not in config.streams:
            hint = suggest(self.stream, config.streams)
            raise UserError(f"{self.config} has no stream '{self.stream}'; {hint}")
        return {self.stream: config.streams[self.stream]}

    def apply(self, stream: StreamConfig) -> StreamConfig:
        changes = {
            key: getattr(self, key)
            for key in ("period", "max_gap", "window", "imputer", "outliers")
        }
        if self.positions:
            changes |= {"positions": self.positions, "places": read_positions(self.positions)}
        try:
            stream = replace(
                stream, **{key: value for key, value in changes.items() if value is not None}
            )
            stream.__post_init__()
        except Invalid as error:
            raise UserError(f"--{error.key.replace('_', '-')} {error}") from None
        for ref in stream.aggregators:
            if (
                ref.every
                and ref.over
                and (ref.every < stream.period or not 1 <= ref.over / stream.period <= MAX_SLOTS)
            ):
                raise UserError(
                    f"--period {stream.period} does not fit "
                    f"the spans of the aggregator '{ref.name}'"
                )
        return stream


def parse_plugins(text: str, kind: str) -> tuple[PluginRef, ...]:
    """`none`, or a list such as `knn:k=5:align=auto,linear` or `{use: knn, k: 5},linear`."""
    if text.strip().lower() in ("none", ""):
        return ()
    return tuple(plugin_ref(_written(item), kind) for item in split_outside_brackets(text, ","))


def plugin_label(ref: PluginRef) -> str:
    """The form that `parse_plugins` reads."""
    options = {key: value for key, value in plugin_mapping(ref).items() if key != "use"}
    return ":".join([ref.use, *(f"{key}={inline_yaml(value)}" for key, value in options.items())])


def plugin_mapping(ref: PluginRef) -> dict[str, Any]:
    """As the configuration writes it."""
    align: Any = {"true": {"align": True}, "auto": {"align": "auto"}}.get(ref.align, {})
    return {"use": ref.use, **ref.options, **align}


def inline_yaml(value: Any) -> str:
    in_list = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=10**6)
    return in_list.strip()[1:-1]


def _written(item: str) -> Any:
    try:
        if item.startswith("{"):
            return yaml.safe_load(item)
        name, *options = split_outside_brackets(item, ":") or [""]
        pairs = [option.partition("=") for option in options]
        if all(sign for _, sign, _ in pairs):
            return {"use": name} | {key.strip(): yaml.safe_load(value) for key, _, value in pairs}
    except (yaml.YAMLError, RecursionError):
        pass
    raise UserError(
        f"cannot read the plugin {quoted(item)}; write NAME or NAME:OPTION=VALUE:OPTION=VALUE"
    )


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Quotation marks count as brackets."""
    items = [""]
    depth = 0
    for token in re.findall(r"'[^']*'|\"[^\"]*\"|.", text, re.DOTALL):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        if token == separator and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items if item.strip()]
