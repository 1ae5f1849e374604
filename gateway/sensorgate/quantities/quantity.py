"""What is known of one kind of measurement, and a table of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Literal, NamedTuple

Motion = Literal["smooth", "restless", "bursting"]
ANY = (-inf, inf)


class Usual(NamedTuple):
    """Readings by which an everyday sensor is recognised when it states no unit."""

    unit: str
    low: float
    high: float
    plausible: tuple[float, float] = ANY
    """What such a sensor can reach, where that is less than physics allows."""
    sure: bool = True
    """False if another unit gives such readings too, so that no unit is named."""


@dataclass(frozen=True)
class Quantity:
    """One kind of measurement.

    >>> radon = Quantity("radon", words="radon, rn222", units="Bq/m³", possible=(0, 1e6))
    """

    name: str
    words: str = ""
    """Words or phrases that name it in a field's name, in lower case, with commas between."""
    loose_words: str = ""
    """Words with other meanings too, such as `current`. They count only at the end of a name."""
    units: str = ""
    """Its units, with spaces between. `possible` is in the first."""
    own_units: str = ""
    """Those of its units that give it away, whatever the field is called."""
    customary: Mapping[str, str] = field(default_factory=dict)
    """The unit that one of its phrases implies."""
    possible: tuple[float, float] = ANY
    """What a working sensor can report, with room for its error."""
    usual: tuple[Usual, ...] = ()
    kind: str = "gauge"
    """gauge, angle, state, event, counter, or amount: a total if it only rises."""
    resets: str | None = None
    motion: Motion | None = None
    """smooth cannot spike; restless can, as wind does; bursting also rests, as a load does."""
    local: bool = False
    """Its level depends on the spot or on a datum, so that sound sensors may be far apart."""
    immersed: bool = False
    """Its probe reads about zero when it is out of the water or the soil."""
    device_class: str | None = None
    """Home Assistant's. For a quantity that is true or false, that of a binary sensor."""
    class_units: str | None = None
    """The units that Home Assistant allows for that class, if not all of `units`."""
    form: Literal["number", "flag", "text", "any"] = "number"
    diagnostic: bool = False
    """It tells of the device, and not of its surroundings."""
    measurement: bool = True
    """False for identifiers, coordinates and times."""


class Phrase(NamedTuple):
    quantity: Quantity
    loose: bool


class Table:
    """Quantities by name, phrase and unit. Where two claim the same, the earlier keeps it."""

    def __init__(self, quantities: Iterable[Quantity]) -> None:
        self.by_name: dict[str, Quantity] = {}
        self.by_phrase: dict[str, list[Phrase]] = {}
        self.by_unit: dict[str, Quantity] = {}
        for quantity in quantities:
            if quantity.name not in self.by_name:
                self._add(quantity)

    def _add(self, quantity: Quantity) -> None:
        self.by_name[quantity.name] = quantity
        for phrases, loose in ((quantity.words, False), (quantity.loose_words, True)):
            for phrase in filter(None, map(str.strip, phrases.split(","))):
                # Without its spaces, so that `wind speed` also finds `windspeed`.
                key = phrase.replace(" ", "")
                self.by_phrase.setdefault(key, []).append(Phrase(quantity, loose))
        for unit in quantity.own_units.split():
            self.by_unit.setdefault(unit, quantity)

    def named(self, name: str) -> Quantity | None:
        """The quantity with this name, or with this as its Home Assistant class or its phrase."""
        if name in self.by_name:
            return self.by_name[name]
        for quantity in self.by_name.values():
            if quantity.device_class == name:
                return quantity
        phrases = self.by_phrase.get(name.lower().replace("_", "").replace(" ", ""))
        return phrases[0].quantity if phrases else None
