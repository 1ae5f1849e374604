"""Raw and cleaned values side by side: a live table in a terminal, and plain lines elsewhere."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

FIELDS = ("temperature", "humidity")
STYLES = {
    "imputed": "bright_magenta",
    "replaced": "bright_red",
    "suspect": "yellow",
    "missing": "dim",
}
EVENTS_SHOWN = 6

Payload = dict[str, Any]


class Cell(NamedTuple):
    raw: str
    cleaned: str
    status: str
    remark: str

    @classmethod
    def of(cls, payload: Payload, field: str) -> "Cell":
        value = payload["fields"].get(field)
        quality = payload.get("quality", {}).get(field, {})
        status = quality.get("status", "missing" if value is None else "measured")
        raw = value if status in ("measured", "suspect") else quality.get("raw")
        remarks = [status, quality.get("reason")]
        if quality.get("low") is not None:
            remarks.append(f"{quality['low']:g} to {quality['high']:g}")
        remark = "" if status == "measured" else ", ".join(filter(None, remarks))
        return cls(_number(raw), _number(value), status, remark)


def _number(value: object) -> str:
    return f"{value:.2f}" if isinstance(value, int | float) else "-"


def _lines(payload: Payload, revised: str = "revised: ") -> Iterator[Text]:
    """A line for each field with a remark, or for the first field if there is none."""
    cells = {field: Cell.of(payload, field) for field in FIELDS}
    for field in [field for field in FIELDS if cells[field].remark] or FIELDS[:1]:
        raw, cleaned, status, remark = cells[field]
        remark = revised + (remark or status) if payload["revision"] else remark
        where = f"{payload['time'][11:19]} {payload['node']:<9} {field:<11}"
        yield Text(
            f"{where} {raw:>6} -> {cleaned:>6}  {remark}".rstrip(),
            STYLES.get(status, ""),
            no_wrap=True,
        )


class _Board:
    def __init__(self, heading: Text) -> None:
        self._heading = heading
        self._newest: dict[str, Payload] = {}
        self._revisions: deque[Text] = deque(maxlen=EVENTS_SHOWN)

    def take(self, payload: Payload) -> None:
        if payload["revision"]:
            self._revisions.extend(_lines(payload, revised=""))
        else:
            self._newest[payload["node"]] = payload

    def __rich__(self) -> Group:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
        table.add_column("\nnode", width=9)
        for heading in ("°C\nraw", "°C\ncleaned", "%RH\nraw", "%RH\ncleaned"):
            table.add_column(heading, justify="right", width=7)
        table.add_column(no_wrap=True)
        for node, payload in sorted(self._newest.items()):
            cells = [Cell.of(payload, field) for field in FIELDS]
            pairs = [
                text
                for c in cells
                for text in (Text(c.raw, "dim"), Text(c.cleaned, STYLES.get(c.status, "")))
            ]
            remark = next(
                (Text(f" {c.remark}", STYLES.get(c.status, "")) for c in cells if c.remark), ""
            )
            table.add_row(Text(node), *pairs, remark)
        footing = Text(
            "Sent again, once later readings told more:" if self._revisions else "", "bold"
        )
        return Group(
            self._heading,
            table if self._newest else Text("\nStarting..."),
            footing,
            *self._revisions,
        )


@contextmanager
def screen(dashboard_url: str, broker_url: str) -> Iterator[Callable[[list[Payload]], None]]:
    """Gives a function that shows clean and revised payloads."""
    console = Console(highlight=False)
    heading = Text.assemble(
        "Simulated sensors with dropouts, spikes, error codes and a dying battery.\n",
        "Dashboard  ",
        (dashboard_url, "bold cyan"),
        f"\nBroker     {broker_url}, topics sensorgate/#\n",
        ("Ctrl-C stops everything.", "dim"),
    )
    if not console.is_interactive:
        console.print(
            heading, f"\n{'UTC':<8} {'node':<9} {'field':<11} {'raw':>6} -> cleaned", sep="\n"
        )

        def print_lines(payloads: list[Payload]) -> None:
            for line in (line for payload in payloads for line in _lines(payload)):
                console.print(line, soft_wrap=True)

        yield print_lines
        return

    board = _Board(heading)
    with Live(board, console=console, auto_refresh=False) as live:
        live.refresh()

        def redraw(payloads: list[Payload]) -> None:
            for payload in payloads:
                board.take(payload)
            if payloads:
                live.refresh()

        yield redraw
