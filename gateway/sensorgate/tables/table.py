"""Reads a whole table before anything uses it, so that a mistake on its last line costs seconds."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zoneinfo import ZoneInfo

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.files import scratch_database
from sensorgate.tables.cells import Column
from sensorgate.tables.dates import Dates
from sensorgate.tables.layout import (
    ONLY_FIELD,
    ONLY_NODE,
    TableOptions,
    find_layout,
    is_data,
    is_header,
)
from sensorgate.tables.names import node_namer
from sensorgate.tables.numbers import Ambiguous, Numbers, marks_of, tidy
from sensorgate.tables.readings import Fields, Progress, Readings, quiet
from sensorgate.tables.sheet import Cells, Sheet, is_summary, plain

MAX_NAMES = 50_000
_CACHED_CELLS = 60_000


@contextmanager
def open_table(
    path: Path, options: TableOptions | None = None, progress: Progress = quiet
) -> Iterator[Readings]:
    options = options or TableOptions()
    reader = _Reader(path, options)
    with scratch_database() as database:
        readings = Readings(database, reader.rows(progress))
        if not readings.count:
            where = (
                " in the chosen span"
                if math.isfinite(options.start) or math.isfinite(options.end)
                else ""
            )
            cause = f": {reader.first_skipped}" if reader.skipped else ""
            raise UserError(f"{path} holds no readings{where}{cause}")
        reader.conclude(readings)
        yield readings


class _Reader:
    def __init__(self, path: Path, options: TableOptions) -> None:
        named = {plain(name) for name in (options.time_column or "").split(",")} - {""}
        self._sheet = sheet = Sheet(
            path,
            is_data,
            named.issubset if named else is_header,
            options.encoding,
            ", or name its encoding, as in --encoding cp1252 or --encoding utf-16",
        )
        self._options = options
        self._layout = layout = find_layout(sheet, options)
        self._dates = Dates(
            [layout.time(cells).strip() for cells in sheet.sample],
            lambda: (layout.time(cells) for _, cells in sheet.rows(lambda line, cause: None)),
            options.timezone or layout.zone,
            options.dates,
            options.time_format,
        )
        mark = {"point": ".", "comma": ","}.get(options.decimal or "")
        self._numbers = Numbers(
            sheet, list(layout.readings), mark, "give --decimal point or --decimal comma"
        )
        capacity = max(16, _CACHED_CELLS // len(layout.readings))
        self._columns = [
            (name, at, Column(self._numbers, at, capacity)) for at, name in layout.readings.items()
        ]
        self._node_of = node_namer([] if layout.node is None else sheet.column(layout.node))
        self._spelled = {name.casefold(): name for name in options.known_fields}
        self._courses: dict[tuple[str, str], tuple[float, float]] = {}
        self.skipped, self.first_skipped = 0, ""

    def rows(self, progress: Progress) -> Iterator[tuple[float, str, int, Fields]]:
        sheet, layout, columns = self._sheet, self._layout, self._columns
        size, written, early, late = sheet.path.stat().st_size, None, 0.0, 0.0
        start, end, known = self._options.start, self._options.end, self._courses
        local = isinstance(self._options.timezone, ZoneInfo)
        for line, cells in sheet.rows(self._refuse):
            if not line % 4096:
                progress("Reading", sheet.position(), size)
            try:
                if (text := layout.time(cells)) != written:
                    (early, late), written = self._dates.read(text), text
                if late < start or early >= end:
                    continue
                fields = {
                    name: value
                    for name, at, column in columns
                    if (value := column[cells[at]]) is not None
                }
                if not fields:
                    continue
                node = ONLY_NODE if layout.node is None else self._node_of(cells[layout.node])
                if not node:
                    raise ValueError("it names no node")
                series = (
                    ""
                    if layout.field_name is None
                    else self._rename(fields, cells[layout.field_name])
                )
                time = (
                    self._follow((node, series), early, late)
                    if local or (node, series) not in known
                    else early
                )
            except Ambiguous as error:
                raise sheet.error(line, str(error)) from None
            except ValueError as error:
                if self._should_be_data(cells):
                    self._refuse(line, str(error))
                continue
            if layout.columns_are_nodes:
                yield from (
                    (time, name, line, {ONLY_FIELD: value}) for name, value in fields.items()
                )
            else:
                yield time, node, line, fields

    def conclude(self, readings: Readings) -> None:
        readings.one_field_a_row = self._layout.field_name is not None
        readings.notes += self._layout.notes
        readings.warnings += self._layout.warnings
        if self._dates.assumed_utc:
            readings.notes.append("times with no zone are taken as UTC (or give --timezone)")
        if self.skipped:
            readings.warnings.append(f"rows left out: {self.skipped:,}, first {self.first_skipped}")
        if any(column.has_text for _, _, column in self._columns):
            readings.find_stray_text()

    def _rename(self, fields: Fields, written: str) -> str:
        """In long form, give the row's one value the name of its field."""
        if not (name := written.strip()):
            raise ValueError("it names no field")
        name = self._spelled.get(name.casefold(), name)
        fields[name] = fields.popitem()[1]
        return name

    def _follow(self, series: tuple[str, str], early: float, late: float) -> float:
        """Of the two meanings of a local time, the one that carries on from the series' previous rows."""
        if (course := self._courses.get(series)) is None:
            if len(self._courses) >= MAX_NAMES:
                raise Ambiguous(f"more than {MAX_NAMES:,} nodes or series; is --node-column right?")
            self._courses[series] = early, 0.0
            return early
        previous, step = course
        time = early
        if late != early:
            backwards = step < 0 or (step == 0 and previous > late)
            time = late if (late < previous if backwards else early <= previous) else early
        self._courses[series] = time, time - previous or step
        return time

    def _should_be_data(self, cells: Cells) -> bool:
        if self._sheet.is_remark(cells) or (is_summary(cells) and not is_data(cells)):
            return False
        filled = [text for cell in cells if (text := tidy(cell))]
        is_footnote = len(filled) == 1 and not marks_of(filled[0])
        return not is_footnote and any(cells[at].strip() for at in self._layout.readings)

    def _refuse(self, line: int, cause: str) -> None:
        if not self._options.skip_bad_rows:
            raise self._sheet.error(line, f"{cause}. To leave such rows out, give --skip-bad-rows")
        self.skipped += 1
        self.first_skipped = self.first_skipped or f"line {line}: {cause}"
