"""Which of a table's columns hold the time, the node and the readings."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import pairwise
from operator import itemgetter

from sensorgate.contracts.errors import suggest
from sensorgate.contracts.files import quoted
from sensorgate.tables import names
from sensorgate.tables.cells import BLANKS, is_padded
from sensorgate.tables.dates import CLOCK, has_clock, is_date, is_stamp, offset_zone
from sensorgate.tables.numbers import marks_of, tidy
from sensorgate.tables.sheet import Cells, Sheet, plain

ONLY_NODE = "sensor"
ONLY_FIELD = "value"
_ROW_NUMBERS = ("", "unnamed0", "index", "row", "rowid", "no", "nr", "id", "record", "entryid")


@dataclass(frozen=True)
class TableOptions:
    """What the user has said about a table. Whatever is None is worked out from the file."""

    timezone: tzinfo | None = None
    dates: str | None = None
    time_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    time_column: str | None = None
    node_column: str | None = None
    field_column: str | None = None
    columns: str | None = None
    """With no node column: whether the columns are "nodes" or "fields"."""
    skip_bad_rows: bool = False
    start: float = -math.inf
    end: float = math.inf
    """Only rows with `start <= time < end` are read."""
    known_fields: tuple[str, ...] = ()
    known_nodes: tuple[str, ...] = ()
    """As the configuration spells them."""


@dataclass
class Layout:
    time: Callable[[Cells], str]
    zone: tzinfo | None
    """The one that the time column's name gives."""
    node: int | None = None
    field_name: int | None = None
    """In long form, the column that names each row's field."""
    readings: dict[int, str] = field(default_factory=dict)
    columns_are_nodes: bool = False
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def is_data(cells: Cells) -> bool:
    texts = [cell.strip() for cell in cells]
    return any(map(is_date, texts)) or (
        any(map(is_stamp, texts)) and not is_header(set(map(plain, cells)))
    )


def is_header(written: set[str]) -> bool:
    return not written.isdisjoint(names.TIME)


def find_layout(sheet: Sheet, options: TableOptions) -> Layout:
    times, time = _time_columns(sheet, options)
    named_zone = re.search(
        r"\b(utc|gmt) ?([+-][\d:]+)?", " ".join(sheet.header[at] for at in times), re.I
    )
    layout = Layout(time, offset_zone(named_zone[0].strip()) if named_zone else None)
    free = [
        at for at in range(len(sheet.header)) if at not in times and not _is_bookkeeping(sheet, at)
    ]
    value = names.find(sheet.header, names.VALUE, free.__contains__)
    layout.node = _node_column(
        sheet, options, [at for at in free if at != value], time, value is not None
    )
    free = [at for at in free if at != layout.node]
    if options.field_column:
        layout.field_name = _named(sheet, options.field_column)
        value = (
            next((at for at in free if at != layout.field_name), None) if value is None else value
        )
    elif value is not None:
        layout.field_name = names.find(
            sheet.header, names.FIELD, lambda at: at in free and _is_text(sheet, at)
        )
    if layout.field_name is not None and value is not None:
        layout.notes.append(
            f"the column {quoted(sheet.header[layout.field_name])} names each row's field"
        )
        if unused := [
            quoted(sheet.header[at]) for at in free if at not in (value, layout.field_name)
        ]:
            layout.warnings.append(f"columns not used: {', '.join(unused)}")
        free = [value]
    layout.readings = _reading_names(sheet, free, options)
    if layout.node is None and layout.field_name is None:
        _without_node_column(layout, options)
        if not options.columns and len(set(map(time, sheet.sample))) < 0.6 * len(sheet.sample):
            layout.warnings.append(
                "many rows have the same time; if a column tells them apart, give --node-column"
            )
    elif (
        layout.node is not None
        and not options.node_column
        and plain(sheet.header[layout.node]) != "node"
    ):
        layout.notes.append(
            f"the column {quoted(sheet.header[layout.node])} names the nodes (--node-column)"
        )
    return layout


def _named(sheet: Sheet, name: str) -> int:
    at = (
        sheet.header.index(name)
        if name in sheet.header
        else names.find(sheet.header, [plain(name)])
    )
    if at is None:
        printable = filter(str.isprintable, sheet.header[:200])
        raise sheet.error(
            sheet.header_line, f"no column is called {quoted(name)}; {suggest(name, printable)}"
        )
    return at


def _mostly(sheet: Sheet, at: int, fits: Callable[[str], object]) -> bool:
    cells = [text for text in sheet.column(at)[:200] if text.lower() not in BLANKS]
    return 2 * sum(bool(fits(text)) for text in cells) > len(cells)


def _is_text(sheet: Sheet, at: int) -> bool:
    def is_name(text: str) -> bool:
        return is_padded(text) or not (
            marks_of(tidy(text).split(" ")[0].rstrip("%°CF")) or is_date(text)
        )

    return _mostly(sheet, at, is_name)


def _time_columns(sheet: Sheet, options: TableOptions) -> tuple[list[int], Callable[[Cells], str]]:
    """The columns, and how to make one text of them."""
    if options.time_column:
        whole = options.time_column in sheet.header
        times = [
            _named(sheet, name)
            for name in ([options.time_column] if whole else options.time_column.split(","))
        ]
    else:
        times = _whole_time(sheet)
    if len(times) == 1:
        return times, itemgetter(times[0])
    if len(times) == 2:
        day, clock = times
        minutes = ":00" if _mostly(sheet, clock, str.isdigit) and not options.time_format else ""
        return times, lambda cells: f"{cells[day].strip()} {cells[clock].strip()}{minutes}".strip()
    if options.time_format:
        return times, lambda cells: " ".join(cells[at] for at in times)
    return times, lambda cells: "{}-{}-{} {}:{}:{}".format(
        *(cells[at].strip() for at in times), 0, 0, 0
    )


