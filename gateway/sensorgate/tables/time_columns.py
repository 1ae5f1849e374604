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
        day, clock = times
        minutes = ":00" if mostly(sheet, clock, str.isdigit) else ""
        return lambda cells: f"{cells[day].strip()} {cells[clock].strip()}{minutes}".strip()
    return lambda cells: "{}-{}-{} {}:{}:{}".format(*(cells[at].strip() for at in times), 0, 0, 0)


def find_time_columns(sheet: Sheet) -> list[int]:
    """One with the whole time; or a date and a time of day; or a year, a month, and so on."""
    columns = range(len(sheet.header))
    dated = [at for at in columns if mostly(sheet, at, is_date)]
    stamped = [at for at in columns if at in dated or mostly(sheet, at, is_stamp)]
    exact = [at for at in stamped if mostly(sheet, at, has_clock)]
    choices = (
        names.find(sheet.header, names.TIME, exact.__contains__),
        names.find(sheet.header, names.TIME, stamped.__contains__),
        *(at for at in exact if at in dated),
        *dated,
        0 if 0 in exact else None,  # bare numbers under an unknown name count only if first
    )
    time = next((at for at in choices if at is not None), None)
    if time is None:
        return _time_in_parts(sheet)
    clock = None if time in exact else _clock_column(sheet, time)
    return [time] if clock is None else [time, clock]


def _clock_column(sheet: Sheet, date: int) -> int | None:
    def is_clock(text: str) -> bool:
        return ":" in text and bool(CLOCK.fullmatch(text))

    clocks = [at for at in range(len(sheet.header)) if mostly(sheet, at, is_clock)]
    named = names.find(sheet.header, names.TIME, lambda at: at != date and bool(sheet.column(at)))
    if clocks:
        return named if named in clocks else clocks[0]
    return None if named is None or plain(sheet.header[named]) == "day" else named


def _time_in_parts(sheet: Sheet) -> list[int]:
    parts: list[int] = []
    for spellings in names.TIME_PARTS:
        if (at := names.find(sheet.header, spellings, lambda at: at not in parts)) is None:
            break
        parts.append(at)
    if len(parts) >= 3:
        return parts
    if (at := names.find(sheet.header, names.TIME)) is not None:
        return [at]  # reading its first cell will say what is wrong
    found = quoted(", ".join(sheet.header))
    cause = f"none of the columns {found} holds times; name one with --time-column"
    raise sheet.error(sheet.header_line, cause)
