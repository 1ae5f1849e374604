"""Which of a table's columns hold the node and the readings."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import count

from sensorgate.contracts.files import quoted
from sensorgate.plugin_host.quantities import identify
from sensorgate.tables import names
from sensorgate.tables.cells import is_text, mostly, sheet_unit
from sensorgate.tables.dates import offset_zone
from sensorgate.tables.sheet import Sheet, plain
from sensorgate.tables.sources import Cells
from sensorgate.tables.tags import MOST_NUMBERS, Prior, Suspect
from sensorgate.tables.time_columns import (
    find_time_columns,
    holds_time,
    named_column,
    named_columns,
    time_reader,
)

ONLY_NODE = "sensor"
ONLY_FIELD = "value"
_FEW_ROWS = 20
"""Among more, an `id` that never repeats names rows and not nodes."""
_OUTER = 6
"""Columns at each end of a wide table, where a tag with an unknown name is sought."""
_ZONE = re.compile(r"\b(utc|gmt) ?([+-][\d:]+)?", re.IGNORECASE)


@dataclass(frozen=True)
class TableOptions:
    """What the user has said about a table. Whatever is None is worked out from the file."""

    timezone: tzinfo | None = None
    dates: str | None = None
    time_format: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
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
    nodes: list[int] = field(default_factory=list)
    """The columns that together name each row's node."""
    field_name: int | None = None
    """In long form, the column that names each row's field."""
    unit: int | None = None
    """The column that gives the unit of the one called `value_name`."""
    value_name: str = ONLY_FIELD
    readings: dict[int, str] = field(default_factory=dict)
    unused: list[int] = field(default_factory=list)
    columns_are_nodes: bool = False
    notes: list[str] = field(default_factory=list)


def find_layout(sheet: Sheet, options: TableOptions, tag_columns: Sequence[int] = ()) -> Layout:
    """`tag_columns` are known to be part of the node's name."""
    header = sheet.header
    given = options.time_column
    times = named_columns(sheet, given) if given else find_time_columns(sheet)
    zone = _ZONE.search(" ".join(header[at] for at in times))
    layout = Layout(
        time_reader(sheet, times, bool(options.time_format)),
        offset_zone(zone[0].strip()) if zone else None,
    )
    free = [at for at in range(len(header)) if at not in times and not _is_bookkeeping(sheet, at)]
    value = names.find(header, names.VALUE, free.__contains__)
    layout.nodes = [*_node_columns(sheet, options, free, layout.time, value), *tag_columns]
    if not options.node_column or tag_columns:
        listed = ",".join(header[at] for at in layout.nodes)
        if plain(listed) not in ("", "node"):
            layout.notes.append(f"the nodes are named by {quoted(listed)} (or give --node-column)")
    free = [at for at in free if at not in layout.nodes]
    if options.field_column:
        layout.field_name = named_column(sheet, options.field_column)
        if value is None:
            value = next((at for at in free if at != layout.field_name), None)
    elif value is not None:
        layout.field_name = names.find(
            header, names.FIELD, lambda at: at in free and is_text(sheet, at)
        )
    if value is not None:
        layout.unit = names.find(header, names.UNIT, lambda at: is_text(sheet, at))
    if layout.field_name is not None and value is not None:
        layout.notes.append(f"the column {quoted(header[layout.field_name])} names the fields")
        layout.unused = [at for at in free if at not in (value, layout.field_name)]
        free = [value]
    _name_readings(sheet, layout, free, options)
    if value in layout.readings:
        layout.value_name = layout.readings[value]
    if not layout.nodes and layout.field_name is None:
        _without_node_column(sheet, layout, options)
    return layout


def suspects(sheet: Sheet, layout: Layout) -> list[Suspect]:
    """The columns that may be tags, likeliest first."""
    long_form = layout.field_name is not None
    # InfluxDB writes nothing but tags beside these two.
    declared = {"_field", "_value"} <= set(sheet.header)
    found = []
    columns = layout.unused if long_form else list(layout.readings)
    outer = columns[:_OUTER] + columns[-_OUTER:]
    for at in columns:
        name = plain(sheet.header[at])
        text = is_text(sheet, at)
        certain = names.TAG if long_form else names.NODE
        if text and (declared or name in certain or at == layout.unit):
            prior = Prior.CERTAIN
        elif name.endswith(names.FLAG):
            continue
        elif name in names.TAG or (text and long_form):
            prior = Prior.LIKELY
        elif at in outer and (text or _has_few_values(sheet, at)):
            prior = Prior.OPEN
        else:
            continue
        found.append(Suspect(at, layout.readings.get(at, ""), prior, text))
    return sorted(found, key=lambda each: (each.prior.value, not each.is_text))


