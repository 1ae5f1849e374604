"""What people call a table's columns. Names are as `sheet.plain` gives them, likeliest first."""

import unicodedata
from collections.abc import Callable, Iterable

from sensorgate.tables.sheet import plain


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_THINGS = words(
    """node device station stations stn mote entity site sensor logger meter probe location room
    gerät capteur"""
)
_SUFFIXES = ("", "id", "name", "code", "no", "number")
NODE = (
    *(thing + suffix for thing in _THINGS for suffix in _SUFFIXES),
    *words("deveui mac macaddress serial serialnumber host topic standort raum name id"),
)
TAG = (*NODE, *words("depth tiefe profondeur height channel port phase position place zone tag"))
"""Columns that may hold numbers and still say which series a row belongs to."""
TIME = words(
    """time timestamp datetime dateandtime ts date zeitstempel zeit datumzeit datum datumuhrzeit
    uhrzeit horodatage dateheure heure fechahora fecha hora tijd utc timeutc timestamputc
    datetimeutc localtime unixtime lastchanged lastupdated createdat recordedat measuredat
    observedat receivedat timeofday epoch day hour"""
)
ZONE = words("tzcd tz timezone")
TIME_PARTS = (
    words("year yyyy yy yr"),
    words("month mo mm"),
    words("day dd dy"),
    words("hour hh hr"),
    words("minute mn mm"),
    words("second ss"),
)
FIELD = words(
    """field variable parameter metric quantity property measurement measure sensortype channel key
    attribute type sensor name tag messgrösse"""
)
VALUE = words("value reading val wert messwert valeur valor")
UNIT = words("unit units uom unitofmeasurement einheit unité")
SWITCH = words("on off open closed true false yes no")
"""A switch on a timer takes turns as steadily as two sensors do."""
FLAG = words("flag flags quality qc qualifier qualifiers status comment note")
"""How the names of remarks on a reading end."""
ROW_NUMBER = ("", *words("unnamed0 index row rowid no nr id record entryid"))


def find(
    header: list[str], names: Iterable[str], fits: Callable[[int], bool] = lambda column: True
) -> int | None:
    """The column that has the earliest of the names, among those that fit."""
    written = list(map(plain, header))
    found = (at for name in names for at, each in enumerate(written) if each == name)
    return next(filter(fits, found), None)


def tidy_name(cell: str) -> str:
    """Web pages leave no-break spaces, fixed-width exports pad with NUL, and macOS splits ü."""
    return unicodedata.normalize("NFC", cell.replace("\xa0", " ").rstrip("\0").strip())
