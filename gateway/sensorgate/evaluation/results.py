"""A comparison as tables, as JSON, and as lines of configuration."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from sensorgate.config import PluginRef
from sensorgate.contracts.times import format_time
from sensorgate.evaluation.comparison import Comparison, Ranking, guards_of
from sensorgate.evaluation.contests import VIEWS
from sensorgate.evaluation.metrics import Accuracy
from sensorgate.tools.recordings.replay import DEFAULT_TOPIC
from sensorgate.tools.recordings.settings import inline_yaml, plugin_mapping


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    """The first cell names the method."""


def describe(comparison: Comparison) -> str:
    grid = comparison.grid
    return (
        f"{len(grid.values):,} slots of {grid.stream.period} from {format_time(grid.times[0])} "
        f"to {format_time(grid.times[-1])}; nodes: {len(grid.nodes)}; "
        f"fields: {', '.join(grid.fields)}"
    )


def verdicts(comparison: Comparison) -> Iterator[str]:
    """A sentence or two on each winner, and its margin."""
    if comparison.imputers and (winner := comparison.imputers.winner):
        rival = comparison.imputers.runner_up
        errors = {rival.label: rival.score} if rival and rival.score > 0 else {}
        if "linear" not in (winner.label, *errors) or not errors:  # `linear` is that baseline
            errors["the last value and a straight line"] = 1
        if winner.score > 0:
            margins = (f"{_against(winner.score, errors[name])} that of {name}" for name in errors)
            yield f"The best imputer is {winner.label}. Its error is {', and '.join(margins)}."
    if comparison.detectors and (winner := comparison.detectors.winner):
        rival = comparison.detectors.runner_up
        margin = f", against {_fixed(rival.score)} for {rival.label}" if rival else ""
        yield f"The best detector is {winner.label}, with an F1 of {_fixed(winner.score)}{margin}."


def _against(error: float, other: float) -> str:
    percent = round(100 * (error / other - 1))
    if not percent:
        return "the same as"
    return f"{abs(percent)}% {'above' if percent > 0 else 'below'}"


def imputer_table(ranking: Ranking) -> Table:
    rows = []
    for entry in ranking.scored:
        views = [entry.imputation[view] for view in VIEWS]
        rows.append(
            [
                entry.label,
                *(
                    _fixed(figure)
                    for figure in (entry.score, *(view.relative_error for view in views))
                ),
                *(_percent(view.own) for view in views),
                *(_percent(view.coverage) for view in views),
                _fixed(entry.seconds, 1),
            ]
        )
    return Table(
        f"Imputers, on {ranking.contest.struck.sum():,} hidden readings",
        "Error is mean absolute error over that of the last value (live) or a straight line "
        "(final), and the score is their geometric mean: lower is better. Own: estimated by the "
        "method itself, not its fallback. Covered: within the 90% interval.",
        [
            "method",
            "score",
            *(f"{name} {view}" for name in ("error", "own", "covered") for view in VIEWS),
            "CPU s",
        ],
        rows,
    )


def pattern_table(ranking: Ranking, view: str) -> Table:
    kinds = list(ranking.contest.kinds)
    rows = [
        [entry.label, *map(_fixed, entry.imputation[view].patterns.values())]
        for entry in ranking.scored
    ]
    return Table(f"Error by kind of gap, {view}", "", ["method", *kinds], rows)


def field_tables(ranking: Ranking) -> Iterator[Table]:
    header = [
        "method",
        *(f"{name} {view}" for view in VIEWS for name in ("MAE", "RMSE", "MAPE", "R²")),
    ]
    entries = ranking.scored
    for name in entries[0].imputation["live"].fields if entries else ():
        rows = [
            [
                entry.label,
                *(cell for view in VIEWS for cell in _errors(entry.imputation[view].fields[name])),
            ]
            for entry in entries
        ]
        yield Table(f"Errors in {name}", "", header, rows)


def detector_table(ranking: Ranking) -> Table:
    rows = []
    for entry in ranking.scored:
        live, final = (entry.flagging[view].overall for view in VIEWS)
        false = (
            _percent(share, 2)
            for share in (live.false_alarms, final.false_alarms, final.false_replacements)
        )
        found = _percent(live.detected), _percent(final.detected)
        rows.append([entry.label, _fixed(entry.score), *found, *false, _fixed(entry.seconds, 1)])
    return Table(
        f"Detectors, on {ranking.contest.struck.sum():,} corrupted readings",
        "F1 is of the final flags: higher is better. The false ones are shares of the untouched "
        "readings, among which may be real faults.",
        [
            "method",
            "F1",
            "detected live",
            "detected final",
            "false live",
            "false final",
            "falsely replaced",
            "CPU s",
        ],
        rows,
    )


def fault_table(ranking: Ranking) -> Table:
    rows = [
        [entry.label, *map(_percent, entry.flagging["final"].faults.values())]
        for entry in ranking.scored
    ]
    return Table("Detected by kind of fault, final", "", ["method", *ranking.contest.kinds], rows)


def problems(comparison: Comparison) -> list[str]:
    rankings = filter(None, (comparison.imputers, comparison.detectors))
    return [
        f"{entry.label}: {entry.problem}"
        for ranking in rankings
        for entry in ranking.entries
        if entry.problem
    ]


def configuration(comparison: Comparison, name: str) -> str:
    """A whole configuration of the stream `name` that uses the winners; empty with none."""
    stream = comparison.grid.stream
    chosen = {}
    if comparison.imputers and (winner := comparison.imputers.winner):
        chosen["imputer"] = (
            _written(winner.chain[0])
            if len(winner.chain) == 1
            else list(map(_written, winner.chain))
        )
    if comparison.detectors and (winner := comparison.detectors.winner):
        named = {ref.use for ref in winner.chain}
        guards = [ref for ref in guards_of(comparison.grid) if ref.use not in named]
        chosen["outliers"] = list(map(_written, (*guards, *winner.chain)))
    if not chosen:
        return ""
    settings: dict[str, Any] = {"preset": stream.preset} if stream.preset else {}
    is_table = stream.clock == "data" and stream.topics == ("#",)
    settings["topics"] = [DEFAULT_TOPIC] if is_table else list(stream.topics)
    settings["period"] = str(stream.period)
    if stream.positions:
        settings["positions"] = str(stream.positions.absolute())
    lines = [f"    {key}: {inline_yaml(value)}" for key, value in (settings | chosen).items()]
    return "\n".join(["streams:", f"  {inline_yaml(name)}:", *lines, ""])


def to_json(comparison: Comparison, recording: str, name: str) -> bytes:
    """A figure that could not be worked out is null."""
    grid = comparison.grid
    document = {
        "recording": recording,
        "start": format_time(grid.times[0]),
        "end": format_time(grid.times[-1]),
        "period": grid.period,
        "slots": len(grid.values),
        "nodes": grid.nodes,
        "fields": grid.fields,
        "seed": comparison.plan.seed,
        "notes": comparison.notes,
        "imputers": _ranking_json(comparison.imputers),
        "detectors": _ranking_json(comparison.detectors),
        "configuration": configuration(comparison, name),
    }
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def _ranking_json(ranking: Ranking | None) -> dict[str, Any] | None:
    if ranking is None:
        return None
    return {
        "cells": {kind: int(cells.sum()) for kind, cells in ranking.contest.kinds.items()},
        "winner": ranking.winner.label if ranking.winner else None,
        "ranking": [
            {
                "method": entry.label,
                "plugins": list(map(plugin_mapping, entry.chain)),
                "score": entry.score,
                "cpu_seconds": entry.seconds,
                "problem": entry.problem,
                **entry.imputation,
                **entry.flagging,
            }
            for entry in ranking.entries
        ],
    }


def _written(ref: PluginRef) -> Any:
    return mapping if len(mapping := plugin_mapping(ref)) > 1 else ref.use


def _errors(figures: Accuracy) -> list[str]:
    return [
        _digits(figures.mae),
        _digits(figures.rmse),
        _percent(figures.mape / 100, 2),
        _fixed(figures.r2, 3),
    ]


def _digits(figure: float) -> str:
    if math.isnan(figure):
        return "-"
    return f"{figure:.0f}" if 100 <= abs(figure) < 1e7 else f"{figure:#.3g}"


def _fixed(figure: float, places: int = 2) -> str:
    return f"{figure:.{places}f}" if abs(figure) < 100 else _digits(figure)


def _percent(share: float, places: int = 0) -> str:
    return "-" if math.isnan(share) else _fixed(100 * share, places) + "%"
