"""Plots in HTML and inline SVG. Their colours come from the page's classes."""

import math
from collections.abc import Callable, Iterator, Sequence
from html import escape

import numpy as np

from sensorgate.api import Floats
from sensorgate.contracts.times import format_time

Scale = Callable[[float], float]

# Of a plot against time, in pixels on a phone.
_WIDTH = 358
_BOTTOM = 150
_DIGIT_WIDTH = 7.5


def bars(caption: str, rows: Sequence[tuple[str, float, float]], limit: float) -> str:
    """For each name a live and a final bar, with a mark at 1. They are cut off at `limit`.

    They are HTML, so that names wrap and text keeps its size on any screen.
    """
    figures = [figure for _, *pair in rows for figure in pair if math.isfinite(figure)]
    top = min(limit, max([1, *figures]))

    def bar(view: str, figure: float) -> str:
        if not math.isfinite(figure):
            return ""
        label = f"{figure:.2f}" + (" →" if figure > top else "")
        width = min(figure / top, 1)
        return f'<div class="bar {view}" style="width:{width:.1%}"><span>{label}</span></div>'

    body = "".join(
        f'<div class="name">{escape(name)}</div>'
        f'<div class="track">{bar("live", live)}{bar("final", final)}</div>'
        for name, live, final in rows
    )
    return _figure(caption, f'<div class="bars" style="--one:{1 / top:.1%}">{body}</div>')


class Series:
    """A plot against time, built up in layers."""

    def __init__(self, title: str, times: Floats, *extent: Floats) -> None:
        values = np.concatenate(extent)
        margin = 0.08 * float(np.nanmax(values) - np.nanmin(values)) or 1
        low = float(np.nanmin(values)) - margin
        high = float(np.nanmax(values)) + margin
        ticks = _ticks(low, high)
        left = round(8 + _DIGIT_WIDTH * max(map(len, ticks.values()), default=0))
        right = _WIDTH - 4
        self._title = title
        self._count = len(times)
        self._x = _scale(0, len(times) - 1, left, right)
        self._y = _scale(low, high, _BOTTOM, 6)
        self._parts = []
        for tick, label in ticks.items():
            y = self._y(tick)
            self._parts.append(f'<path class="grid" d="M{left} {y:.1f}H{right}"/>')
            self._parts.append(_text(left - 5, y + 4, label, "end"))
        for x, time, anchor in ((0, times[0], "start"), (right, times[-1], "end")):
            label = format_time(float(time)).replace("T", " ").rstrip("Z")
            self._parts.append(_text(x, _BOTTOM + 20, label, anchor))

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
        picture = (
            f'<svg viewBox="0 0 {_WIDTH} {_BOTTOM + 26}" role="img" '
            f'aria-label="{escape(self._title)}">{"".join(self._parts)}</svg>'
        )
        return _figure(self._title, picture)

    def _points(self, rows: Sequence[int], values: Floats) -> str:
        heights = (min(max(self._y(values[row]), 0), _BOTTOM + 4) for row in rows)
        return " ".join(f"{self._x(row):.1f},{y:.1f}" for row, y in zip(rows, heights, strict=True))


def _runs(values: Floats) -> Iterator[list[int]]:
    rows = np.flatnonzero(np.isfinite(values))
    return (
        run.tolist() for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(run)
    )


def _scale(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (value - low) / (high - low) * (end - start)


def _ticks(low: float, high: float) -> dict[float, str]:
    """Round values, each written with as many decimals as tell it from the next."""
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 6)
    decimals = max(0, -math.floor(math.log10(step) + 1e-9))
    numbers = range(math.ceil(low / step), math.floor(high / step) + 1)
    return {step * number: f"{step * number:.{decimals}f}" for number in numbers}


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _figure(caption: str, picture: str) -> str:
    return f"<figure><figcaption>{escape(caption)}</figcaption>{picture}</figure>"
