"""Lines and tables for the terminal. Text may come from sensors, so none of it is markup."""

from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sensorgate.contracts.errors import printable

MOST_ROWS = 30
_STYLES = {
    **dict.fromkeys(("online", "running", "ok"), "green"),
    **dict.fromkeys(("faulty", "silent", "removed"), "yellow"),
    **dict.fromkeys(("offline", "benched", "failing"), "red"),
}
_UNITS = {"years": 31_557_600, "days": 86_400, "h": 3600, "min": 60}  # in seconds


class Page:
    def __init__(self, now: float, everything: bool) -> None:
        self.everything = everything
        self._now = now
        self._console = Console(highlight=False)

    def line(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(printable(text), style))

    def table(self, headers: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """A column headed `state` is coloured. With no rows, nothing is shown."""
        shown = rows if self.everything else rows[:MOST_ROWS]
        table = Table(box=None, show_header=any(headers), header_style="dim", pad_edge=False)
        for header in headers:
            table.add_column(header, overflow="fold")
        for row in shown:
            table.add_row(*map(_cell, headers, row))
        if shown:
            self._console.print(table)
        if len(shown) < len(rows):
            self.line(f"and {len(rows) - len(shown)} more; --all lists them")

    def ago(self, time: float | None) -> str:
        return "never" if time is None else f"{span(self._now - time)} ago"


def span(seconds: float) -> str:
    for unit, size in _UNITS.items():
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def counted(counts: Mapping[str, int]) -> str:
    parts = [f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count]
    return ", ".join(parts) or "none"


def _cell(header: str, text: str) -> Text:
    return Text(printable(text), _STYLES.get(text, "") if header == "state" else "")
