"""A report as one HTML page that needs no script and no other file, or as one CSV table."""

from collections.abc import Iterator
from html import escape
from importlib.resources import files
from typing import Any

from sensorgate.contracts.csv_text import line
from sensorgate.tools.history.report import Report, Row, Section

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def to_csv(report: Report) -> bytes:
    """The first column names each row's section, and a row leaves the others' columns empty."""
    rows: list[Row] = [{"section": "About", "note": remark} for remark in report.remarks]
    rows += [{"section": each.title} | row for each in report.sections for row in each.rows]
    names = ["section", "stream", "node", "field", "from", "to", "seconds"]
    names = list(dict.fromkeys([*names, *(name for row in rows for name in row)]))
    lines = [line([_rounded(name, row.get(name)) for name in names]) for row in rows]
    return "".join([line(names), *lines]).encode()


def to_html(report: Report) -> bytes:
    page = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{escape(report.title)}</title>",
        f"<style>{files(__package__).joinpath('report.css').read_text()}</style>",
        f"<h1>{escape(report.title)}</h1>",
        *(f"<p>{escape(remark)}</p>" for remark in report.remarks),
        *(part for section in report.sections for part in _section(section)),
        "</html>\n",
    ]
    return "\n".join(page).encode()


def _section(section: Section) -> Iterator[str]:
    yield f"<h2>{escape(section.title)}</h2>"
    yield f'<p class="faint">{escape(section.explanation)}</p>'
    names = [
        name
        for name in dict.fromkeys(name for row in section.rows for name in row)
        if any(row.get(name) is not None for row in section.rows)
    ]
    if not names:
        yield "<p>None.</p>"
        return
    yield '<div class="scroll"><table><thead><tr>'
    for name in names:
        numeric = any(isinstance(row.get(name), int | float) for row in section.rows)
        title = "duration" if name == "seconds" else name
        yield f'<th class="{"number" if numeric else "text"}">{escape(title.capitalize())}</th>'
    yield "</tr></thead>"
    for row in section.rows:
        yield f"<tr>{''.join(_cell(name, row.get(name)) for name in names)}</tr>"
    yield "</table></div>"


def _cell(name: str, value: Any) -> str:
    if value is None:
        return "<td></td>"
    if isinstance(value, str):
        kind = name if name in ("from", "to", "settings") else "text"
        return f'<td class="{kind}">{escape(value)}</td>'
    text = _duration(value) if name == "seconds" else _rounded(name, value)
    return f'<td class="number">{text}</td>'


def _rounded(name: str, value: Any) -> Any:
    if not isinstance(value, float):
        return value
    if name.endswith("%"):
        # Neither 0 nor 100 is shown unless it is true.
        return int(value) if value in (0, 100) else min(max(round(value, 2), 0.01), 99.99)
    if name == "seconds":
        return round(value, 3)
    return float(f"{value:.6g}") if name == "mean" else value


def _duration(seconds: float) -> str:
    left = round(seconds)
    parts = []
    for unit, length in _UNITS:
        count, left = divmod(left, length)
        if count:
            parts.append(f"{count} {unit}")
    return " ".join(parts) or "0 s"
