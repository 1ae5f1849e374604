"""The positions file: `node,x,y`, or `node,lat,lon`."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.files import quoted
from sensorgate.tables import names
from sensorgate.tables.numbers import Numbers, marks_of, tidy
from sensorgate.tables.sheet import Sheet, is_summary
from sensorgate.tables.sources import Cells, Source

EARTH_RADIUS = 6_371_009.0
_X = ("x", "posx", "xpos", "xm", "easting")
_Y = ("y", "posy", "ypos", "ym", "northing")
_LATITUDE = ("lat", "latitude", "breite", "breitengrad", "latitud")
_LONGITUDE = ("lon", "lng", "long", "longitude", "länge", "längengrad", "longitud")
_COMPASS = re.compile(r"(.*?)\s*°?\s*([NSEW]?)", re.DOTALL)

Place = tuple[float, float]


def read_positions(path: Path) -> dict[str, Place]:
    """x and y for each node. Degrees become metres east and north of the nodes' centre."""
    try:
        sheet = Sheet(Source(path), _is_data, _is_header)
    except OSError as error:
        raise UserError(f"cannot read the positions file {path}: {error.strerror}") from None
    node, axes, on_globe = _columns(sheet)
    places: dict[str, Place] = {}
    for line, name, place in _places(sheet, node, axes, on_globe):
        if on_globe and not (abs(place[0]) <= 90 and -180 <= place[1] <= 360):
            raise sheet.error(
                line,
                f"{place[0]:g}, {place[1]:g} is not a latitude and longitude; are they swapped?",
            )
        if places.setdefault(name, place) != place:
            raise sheet.error(line, f"the node {quoted(name)} already has another position")
    if not places:
        raise UserError(f"{path} gives no positions")
    return _project(places) if on_globe else places


def _is_data(cells: Cells) -> bool:
    return sum(bool(marks_of(_unsigned(cell)[0])) for cell in cells) >= 2


def _is_header(written: set[str]) -> bool:
    return any(
        written & set(first) and written & set(second)
        for first, second in ((_X, _Y), (_LATITUDE, _LONGITUDE))
    )


def _unsigned(cell: str) -> tuple[str, int]:
    """`12.5° S` is ("12.5", -1)."""
    match = _COMPASS.fullmatch(tidy(cell)[:100])
    assert match
    return match[1], -1 if match[2] in ("S", "W") else 1


def _columns(sheet: Sheet) -> tuple[int, list[int], bool]:
    for pair in ((_X, _Y), (_LATITUDE, _LONGITUDE)):
        axes = [at for axis in pair if (at := names.find(sheet.header, axis)) is not None]
        others = [at for at in range(len(sheet.header)) if at not in axes and sheet.column(at)]
        node = names.find(sheet.header, names.NODE)
        if len(axes) == 2 and (node is not None or len(others) == 1):
            return others[0] if node is None else node, axes, pair[0] is _LATITUDE
    found = quoted(",".join(sheet.header))
    raise sheet.error(
        sheet.header_line,
        f"the columns must be node,x,y or node,lat,lon, and here they are {found}",
    )


def _places(
    sheet: Sheet, node: int, axes: list[int], on_globe: bool
) -> Iterator[tuple[int, str, Place]]:
    numbers = Numbers(sheet, axes, hint="write it with one more or one fewer decimal place")
    for line, cells in sheet.rows():
        is_placed = any(cells[at].strip() for at in axes)
        if not is_placed or sheet.is_remark(line, cells) or is_summary(cells):
            continue
        place = []
        for at in axes:
            text, sign = _unsigned(cells[at])
            try:  # no angle is in the thousands
                number = numbers.read(text, at, fraction=on_globe)
            except ValueError as error:
                raise sheet.error(line, str(error)) from None
            if number is None or not math.isfinite(number):
                raise sheet.error(
                    line, f"{quoted(sheet.header[at])} must be a number, not {quoted(cells[at])}"
                )
            place.append(float(sign * number))
        if not (name := names.tidy_name(cells[node])):
            raise sheet.error(line, "the node has no name")
        yield line, name, (place[0], place[1])


def _project(places: dict[str, Place]) -> dict[str, Place]:
    """The azimuthal equidistant projection, which has no seam at the date line or the poles."""
    angles = {name: (math.radians(lat), math.radians(lon)) for name, (lat, lon) in places.items()}
    vectors = [
        (math.cos(a) * math.cos(b), math.cos(a) * math.sin(b), math.sin(a))
        for a, b in angles.values()
    ]
    x, y, z = map(math.fsum, zip(*vectors, strict=True))
    lat0 = math.atan2(z, math.hypot(x, y))
    lon0 = math.atan2(y, x)
    projected = {}
    for name, (lat, lon) in angles.items():
        along = math.cos(lat) * math.cos(lon - lon0)
        east = math.cos(lat) * math.sin(lon - lon0)
        north = math.cos(lat0) * math.sin(lat) - math.sin(lat0) * along
        sine = math.hypot(east, north)
        arc = math.atan2(sine, math.sin(lat0) * math.sin(lat) + math.cos(lat0) * along)
        scale = EARTH_RADIUS * (arc / sine if sine else 1)
        projected[name] = round(scale * east, 3), round(scale * north, 3)
    return projected
