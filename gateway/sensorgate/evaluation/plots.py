"""Plots as inline SVG. Their colours come from the page's classes."""

import math
from collections.abc import Callable, Iterator, Sequence
from html import escape

import numpy as np

from sensorgate.api import Floats
from sensorgate.contracts.times import format_time

Scale = Callable[[float], float]


def bars(
    title: str,
    rows: Sequence[tuple[str, float, float]],
    limit: float,
    reference: float | None = None,
) -> str:
    """For each name a live and a final bar. Those beyond `limit` are cut off there."""
    left, right, step = 190, 800, 30
    height = step * len(rows) + 24
    top = (
        min(
            limit,
            max(
                [
                    reference or 0,
                    *(value for row in rows for value in row[1:] if math.isfinite(value)),
                ]
            ),
        )
        or 1
    )
    x = _scale(0, top, left, right)
    parts = []
    for tick in _ticks(0, top):
        parts += [
            _line(x(tick), 0, x(tick), height - 20, "grid"),
            _text(x(tick), height - 5, f"{tick:g}", "middle"),
        ]
    for at, (name, *figures) in enumerate(rows):
        parts.append(
            _text(
                left - 8, at * step + 17, name if len(name) < 27 else name[:25] + "…", "end", "name"
            )
        )
        for shift, view, figure in zip((2, 14), ("live", "final"), figures, strict=True):
            if math.isfinite(figure):
                y, end = at * step + shift, x(min(figure, top))
                parts.append(
                    f'<rect class="{view}" x="{left}" y="{y}" width="{end - left:.1f}" height="11"/>'
                )
                parts.append(
                    _text(
                        end + 4, y + 10, f"{figure:.2f}" + (" →" if figure > top else ""), "start"
                    )
                )
    if reference:
        parts.append(_line(x(reference), 0, x(reference), height - 20, "reference"))
    return _svg(title, 880, height, parts)


class Series:
    """A plot against time, built up in layers."""

    def __init__(self, title: str, times: Floats, *extent: Floats) -> None:
        values = np.concatenate(extent)
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        margin = 0.08 * (high - low) or 1
        self._title, self._count = title, len(times)
        self._x, self._y = (
            _scale(0, len(times) - 1, 54, 424),
            _scale(low - margin, high + margin, 170, 6),
        )
        self._parts = []
        for tick in _ticks(low - margin, high + margin):
            y = self._y(tick)
            self._parts += [_line(54, y, 424, y, "grid"), _text(49, y + 4, f"{tick:g}", "end")]
        for x, time, anchor in ((54, times[0], "start"), (424, times[-1], "end")):
            self._parts.append(
                _text(x, 186, format_time(float(time)).replace("T", " ").rstrip("Z"), anchor)
            )

    def line(self, values: Floats, style: str) -> None:
        for rows in _runs(values):
            if len(rows) > 1:
                self._parts.append(
                    f'<polyline class="{style}" points="{self._points(rows, values)}"/>'
                )
            else:
                self.dots(np.where(np.arange(self._count) == rows[0], values, np.nan), style)

    def dots(self, values: Floats, style: str, radius: float = 2) -> None:
        for row in np.flatnonzero(np.isfinite(values)).tolist():
            x, y = self._points([row], values).split(",")
            self._parts.append(f'<circle class="{style}" cx="{x}" cy="{y}" r="{radius}"/>')

    def band(self, low: Floats, high: Floats) -> None:
        for rows in _runs(high - low):
            points = f"{self._points(rows, low)} {self._points(rows[::-1], high)}"
            self._parts.append(f'<polygon class="band" points="{points}"/>')

    def figure(self) -> str:
        picture = _svg(self._title, 430, 192, self._parts)
        return f"<figure><figcaption>{escape(self._title)}</figcaption>{picture}</figure>"

    def _points(self, rows: Sequence[int], values: Floats) -> str:
        return " ".join(
            f"{self._x(row):.1f},{min(max(self._y(values[row]), 0), 174):.1f}" for row in rows
        )


def _runs(values: Floats) -> Iterator[list[int]]:
    rows = np.flatnonzero(np.isfinite(values))
    return (
        run.tolist() for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(run)
    )


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (value - low) / (high - low) * (end - start)


def _ticks(low: float, high: float) -> list[float]:
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 6)
    return [step * number for number in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<line class="{style}" x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}"/>'


def _text(x: float, y: float, text: str, anchor: str, style: str = "") -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(title: str, width: int, height: int, parts: list[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'
