"""Turns what was heard into streams, and says what is uncertain."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from glob import escape
from typing import Any

from sensorgate.contracts.files import quoted
from sensorgate.tools.init.announced import find_others
from sensorgate.tools.init.families import find_families
from sensorgate.tools.init.kinds import Finding, examine
from sensorgate.tools.init.rates import Rate, find_rates
from sensorgate.tools.init.series import Nodes, Series, series_of
from sensorgate.tools.init.source import Source
from sensorgate.tools.init.traffic import Traffic

LONGEST_STREAM_NAME = 40
MOST_NOTICES = 5


@dataclass
class Planned:
    """One stream."""

    settings: dict[str, Any]
    nodes: list[str]
    totals: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


@dataclass
class Plan:
    streams: dict[str, Planned]
    left_out: list[str]
    """Topics."""
    lacking: list[str]
    """Why some families cannot be read."""


def plan(traffic: Traffic) -> Plan:
    families = find_families(traffic)
    others = find_others(traffic, families.unknown)
    streams: dict[str, Planned] = {}
    for source in (*families.sources, *others):
        for name, stream in _streams(source, traffic.seconds):
            streams[_unused(name, streams)] = stream
    read = {heard.message.topic for source in others for heard in source.heard}
    return Plan(streams, sorted(families.chatter | families.unknown - read), families.lacking)


def _streams(source: Source, listened: float) -> list[tuple[str, Planned]]:
    """One for each rate. The first takes every node that the others do not list."""
    nodes = series_of(source)
    main, *others = find_rates(source, nodes, listened)
    words = re.findall(r"[a-z0-9]+", source.name.lower())
    stem = "_".join(words)[:LONGEST_STREAM_NAME] or "sensors"
    first = _stream(source, main, nodes)
    if source.rejected:
        count = len(source.rejected)
        first.doubts.append(f"{count} messages could not be read: {quoted(source.rejected[0])}")
    notices = dict.fromkeys(heard.reading.notice for heard in source.heard)
    first.doubts += [each for each in notices if each and each.isprintable()][:MOST_NOTICES]
    streams = [(stem, first)]
    for rate in others:
        stream = _stream(source, rate, nodes)
        stream.settings["only"] = [escape(node) for node in rate.nodes]
        for node in rate.nodes:
            _entry(first.settings, "nodes", node)["ignore"] = True
        pace = "changes" if "reporting" in stream.settings else str(rate.period).replace(".", "_")
        streams.append((f"{stem}_{pace}", stream))
    return streams


def listed(names: Iterable[str], most: int = 4) -> str:
    """A few names, safe for a comment or a terminal."""
    everyone = list(names)
    more = f" and {len(everyone) - most} more" if len(everyone) > most else ""
    return ", ".join(map(quoted, everyone[:most])) + more


def _unused(name: str, taken: dict[str, Any]) -> str:
    choices = [name, *(f"{name}_{number}" for number in range(2, len(taken) + 2))]
    return next(choice for choice in choices if choice not in taken)


def _stream(source: Source, rate: Rate, everyone: Nodes) -> Planned:
    nodes = {node: everyone[node] for node in rate.nodes}
    stream = Planned(deepcopy(source.settings) | {"period": str(rate.period)}, sorted(nodes))
    if rate.on_change and source.config.reporting != "on_change":
        stream.settings["reporting"] = "on_change"
    for alias, name in sorted(source.names.items()):
        entry = stream.settings.setdefault("nodes", {}).setdefault(name, {})
        entry.setdefault("aliases", []).append(alias)
    by_field: dict[str, dict[str, Finding]] = defaultdict(dict)
    for node, fields in nodes.items():
        for name, series in fields.items():
            by_field[name][node] = examine(source, node, name, series)
    for name, findings in by_field.items():
        _set_kind(stream, name, findings)
        is_event = any(finding.kind == "event" for finding in findings.values())
        if not (rate.on_change or is_event or source.config.field("", name).reporting):
            _set_reporting(stream, rate.period, name, nodes)
    rising = [name for name in by_field if any(f.may_be_a_total for f in by_field[name].values())]
    if rising:
        stream.doubts.append(f"{listed(rising)} never fell; give a running total {{kind: counter}}")
    if source.config.reporting != "on_change":
        stream.doubts += _doubts_about_pace(source, rate, nodes)
    if not rate.on_change:
        stream.doubts += _doubts_about_sharing(rate.period, nodes)
    return stream


def _set_kind(stream: Planned, name: str, findings: dict[str, Finding]) -> None:
    first, *others = findings.values()
    if first.settings and all(other.settings == first.settings for other in others):
        _entry(stream.settings, "fields", name).update(first.settings)
    else:
        for node, finding in findings.items():
            if finding.settings:
                _entry(_entry(stream.settings, "nodes", node), "fields", name).update(
                    finding.settings
                )
    if any(finding.kind == "counter" for finding in findings.values()):
        stream.totals.append(name)


def _set_reporting(stream: Planned, period: float, name: str, nodes: Nodes) -> None:
    """A field that is slower than its node, or irregular, is held and not estimated."""
    everyone = [node for node in nodes if name in nodes[node]]
    held = [node for node in everyone if _lags(nodes[node][name], nodes[node].values(), period)]
    if len(held) == len(everyone):
        _entry(stream.settings, "fields", name)["reporting"] = "on_change"
    else:
        for node in held:
            of_node = _entry(stream.settings, "nodes", node)
            _entry(of_node, "fields", name)["reporting"] = "on_change"


def _lags(series: Series, siblings: Iterable[Series], period: float) -> bool:
    pace = series.pace
    count = len(series.times)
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


def _doubts_about_sharing(period: float, nodes: Nodes) -> list[str]:
    """Differing readings of one series at nearly one time may well be two sensors'."""
    shared: Counter[str] = Counter()
    for fields in nodes.values():
        for name, series in fields.items():
            shared[name] += series.sharing(period)
    if not shared.total():
        return []
    return [
        f"{shared.total()} readings share a slot with a different one, in {listed(+shared)}; "
        "if they are of several sensors, give the decoder `senders` or `keys` that tell them apart"
    ]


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