def _has_few_values(sheet: Sheet, at: int) -> bool:
    """Unless its name says that they are readings, or parts of the time."""
    name = sheet.header[at]
    is_known = identify(name).quantity or any(plain(name) in part for part in names.TIME_PARTS)
    cells = sheet.column(at)
    return not is_known and len(set(cells)) <= max(MOST_NUMBERS, len(cells) / 10)


def _is_bookkeeping(sheet: Sheet, at: int) -> bool:
    """Row numbers and ids, further times, or an empty column with no name."""
    name = plain(sheet.header[at])
    cells = sheet.column(at)
    if holds_time(sheet, at) or not (sheet.header[at] or cells):
        return True
    is_id = len(cells) > _FEW_ROWS or mostly(sheet, at, str.isdigit)
    is_named = name in names.ROW_NUMBER and bool(name or at == 0)
    return is_named and is_id and len(set(cells)) == len(cells) > 1


def _node_columns(
    sheet: Sheet,
    options: TableOptions,
    free: list[int],
    time: Callable[[Cells], str],
    value: int | None,
) -> list[int]:
    if options.node_column:
        return named_columns(sheet, options.node_column)
    if options.columns or len(free) < 2:
        return []
    field_name = named_column(sheet, options.field_column) if options.field_column else None
    free = [at for at in free if at not in (value, field_name)]
    times_repeat = len(set(map(time, sheet.sample))) < len(sheet.sample)

    def holds_names(at: int) -> bool:
        """`room` or `meter` may also be the name of a column of readings."""
        cells = sheet.column(at)
        if 2 * len(cells) < len(sheet.sample):
            return False
        if plain(sheet.header[at]).endswith(("node", "id")) or is_text(sheet, at):
            return True
        whole = all(re.fullmatch(r"\d+([.,]0)?", text) for text in cells)
        return whole and (len(set(cells)) <= max(1, len(cells) / 2) or times_repeat)

    named = names.find(sheet.header, names.NODE, lambda at: at in free and holds_names(at))
    return [] if named is None else [named]


def _name_readings(sheet: Sheet, layout: Layout, columns: list[int], options: TableOptions) -> None:
    if not columns:
        raise sheet.error(sheet.header_line, "no column holds readings")
    spelled = {name.casefold(): name for name in (*options.known_nodes, *options.known_fields)}
    written = set(sheet.header)
    taken: set[str] = set()
    for at in columns:
        name = sheet.header[at] or f"column {at + 1}"
        if name in taken:
            numbered = (f"{name} {number}" for number in count(2))
            name = next(each for each in numbered if each not in taken and each not in written)
            layout.notes.append(f"column {at + 1} repeats a name, so it is called {quoted(name)}")
        if (known := spelled.get(name.casefold(), name)) not in written and known not in taken:
            name = known
        taken.add(name)
        layout.readings[at] = name


def _without_node_column(sheet: Sheet, layout: Layout, options: TableOptions) -> None:
    if options.columns:
        layout.columns_are_nodes = options.columns == "nodes"
        return
    written = set(layout.readings.values())
    if written & {*options.known_nodes, *options.known_fields}:
        layout.columns_are_nodes = bool(written & set(options.known_nodes))
    else:
        layout.columns_are_nodes = _are_alike(sheet, layout.readings)
    if layout.columns_are_nodes:
        meaning = f"each column is a node with the field '{ONLY_FIELD}' (or give --columns fields)"
    else:
        meaning = f"the columns are fields of the node '{ONLY_NODE}' (or give --columns nodes)"
    layout.notes.append(f"there is no node column, so {meaning}")


def _are_alike(sheet: Sheet, columns: dict[int, str]) -> bool:
    """Whether several columns may all hold one kind of measurement."""
    identities = [identify(name) for name in columns.values()]
    quantities = {identity.quantity for identity in identities}
    units = {sheet_unit(sheet, at) for at in columns} - {None}
    kinds = {is_text(sheet, at) for at in columns if sheet.column(at)}
    are_measured = all(identity.measurement for identity in identities)
    return len(columns) > 1 and are_measured and max(len(quantities), len(units), len(kinds)) < 2
