"""What happened to some series over a span, for someone who must answer for the data."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from sensorgate.config import Config
from sensorgate.config.calibration import Calibration
from sensorgate.history.blocks import seconds
from sensorgate.history.reader import History, Series, extent
from sensorgate.history.spans import INSTANT, Span
from sensorgate.tables.readings import Progress
from sensorgate.tools.history.selection import Selection, show_time
from sensorgate.tools.history.survey import NodeSurvey, Rules

STATUSES = ("measured", "suspect", "replaced", "imputed", "held", "missing")
_NOT_ENDED = "not ended"

Row = dict[str, Any]
"""By column. Those named `seconds` hold durations, and those that end in % hold percentages."""


@dataclass
class Section:
    title: str
    explanation: str
    rows: list[Row]


@dataclass
class Report:
    title: str
    remarks: list[str]
    sections: list[Section]


def make_report(
    history: History, config: Config, selection: Selection, progress: Progress
) -> Report:
    return _Reporter(history, config, selection, progress).report()


class _Reporter:
    def __init__(
        self, history: History, config: Config, selection: Selection, progress: Progress
    ) -> None:
        self._history = history
        self._prefix = config.prefix
        self._selection = selection
        everything = history.series()
        # A node that fell silent before the span is just what the report should show.
        chosen = Selection(selection.stream, selection.nodes, selection.fields).series(history)
        selection.series(history)
        nodes: dict[tuple[str, str], list[Series]] = {}
        for each in chosen:
            if each.first <= selection.span.end:
                nodes.setdefault((each.stream, each.node), []).append(each)
        self._spans = {
            stream: extent([each for each in everything if each.stream == stream])
            for stream, _ in nodes
        }
        self._rules = {stream: Rules(history, config, stream) for stream in self._spans}
        self._surveys: list[NodeSurvey] = []
        for done, ((stream, _), series) in enumerate(nodes.items()):
            progress("Reading", done, len(nodes))
            span = self._spans[stream].within(selection.span)
            if span.start <= span.end:
                self._surveys.append(NodeSurvey(history, series, span, self._rules[stream]))
        self._events = [
            event
            for event in history.events(Span(end=selection.span.end), selection.stream)
            if selection.has_node(event.get("node")) and selection.has_field(event.get("field"))
        ]

    def report(self) -> Report:
        sections = [
            Section(
                "Completeness",
                "Shares of the slots that were expected, from each series' first on. A slot is "
                "complete if it had a reading or a held value. The lowest, mean and highest are "
                "those of the readings that were kept, without estimates.",
                list(self._completeness()),
            ),
            Section(
                "Outages",
                "Silences of ten slots or more, or of an hour if that is shorter.",
                list(self._outages()),
            ),
            Section(
                "Faults",
                "When a node was declared faulty.",
                list(self._episodes("health", "faulty", "reason")),
            ),
            Section("Flags", "Readings that were suspect or replaced.", list(self._flags())),
            Section(
                "Alarms",
                "From when each was raised until it cleared.",
                list(self._episodes("alarm", "raised", "name", "condition", "peak")),
            ),
            Section(
                "Time beyond limits",
                "Slots with a reading beyond the limit of an alarm that was in force, whether or "
                "not that lasted long enough to raise it. Gaps, error codes, impossible readings "
                "and those annotated as bad do not count. In a calibrated series, a reading that "
                "was replaced counts by its replacement.",
                list(self._excursions()),
            ),
            Section("Annotations", "What operators recorded.", list(self._annotations())),
            Section(
                "Calibrations", "As configured when values were made.", list(self._calibrations())
            ),
            Section(
                "Versions and settings",
                "Those under which the values were made, with the first and last of their slots.",
                list(self._settings()),
            ),
        ]
        return Report(f"Data report: {self._prefix}", list(self._remarks()), sections)

    def _remarks(self) -> Iterator[str]:
        asked = self._selection.span
        for stream, stored in self._spans.items():
            span = stored.within(asked)
            if span.start <= span.end:
                yield f"{stream}: {self._time(span.start)} to {self._time(span.end)}."
            if -math.inf < asked.start < stored.start:
                yield f"The history of {stream} holds nothing before {self._time(stored.start)}."
            if stored.end + self._rules[stream].period < asked.end < math.inf:
                yield f"The history of {stream} holds nothing after {self._time(stored.end)}."
        if self._history.damaged:
            yield "Some of the history is damaged. It was left out, and counts as missing."
        yield f"Made on {self._time(time.time())}."

    def _completeness(self) -> Iterator[Row]:
        for survey in self._surveys:
            for field, tally in survey.fields.items():
                counts = tally.statuses
                expected = counts.total() or 1
                complete = counts.total() - counts["imputed"] - counts["missing"]
                yield _names(survey, field) | {
                    "slots": expected,
                    "complete %": 100 * complete / expected,
                    **{f"{status} %": 100 * counts[status] / expected for status in STATUSES},
                    "lowest": tally.lowest,
                    "mean": tally.mean,
                    "highest": tally.highest,
                }

    def _outages(self) -> Iterator[Row]:
        for survey in self._surveys:
            for outage in survey.outages:
                yield _names(survey) | self._stretch(*outage)

    def _flags(self) -> Iterator[Row]:
        for survey in self._surveys:
            for field, tally in survey.fields.items():
                for (status, reason), count in tally.flags.most_common():
                    yield _names(survey, field) | {
                        "status": status,
                        "reason": reason,
                        "slots": count,
                    }

    def _excursions(self) -> Iterator[Row]:
        for survey in self._surveys:
            for field, tally in survey.fields.items():
                for (name, condition), duration in tally.beyond.items():
                    row = {"name": name, "limit": condition, "seconds": duration}
                    yield _names(survey, field) | row

    def _episodes(self, kind: str, state: str, *details: str) -> Iterator[Row]:
        """From each event that enters a state to the next that leaves it."""
        began: dict[tuple[str, ...], dict[str, Any]] = {}
        episodes: list[tuple[dict[str, Any], float | None]] = []
        for event in self._events:
            if event.get("type") != kind:
                continue
            key = event["stream"], event.get("node", ""), event["name"] if kind == "alarm" else ""
            if event["state"] == state:
                began.setdefault(key, event)
            elif key in began:
                episodes.append((event | began.pop(key), seconds(event["time"])))
        episodes += [(event, None) for event in began.values()]
        for event, end in sorted(episodes, key=lambda episode: seconds(episode[0]["time"])):
            if event["stream"] not in self._spans:
                continue
            start = seconds(event["time"])
            last = min(self._spans[event["stream"]].end, self._selection.span.end + INSTANT)
            row = {name: event.get(name) for name in ("stream", "node", "field", *details)}
            if end is None:
                yield row | self._stretch(start, max(start, last)) | {"to": _NOT_ENDED}
            elif end >= self._selection.span.start:
                yield row | self._stretch(start, end)

    def _annotations(self) -> Iterator[Row]:
        selection = self._selection
        for each in self._history.annotations(selection.span, selection.stream):
            if selection.has_node(each.node) and selection.has_field(each.field):
                withdrawn = (
                    each.withdrawn and f"{self._time(each.withdrawn)} by {each.withdrawn_by}"
                )
                yield {
                    "number": each.id,
                    "stream": each.stream,
                    "node": each.node or "(all)",
                    "field": each.field or "(all)",
                    "kind": each.kind,
                    "from": self._time(each.start),
                    "to": None if each.end is None else self._time(each.end),
                    "note": each.note,
                    "made": f"{self._time(each.made)} by {each.author}",
                    "withdrawn": withdrawn,
                }

    def _calibrations(self) -> Iterator[Row]:
        for survey in self._surveys:
            rules = self._rules[survey.stream]
            for field in survey.fields:
                found = [rules.calibrations(key, survey.node, field) for key in survey.made]
                for entry in dict.fromkeys(entry for each in found for entry in each):
                    if entry.start <= self._selection.span.end:
                        yield _names(survey, field) | {
                            "from": self._time(entry.start) if entry.since else "the beginning",
                            "calibration": _correction(entry),
                            "note": entry.note or None,
                        }

    def _settings(self) -> Iterator[Row]:
        used: dict[tuple[str, str, str], list[float]] = {}
        for survey in self._surveys:
            for key, span in survey.made.items():
                settings = self._rules[survey.stream].settings.get(key)
                written = settings.streams.get(survey.stream, {}) if settings else {}
                text = yaml.safe_dump(
                    _without_blanks(written),
                    default_flow_style=None,
                    sort_keys=False,
                    allow_unicode=True,
                )
                version = settings.version if settings else "unknown"
                used.setdefault((survey.stream, version, text), []).extend(span)
        for (stream, version, text), times in sorted(used.items(), key=lambda item: min(item[1])):
            when = {"from": self._time(min(times)), "to": self._time(max(times))}
            yield {"stream": stream, **when, "version": version, "settings": text}

    def _stretch(self, start: float, end: float) -> Row:
        return {"from": self._time(start), "to": self._time(end), "seconds": end - start}

    def _time(self, moment: float) -> str:
        return show_time(moment, self._selection.zone)


def _names(survey: NodeSurvey, field: str | None = None) -> Row:
    names = {"stream": survey.stream, "node": survey.node}
    return names if field is None else names | {"field": field}


def _correction(entry: Calibration) -> str:
    if entry.points:
        return "points " + ", ".join(f"{reading} → {true}" for reading, true in entry.points)
    return (
        f"formula {entry.formula}" if entry.formula else f"gain {entry.gain}, offset {entry.offset}"
    )


def _without_blanks(value: Any) -> Any:
    """Settings that are not set would hide the few that are."""
    if isinstance(value, list):
        return [_without_blanks(item) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {name: _without_blanks(item) for name, item in value.items()}
    kept = {name: item for name, item in kept.items() if item not in (None, {}, [], "false")}
    return kept["use"] if kept.keys() == {"use"} else kept
