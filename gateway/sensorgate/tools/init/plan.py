"""Turns what was heard into streams, and says what is uncertain."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from glob import escape
from typing import Any

from sensorgate.contracts.files import quoted
from sensorgate.tools.init.families import find_families
from sensorgate.tools.init.plain import find_plain
from sensorgate.tools.init.rates import Rate, find_rates
from sensorgate.tools.init.series import Nodes, Series, guess_kind, series_of
from sensorgate.tools.init.traffic import Source, Traffic


@dataclass
class Planned:
    """One stream."""

    settings: dict[str, Any]
    nodes: list[str]
    doubts: list[str] = field(default_factory=list)


@dataclass
class Plan:
    streams: dict[str, Planned]
    left_out: list[str]
    """Topics."""


def plan(traffic: Traffic) -> Plan:
    families, unknown = find_families(traffic)
    plain, left_out = find_plain(traffic, unknown)
    streams: dict[str, Planned] = {}
    for source in (*families, *plain):
        nodes = series_of(source)
        main, *others = find_rates(source, nodes, traffic.seconds)
        stem = re.sub(r"[^a-z0-9]+", "_", source.name.lower()).strip("_")[:40] or "sensors"
        for rate in (main, *others):
            stream = _stream(source, rate, {node: nodes[node] for node in rate.nodes})
            if rate is main:
                _take_the_rest(stream, source, [node for other in others for node in other.nodes])
            else:
                stream.settings["only"] = [escape(node) for node in rate.nodes]
            suffix = (
                ""
                if rate is main
                else "_changes"
                if "reporting" in stream.settings
                else f"_{rate.period}"
            )
            streams[_unused(stem + suffix.replace(".", "_"), streams)] = stream
    return Plan(streams, sorted(left_out))


def listed(names: Iterable[str], most: int = 4) -> str:
    """A few names, safe for a comment or a terminal."""
    everyone = list(names)
    more = f" and {len(everyone) - most} more" if len(everyone) > most else ""
    return ", ".join(map(quoted, everyone[:most])) + more


def _unused(name: str, taken: dict[str, Any]) -> str:
    return next(
        each
        for n in range(1, len(taken) + 2)
        if (each := name if n == 1 else f"{name}_{n}") not in taken
    )


def _stream(source: Source, rate: Rate, nodes: Nodes) -> Planned:
    stream = Planned(source.settings | {"period": str(rate.period)}, sorted(nodes))
    if rate.on_change and source.config.reporting != "on_change":
        stream.settings["reporting"] = "on_change"
    by_field: dict[str, list[Series]] = defaultdict(list)
    for fields in nodes.values():
        for name, series in fields.items():
            by_field[name].append(series)
    for name, everyone in by_field.items():
        known = source.config.field("", name)
        kind = known.kind or _set_kind(stream, name, everyone)
        if not rate.on_change and kind != "event" and not known.reporting:
            _set_reporting(stream, rate.period, name, nodes)
    if source.config.reporting != "on_change":
        stream.doubts += _doubts_about_pace(source, rate, nodes)
    return stream


def _set_kind(stream: Planned, name: str, everyone: list[Series]) -> str | None:
    guess = guess_kind(name, everyone)
    if guess.settings:
        _entry(stream.settings, "fields", name).update(guess.settings)
    if guess.doubt:
        stream.doubts.append(f"{quoted(name)} {guess.doubt}")
    return guess.settings.get("kind")


def _set_reporting(stream: Planned, period: float, name: str, nodes: Nodes) -> None:
    """A field that is slower than its node, or irregular, is held between readings and not estimated."""
    everyone = [node for node in nodes if name in nodes[node]]
    held = [node for node in everyone if _lags(nodes[node][name], nodes[node].values(), period)]
    if len(held) == len(everyone):
        _entry(stream.settings, "fields", name)["reporting"] = "on_change"
    else:
        for node in held:
            _entry(_entry(stream.settings, "nodes", node), "fields", name)["reporting"] = (
                "on_change"
            )


def _lags(series: Series, siblings: Iterable[Series], period: float) -> bool:
    pace, count = series.pace, len(series.times)
    on_time = [
        len(each.times)
        for each in siblings
        if each.pace.regular and (each.pace.period or 0) < 1.5 * period
    ]
    if not on_time or 0.8 * max(on_time) <= count <= 1.25 * max(on_time):
        return False
    if pace.period and (not pace.regular or pace.period > 1.5 * period):
        return True
    return not pace.sure and max(on_time) >= 3 * count + 3


def _entry(settings: dict[str, Any], section: str, name: str) -> dict[str, Any]:
    found: dict[str, Any] = settings.setdefault(section, {}).setdefault(escape(name), {})
    return found


def _take_the_rest(stream: Planned, source: Source, nodes: list[str]) -> None:
    """Make this the stream for every node but these, and for the messages that name none."""
    for node in nodes:
        _entry(stream.settings, "nodes", node)["ignore"] = True
    if source.rejected:
        stream.doubts.append(
            f"{len(source.rejected)} messages could not be read: {quoted(source.rejected[0])}"
        )


def _doubts_about_pace(source: Source, rate: Rate, nodes: Nodes) -> list[str]:
    paces = {node: [series.pace for series in fields.values()] for node, fields in nodes.items()}
    once = [node for node, each in paces.items() if not any(pace.period for pace in each)]
    seldom = [
        node
        for node, each in paces.items()
        if node not in once and not any(pace.sure for pace in each)
    ]
    doubts = []
    if rate.guessed:
        origin = "the preset's" if "preset" in source.settings else "a guess"
        doubts.append(
            f"no node was heard twice, so the period is {origin}; set it, or listen for longer"
        )
    elif once:
        doubts.append(
            f"heard only once, so they are slower than this period, or passers-by: {listed(once)}"
        )
    if seldom:
        question = "whether they report on change" if rate.on_change else "of their period"
        doubts.append(f"too few readings to be sure {question}: {listed(seldom)}")
    return doubts
