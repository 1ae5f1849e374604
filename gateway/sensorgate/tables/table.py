"""Reads a whole table before anything uses it, so that a mistake on its last line costs seconds."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from zoneinfo import ZoneInfo

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.files import quoted, scratch_database
from sensorgate.quantities import unit_symbol
from sensorgate.tables.cells import Column, is_text, sheet_unit
from sensorgate.tables.dates import Dates
from sensorgate.tables.layout import ONLY_FIELD, ONLY_NODE, TableOptions, find_layout, suspects
from sensorgate.tables.names import tidy_name
from sensorgate.tables.numbers import Ambiguous, Numbers, marks_of, tidy
from sensorgate.tables.readings import SEPARATOR, NumberedRow, Progress, Readings, quiet
from sensorgate.tables.sheet import Sheet, is_summary, plain
from sensorgate.tables.sources import Cells, Source
from sensorgate.tables.tags import find_tag
from sensorgate.tables.time_columns import is_data, is_header

MAX_NAMES = 50_000
_CACHED_CELLS = 60_000


@contextmanager
def open_table(
    path: Path, options: TableOptions | None = None, progress: Progress = quiet
) -> Iterator[Readings]:
    options = options or TableOptions()
    sheet = _open_sheet(path, options)
    tags: list[int] = []
    with scratch_database() as database:
        while True:
            reader = _Reader(sheet, options, tags)
            readings = Readings(database, reader.rows(progress))
            # Tags show only in time order, and an export may give one series after another.
            if (tag := reader.next_tag(readings)) is None:
                break
            tags.append(tag)
        reader.conclude(readings)
        yield readings


def _open_sheet(path: Path, options: TableOptions) -> Sheet:
    hint = ", or name its encoding, as in --encoding cp1252 or --encoding utf-16"
    source = Source(path, options.sheet, options.encoding, hint)
    named = {plain(name) for name in (options.time_column or "").split(",")} - {""}
    return Sheet(source, is_data, named.issubset if named else is_header)


def _picker(columns: list[int]) -> Callable[[Cells], tuple[str, ...]]:
    """Gives these cells of a row. The first comes again at the end, so that it is a tuple."""
    return itemgetter(*columns, columns[0]) if columns else lambda cells: ()


class _Reader:
    def __init__(
        self, sheet: Sheet, options: TableOptions, tag_columns: Sequence[int] = ()
    ) -> None:
        self._sheet = sheet
        self._options = options
        self.layout = layout = find_layout(sheet, options, tag_columns)
        self._dates = Dates(
            [layout.time(cells).strip() for cells in sheet.sample],
            lambda: map(layout.time, sheet.all_rows()),
            options.timezone or layout.zone,
            options.dates,
            options.time_format,
        )
        mark = {"point": ".", "comma": ","}.get(options.decimal or "")
        hint = "give --decimal point or --decimal comma"
        numbers = Numbers(sheet, list(layout.readings), mark, hint)
        capacity = max(16, _CACHED_CELLS // len(layout.readings))
        # A lone column may hold any quantity, as a history export's `state` does.
        has_one_unit = len(layout.readings) > 1 or (not layout.nodes and layout.field_name is None)
        self._columns = [
            (name, at, Column(numbers, at, capacity, has_one_unit))
            for at, name in layout.readings.items()
        ]
        self._suspects = suspects(sheet, layout)
        self._prefixes = {at: self._prefix(at) for at in layout.nodes}
        self._spelled = {name.casefold(): name for name in options.known_fields}
        self._series: dict[object, tuple[str, str]] = {}
        """The node and, in long form, the field, by the cells that name them."""
        self._courses: dict[tuple[str, str], tuple[float, float]] = {}
        """The latest time and step of each series."""
        self._units: dict[tuple[str | None, str], str] = {}
        self._skipped = 0
        self._first_skipped = ""

    def rows(self, progress: Progress) -> Iterator[NumberedRow]:
        sheet = self._sheet
        layout = self.layout
        options = self._options
        key_of = _picker([at for at in (*layout.nodes, layout.field_name) if at is not None])
        labels_of = _picker([suspect.column for suspect in self._suspects])
        has_summer_time = isinstance(options.timezone, ZoneInfo)
        written = None
        early = late = 0.0
        for line, cells in sheet.rows(self._refuse):
            if not line % 4096:
                progress("Reading", *sheet.source.progress())
            try:
                if (text := layout.time(cells)) != written:
                    early, late = self._dates.read(text)
                    written = text
                if late < options.start or early >= options.end:
                    continue
                fields = {}
                for name, at, column in self._columns:
                    if (value := column[cells[at]]) is not None:
                        fields[name] = value
                if not fields:
                    continue
                series = self._series.get(key := key_of(cells)) or self._name(key, cells)
            except Ambiguous as error:
                raise sheet.error(line, str(error)) from None
            except ValueError as error:
                if self._should_be_data(line, cells):
                    self._refuse(line, str(error))
                continue
            node, field = series
            time = self._follow(series, early, late) if has_summer_time else early
            labels = SEPARATOR.join(map(str.strip, labels_of(cells))) if self._suspects else ""
            if layout.columns_are_nodes:
                for at, (name, value) in enumerate(fields.items()):
                    # A tag shows in any one column of readings, and may itself be the first.
                    yield time, name, "", line, {ONLY_FIELD: value}, labels if at < 2 else ""
            elif field:
                yield time, node, field, line, {field: fields[layout.value_name]}, labels
            else:
                yield time, node, "", line, fields, labels

    def next_tag(self, readings: Readings) -> int | None:
        """A further column that the nodes' names need, so that no two series are merged."""
        is_told = bool(self._options.node_column or self._options.columns)
        found = find_tag(readings.series(), self._suspects, is_told) if self._suspects else None
        if found is None or found.is_sure:
            return found.column if found else None
        header = self._sheet.header
        nodes = [header[at] for at in self.layout.nodes]
        apart = f"--node-column {quoted(','.join([*nodes, header[found.column]]))}"
        together = f"--node-column {quoted(','.join(nodes))}" if nodes else "--columns fields"
        otherwise = "or round its values" if is_told else f"or {together} if it is a reading"
        cause = f"rows differ in {quoted(header[found.column])} as those of several sensors do"
        raise UserError(f"{self._sheet.path}: {cause}; give {apart} for a node each, {otherwise}")

    def conclude(self, readings: Readings) -> None:
        if not readings.count:
            chosen = math.isfinite(self._options.start) or math.isfinite(self._options.end)
            where = " in the chosen span" if chosen else ""
            cause = f": {self._first_skipped}" if self._skipped else ""
            raise UserError(f"{self._sheet.path} holds no readings{where}{cause}")
        layout = self.layout
        readings.one_field_a_row = layout.field_name is not None
        readings.units = self._units or self._column_units()
        readings.notes += layout.notes
        readings.warnings += self._sheet.source.warnings
        if self._dates.assumed_utc:
            readings.notes.append("times with no zone are taken as UTC (or give --timezone)")
        if unused := [quoted(self._sheet.header[at]) for at in layout.unused if at != layout.unit]:
            readings.warnings.append(f"columns not used: {', '.join(unused)}")
        if self._skipped:
            left_out = f"rows left out: {self._skipped:,}, first {self._first_skipped}"
            readings.warnings.append(left_out)
        if any(column.has_text for _, _, column in self._columns):
            readings.find_stray_text()

    def _column_units(self) -> dict[tuple[str | None, str], str]:
        return {
            (name, ONLY_FIELD) if self.layout.columns_are_nodes else (None, name): unit
            for name, at, column in self._columns
            if (unit := column.unit or sheet_unit(self._sheet, at))
        }

    def _prefix(self, at: int) -> str:
        """A number after the start of a node's name says what it is: `lake:depth=2`."""
        is_plain = at == self.layout.nodes[0] or is_text(self._sheet, at)
        return "" if is_plain else f"{self._sheet.header[at]}="

    def _name(self, key: object, cells: Cells) -> tuple[str, str]:
        """The node and field of a new series."""
        layout = self.layout
        if len(self._series) >= MAX_NAMES:
            raise Ambiguous(f"more than {MAX_NAMES:,} nodes or series; is --node-column right?")
        written = {at: tidy_name(cells[at]) for at in layout.nodes}
        parts = [self._prefixes[at] + name for at, name in written.items() if name]
        if written and not parts:
            raise ValueError("it names no node")
        node = ":".join(parts) or ONLY_NODE
        field = ""
        if layout.field_name is not None:
            if not (field := tidy_name(cells[layout.field_name])):
                raise ValueError("it names no field")
            field = self._spelled.get(field.casefold(), field)
        if layout.unit is not None and (unit := unit_symbol(cells[layout.unit].strip())):
            self._units[node, field or layout.value_name] = unit
        self._series[key] = node, field
        return node, field

    def _follow(self, series: tuple[str, str], early: float, late: float) -> float:
        """Of the two meanings of a local time, the one that carries on from the previous rows."""
        previous, step = self._courses.get(series, (early, 0.0))
        time = early
        if late != early:
            backwards = step < 0 or (step == 0 and previous > late)
            is_second = late < previous if backwards else early <= previous
            time = late if is_second and series in self._courses else early
        self._courses[series] = time, time - previous or step
        return time

    def _should_be_data(self, line: int, cells: Cells) -> bool:
        if self._sheet.is_remark(line, cells) or (is_summary(cells) and not is_data(cells)):
            return False
        filled = [text for cell in cells if (text := tidy(cell))]
        is_footnote = len(filled) == 1 and not marks_of(filled[0])
        return not is_footnote and any(cells[at].strip() for at in self.layout.readings)

    def _refuse(self, line: int, cause: str) -> None:
        if not self._options.skip_bad_rows:
            raise self._sheet.error(line, f"{cause}. To leave such rows out, give --skip-bad-rows")
        self._skipped += 1
        self._first_skipped = self._first_skipped or f"line {line}: {cause}"
