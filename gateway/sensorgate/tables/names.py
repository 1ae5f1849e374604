"""What people call the columns of a table. All names are in the form that `sheet.plain` gives, likeliest first."""

import re
from collections.abc import Callable, Iterable

from sensorgate.tables.sheet import plain

_THINGS = (
    "node device station mote entity site sensor logger meter probe location room gerät capteur"
)
NODE = (
    *(
        thing + suffix
        for thing in _THINGS.split()
        for suffix in ("", "id", "name", "code", "no", "number")
    ),
    *[
        "deveui",
        "mac",
        "macaddress",
        "serial",
        "serialnumber",
        "host",
        "topic",
        "standort",
        "raum",
        "name",
        "id",
    ],
)
TIME = (
    *[
        "time",
        "timestamp",
        "datetime",
        "dateandtime",
        "ts",
        "date",
        "zeitstempel",
        "zeit",
        "datumzeit",
        "datum",
    ],
    *[
        "datumuhrzeit",
        "uhrzeit",
        "horodatage",
        "dateheure",
        "heure",
        "fechahora",
        "fecha",
        "hora",
        "tijd",
        "utc",
    ],
    *[
        "timeutc",
        "timestamputc",
        "datetimeutc",
        "localtime",
        "unixtime",
        "lastchanged",
        "lastupdated",
        "createdat",
    ],
    *["recordedat", "measuredat", "observedat", "receivedat", "timeofday", "epoch", "day", "hour"],
)
FIELD = (
    *[
        "field",
        "variable",
        "parameter",
        "metric",
        "quantity",
        "property",
        "measurement",
        "measure",
        "sensortype",
    ],
    *["channel", "key", "attribute", "type", "sensor", "name", "tag", "messgrösse"],
)
VALUE = ("value", "reading", "val", "wert", "messwert", "valeur", "valor")
QUANTITY = re.compile(
    "temp|hum|feucht|press|druck|volt|current|power|energy|batt|light|lux|illum|co2|voc|pm ?[12]|wind(?!ow)|rain|rssi|"
    r"moist|level|flow|speed|oxygen|conduct|turbid|\bph\b|\brh\b",
    re.IGNORECASE,
)


def find(
    header: list[str], names: Iterable[str], fits: Callable[[int], bool] = lambda column: True
) -> int | None:
    """The column that has the earliest of the names, among those that fit."""
    written = list(map(plain, header))
    return next(
        (at for name in names for at, each in enumerate(written) if each == name and fits(at)), None
    )


def node_namer(sample: list[str]) -> Callable[[str], str]:
    """Node ids are text, but a column of nothing but `7.0` and `12.0` was whole numbers before it was exported."""
    if sample and all(re.fullmatch(r"\d+[.,]0", name) for name in sample):
        return lambda name: re.sub(r"[.,]0$", "", name.strip())
    return _node_name


def _node_name(cell: str) -> str:
    """Web pages leave no-break spaces in names, and fixed-width exports pad them with NUL."""
    return cell.replace("\xa0", " ").rstrip("\0").strip()
