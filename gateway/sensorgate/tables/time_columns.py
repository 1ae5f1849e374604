"""Which of a table's columns hold the time, and how to tell its rows of data from the others."""

import re
from collections.abc import Callable
from operator import itemgetter

from sensorgate.contracts.errors import suggest
from sensorgate.contracts.files import quoted
from sensorgate.tables import names
from sensorgate.tables.cells import mostly
from sensorgate.tables.dates import CLOCK, has_clock, is_date, is_stamp
from sensorgate.tables.sheet import Sheet, plain
from sensorgate.tables.sources import Cells

_YEAR_MONTH_DAY = re.compile(r"\t(19|20)\d\d\t(0?[1-9]|1[0-2])\t[0-3]?\d\t")


def is_data(cells: Cells) -> bool:
    texts = [cell.strip() for cell in cells]
    if any(map(is_date, texts)):
        return True
    in_numbers = any(map(is_stamp, texts)) or _YEAR_MONTH_DAY.search("\t".join(["", *texts, ""]))
    return bool(in_numbers) and not is_header(set(map(plain, cells)))


def is_header(written: set[str]) -> bool:
    return not written.isdisjoint((*names.TIME, "yy", "yyyy"))


def named_column(sheet: Sheet, name: str) -> int:
    if name in sheet.header:
        return sheet.header.index(name)
    if (at := names.find(sheet.header, [plain(name)])) is not None:
        return at
    hint = suggest(name, filter(str.isprintable, sheet.header[:200]))
    raise sheet.error(sheet.header_line, f"no column is called {quoted(name)}; {hint}")


def named_columns(sheet: Sheet, listed: str) -> list[int]:
    """For `a,b`, unless that is the name of one column."""
    written = [listed] if listed in sheet.header else listed.split(",")
    return [named_column(sheet, name) for name in written]


def time_reader(sheet: Sheet, times: list[int], has_format: bool) -> Callable[[Cells], str]:
    """How to make one text of these columns."""
    if len(times) == 1:
        return itemgetter(times[0])
    if has_format:
        return lambda cells: " ".join(cells[at].strip() for at in times)
    if len(times) == 2:
        return lambda cells: _with_clock(cells[times[0]].strip(), cells[times[1]].strip())
    return lambda cells: "{}-{}-{} {}:{:0>2}:{:0>2}".format(
        *(cells[at].strip() for at in times), 0, 0, 0
    )


def _with_clock(day: str, clock: str) -> str:
    """Bare digits are the hour, or the hour and the minute: 7, 0730."""
    if clock.isdigit():
        clock = f"{clock}:00" if len(clock) <= 2 else f"{clock[:-2]}:{clock[-2:]}"
    return f"{day} {clock}".strip()


def find_time_columns(sheet: Sheet) -> list[int]:
    """One with the whole time, or that and its zone; a date and a time of day; or year, month..."""
    columns = range(len(sheet.header))
    dated = [at for at in columns if mostly(sheet, at, is_date)]
    stamped = [at for at in columns if at in dated or mostly(sheet, at, is_stamp)]
    exact = [at for at in stamped if mostly(sheet, at, has_clock)]
    choices = (
        names.find(sheet.header, names.TIME, exact.__contains__),
        *(at for at in stamped if plain(sheet.header[at]) in names.TIME),
        *(at for at in exact if at in dated),
        *dated,
        0 if 0 in exact else None,
    )
    time = next((at for at in choices if at is not None), None)
    if time is None and len(parts := _time_in_parts(sheet)) >= 3:
        return parts
    if time is None:
        # The first cell of a column with the right name will say what is wrong with it.
        time = names.find(sheet.header, names.TIME)
    if time is None:
        time = next((at for at in stamped if len(set(sheet.column(at))) > 1), None)
    if time is None:
        found = quoted(", ".join(sheet.header))
        cause = f"none of the columns {found} holds times; name one with --time-column"
        raise sheet.error(sheet.header_line, cause)
    second = _zone_column(sheet, time) if time in exact else _clock_column(sheet, time)
    return [time] if second is None else [time, second]


def holds_time(sheet: Sheet, at: int) -> bool:
    """Whether a column gives the time once more, or some other time."""
    name = plain(sheet.header[at])
    if name in ("year", "month", "day"):
        return mostly(sheet, at, str.isdigit)
    if name.startswith(names.TIME):
        return mostly(sheet, at, lambda text: is_date(text) or is_stamp(text) or _is_clock(text))
    return mostly(sheet, at, lambda text: ":" in text and is_date(text))


def _is_clock(text: str) -> bool:
    return ":" in text and bool(CLOCK.fullmatch(text))


def _zone_column(sheet: Sheet, time: int) -> int | None:
    is_local = mostly(sheet, time, lambda text: re.search(r" [\d:.]+$", text))
    return names.find(
        sheet.header, names.ZONE, lambda at: is_local and mostly(sheet, at, str.isalpha)
    )


def _clock_column(sheet: Sheet, date: int) -> int | None:
    clocks = [at for at in range(len(sheet.header)) if mostly(sheet, at, _is_clock)]
    spellings = [name for name in (*names.TIME, "hh") if name != "day"]
    named = names.find(sheet.header, spellings, lambda at: at != date and bool(sheet.column(at)))
    return clocks[0] if clocks and named not in clocks else named


def _time_in_parts(sheet: Sheet) -> list[int]:
    parts: list[int] = []
    for spellings in names.TIME_PARTS:
        if (at := names.find(sheet.header, spellings, lambda at: at not in parts)) is None:
            break
        parts.append(at)
    return parts
