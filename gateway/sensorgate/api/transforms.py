"""Transforms: functions that formulas can call, such as `dew_point(temperature, humidity)`."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from sensorgate.api.decoding import Declared
from sensorgate.api.plugins import Plugin
from sensorgate.quantities import Identity


class Step(NamedTuple):
    """A transform's arguments, for one node in one slot."""

    values: Sequence[float]
    """In the order of the transform's `inputs`."""
    identities: Sequence[Identity] = ()
    """What each argument is. One that is more than a field's name is an anonymous number."""
    time: float = 0.0
    """The slot's, in epoch seconds."""
    before: Sequence[float] = ()
    """With `looks_back`: the values in the slot before."""
    seconds: float = 0.0
    """With `looks_back`: the time from `before` to `values`."""
    last: float | None = None
    """With `accumulates`: the latest earlier result, if there is one."""
    last_time: float = 0.0


class Transform(Plugin):
    """Works out a value from others. A formula calls it by its name, with `_` for `-`.

    Its options are the call's keywords, as in `rate(energy, per="1h")`. The host gives the result
    its inputs' status and interval, and works it out again when they are revised. So `apply` is
    called for any node and slot, in any order, and must remember nothing.
    """

    kind = "transform"
    inputs: ClassVar[Mapping[str, str | None]] = {"value": None}
    """The arguments' names, each with the unit that it is wanted in, or None for any.

    A field that is known to be in another unit is converted.
    """
    follows_units: ClassVar[bool] = False
    """The unit of its result depends on those of its arguments, as with a rate."""
    looks_back: ClassVar[bool] = False
    """It needs the values of the slot before."""
    accumulates: ClassVar[bool] = False
    """It builds on its own last result. Such a call must be the whole formula."""

    @abstractmethod
    def apply(self, step: Step) -> float | None:
        """The result. None, an ArithmeticError or a ValueError make the value `missing`."""

    def describe(self, identities: Sequence[Identity]) -> Declared:
        """What the result is. Where the field has another `unit`, the host converts to that."""
        return Declared()