def _whole_time(sheet: Sheet) -> list[int]:
    header, columns = sheet.header, range(len(sheet.header))
    dated = [at for at in columns if _mostly(sheet, at, is_date)]
    stamped = [at for at in columns if at in dated or _mostly(sheet, at, is_stamp)]
    exact = [at for at in stamped if _mostly(sheet, at, has_clock)]
    for among in (exact, stamped):
        if (at := names.find(header, names.TIME, among.__contains__)) is not None:
            break
    else:
        at = next((at for at in (*exact, *dated) if at in dated or (at == 0 and not dated)), None)
    if at is None:
        return _time_in_parts(sheet)
    if at in exact:
        return [at]
    clocks = [
        at
        for at in columns
        if _mostly(sheet, at, lambda text: ":" in text and CLOCK.fullmatch(text))
    ]
    clock = names.find(header, names.TIME, lambda other: other != at and bool(sheet.column(other)))
    clock = clock if clock in clocks or not clocks else clocks[0]
    return (
        [at]
        if clock is None or (clock not in clocks and plain(header[clock]) == "day")
        else [at, clock]
    )


def _time_in_parts(sheet: Sheet) -> list[int]:
    parts = []
    for part in ("year", "month", "day", "hour", "minute", "second"):
        if (at := names.find(sheet.header, [part])) is None:
            break
        parts.append(at)
    if len(parts) >= 3:
        return parts
    if (at := names.find(sheet.header, names.TIME)) is not None:
        return [at]  # reading its first cell will say what is wrong
    found = quoted(", ".join(sheet.header))
    raise sheet.error(
        sheet.header_line, f"none of the columns {found} holds times; name one with --time-column"
    )


def _is_bookkeeping(sheet: Sheet, at: int) -> bool:
    """Row numbers, the time once more, or an empty column with no name."""
    name, cells = plain(sheet.header[at]), sheet.column(at)
    if name in names.TIME:
        return _mostly(sheet, at, lambda text: is_date(text) or is_stamp(text) or ":" in text)
    if not sheet.header[at] and not cells:
        return True
    if name not in _ROW_NUMBERS or (not name and at > 0):
        return False
    return len(set(cells)) == len(cells) > 1 and _mostly(sheet, at, str.isdigit)


def _node_column(
    sheet: Sheet,
    options: TableOptions,
    free: list[int],
    time: Callable[[Cells], str],
    has_value: bool,
) -> int | None:
    if options.node_column:
        return _named(sheet, options.node_column)
    if options.columns or len(free) + has_value < 2:
        return None
    if options.field_column:
        free = [at for at in free if at != _named(sheet, options.field_column)]

    moments = list(map(time, sheet.sample))

    def holds_names(at: int) -> bool:
        """`room` or `meter` may also be the name of a column of readings."""
        if plain(sheet.header[at]).endswith(("node", "id")) or _is_text(sheet, at):
            return True
        cells = sheet.column(at)
        whole = all(re.fullmatch(r"\d+([.,]0)?", text) for text in cells)
        return whole and (
            len(set(cells)) <= max(1, len(cells) / 2) or len(set(moments)) < len(moments)
        )

    if (
        at := names.find(sheet.header, names.NODE, lambda at: at in free and holds_names(at))
    ) is not None:
        return at
    for at in free:
        if has_value and plain(sheet.header[at]) in names.FIELD:
            continue
        if _tells_rows_apart(moments, [cells[at] for cells in sheet.sample], _is_text(sheet, at)):
            return at
    return None


def _tells_rows_apart(moments: list[str], cells: list[str], is_text: bool) -> bool:
    """Whether a column of unknown name behaves as a node's does: few values, that share times or take turns."""
    if not all(cells) or not 1 < len(set(cells)) <= len(cells) / 2:
        return False
    if len(set(moments)) <= 0.6 * len(moments):
        distinct = len(set(zip(moments, cells, strict=True))) > 0.95 * len(cells)
        return distinct and (is_text or all(map(str.isdigit, cells)))
    return is_text and sum(a != b for a, b in pairwise(cells)) > 0.6 * len(cells)


def _reading_names(sheet: Sheet, free: list[int], options: TableOptions) -> dict[int, str]:
    spelled = {name.casefold(): name for name in (*options.known_nodes, *options.known_fields)}
    readings: dict[str, int] = {}
    for at in free:
        name = sheet.header[at] or f"column {at + 1}"
        if (known := spelled.get(name.casefold(), name)) not in sheet.header:
            name = known
        if readings.setdefault(name, at) != at:
            raise sheet.error(
                sheet.header_line, f"two columns are called {quoted(name)}; rename one"
            )
    if not readings:
        raise sheet.error(sheet.header_line, "no column holds readings")
    return {at: name for name, at in readings.items()}


def _without_node_column(layout: Layout, options: TableOptions) -> None:
    written = set(layout.readings.values())
    quantities = [
        match[0].lower()
        for name in written
        if (match := names.QUANTITY.search(name.replace("_", " ")))
    ]
    if options.columns:
        layout.columns_are_nodes = options.columns == "nodes"
        return
    if written & set(options.known_nodes) or written & set(options.known_fields):
        layout.columns_are_nodes = bool(written & set(options.known_nodes))
    else:
        layout.columns_are_nodes = (
            len(written) > 1
            and len(set(quantities)) < 2
            and not 0.5 <= len(quantities) / len(written) < 1
        )
    layout.notes.append(
        f"there is no node column, so each column is a node with the field '{ONLY_FIELD}' (or give --columns fields)"
        if layout.columns_are_nodes
        else f"there is no node column, so the columns are fields of the node '{ONLY_NODE}' (or give --columns nodes)"
    )
