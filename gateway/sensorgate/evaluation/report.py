"""A comparison as one HTML page that needs no script and no other file."""

from collections.abc import Iterator
from html import escape
from importlib.resources import files

import numpy as np

from sensorgate.evaluation import results
from sensorgate.evaluation.comparison import Comparison, Ranking
from sensorgate.evaluation.contests import VIEWS, Contest, Entry
from sensorgate.evaluation.plots import Series, bars
from sensorgate.evaluation.results import Table

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def to_html(comparison: Comparison, recording: str, name: str) -> bytes:
    remarks = [*comparison.notes, *results.problems(comparison)]
    lines = results.configuration(comparison, name)
    page = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escape(recording)}: sensorgate evaluate</title>",
        f"<style>{files(__package__).joinpath('report.css').read_text()}</style>",
        f"<h1>Methods compared on {escape(recording)}</h1>",
        f'<p class="faint">{escape(results.describe(comparison))}</p>',
        *(f"<p><strong>{escape(each)}</strong></p>" for each in results.verdicts(comparison)),
        '<ul class="faint">',
        *(f"<li>{escape(remark)}</li>" for remark in remarks),
        "</ul>",
        f"<h2>The winning configuration</h2><pre>{escape(lines)}</pre>" if lines else "",
        *(_imputers(comparison.imputers) if comparison.imputers else ()),
        *(_detectors(comparison.detectors) if comparison.detectors else ()),
        "</html>\n",
    ]
    return "\n".join(page).encode(errors="replace")


def _imputers(ranking: Ranking) -> Iterator[str]:
    table = results.imputer_table(ranking)
    yield f"<h2>{escape(table.title)}</h2>"
    yield _key(live="■ live, against the last value", final="■ final, against a straight line")
    errors = [
        (each.label, each.imputation["live"], each.imputation["final"]) for each in ranking.scored
    ]
    rows = [(label, live.relative_error, final.relative_error) for label, live, final in errors]
    caption = "Relative error: shorter is better. The dashed line is the baseline's error."
    yield bars(caption, rows, limit=2.5)
    yield _table(table)
    if winner := ranking.winner:
        yield f"<h3>What {escape(winner.label)} made of each kind of gap</h3>"
        yield _key(
            kept="— readings",
            truth="┄ hidden",
            live="— live",
            final="— final, with its 90% interval",
        )
        yield f'<div class="plots">{"".join(_gaps(ranking.contest, winner))}</div>'
    for detail in (
        *(results.pattern_table(ranking, view) for view in VIEWS),
        *results.field_tables(ranking),
    ):
        yield f"<details><summary>{escape(detail.title)}</summary>{_table(detail)}</details>"


def _detectors(ranking: Ranking) -> Iterator[str]:
    table = results.detector_table(ranking)
    by_fault = results.fault_table(ranking)
    yield f"<h2>{escape(table.title)}</h2>"
    yield _key(live="■ F1 live", final="■ F1 final")
    rows = [(each.label, each.flagging["live"].overall.f1, each.score) for each in ranking.scored]
    yield bars("F1: longer is better. The dashed line is a perfect score.", rows, limit=1)
    yield f"{_table(table)}<h3>{by_fault.title}</h3>{_table(by_fault)}"
    if winner := ranking.winner:
        yield f"<h3>What {escape(winner.label)} made of each kind of fault</h3>"
        yield _key(
            kept="— readings",
            truth="┄ before the fault",
            live="● flagged live",
            final="○ flagged in the end",
        )
        yield f'<div class="plots">{"".join(_faults(ranking.contest, winner))}</div>'


def _gaps(contest: Contest, entry: Entry) -> Iterator[str]:
    for example, live, final in zip(contest.examples, *entry.examples.values(), strict=True):
        truth = contest.truth.values[example.where]
        kept = contest.damaged.values[example.where]
        # One slot more on each side, so that the lines meet the readings.
        near_gap = np.convolve(np.isnan(kept), [1, 1, 1], "same") > 0
        plot = Series(
            example.title, contest.truth.times[example.where[0]], truth, live[0], final[0]
        )
        plot.band(*np.where(near_gap, np.where(np.isnan(kept), final[1:], kept), np.nan))
        for values, style in ((truth, "truth"), (live[0], "live"), (final[0], "final")):
            plot.line(np.where(near_gap, values, np.nan), style)
        plot.line(kept, "kept")
        yield plot.figure()


def _faults(contest: Contest, entry: Entry) -> Iterator[str]:
    for example, live, final in zip(contest.examples, *entry.examples.values(), strict=True):
        truth = contest.truth.values[example.where]
        faulty = contest.damaged.values[example.where]
        plot = Series(example.title, contest.truth.times[example.where[0]], truth, faulty)
        plot.line(truth, "truth")
        plot.line(faulty, "kept")
        plot.dots(np.where(live[0] > 0, faulty, np.nan), "live")
        plot.dots(np.where(final[0] > 0, faulty, np.nan), "flag", 3.5)
        yield plot.figure()


def _key(**meanings: str) -> str:
    keys = (f'<span class="key {style}">{text}</span>' for style, text in meanings.items())
    return f"<p>{' '.join(keys)}</p>"


def _table(table: Table) -> str:
    head = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in table.header)
    body = "".join(map(_row, table.rows))
    whole = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    caption = f'<p class="faint">{escape(table.caption)}</p>' if table.caption else ""
    return f'<div class="scroll">{whole}</div>{caption}'


def _row(cells: list[str]) -> str:
    name, *figures = map(escape, cells)
    rest = "".join(f"<td>{figure}</td>" for figure in figures)
    return f'<tr><th scope="row">{name}</th>{rest}</tr>'
