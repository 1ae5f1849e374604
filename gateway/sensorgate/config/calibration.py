"""How a field's readings are corrected."""

import math
from itertools import pairwise

import msgspec

from sensorgate.config.formulas import Input, read_formula
from sensorgate.config.section import Invalid, Section
from sensorgate.contracts.times import parse_time

READING = Input(None, "x")
"""What a calibration's formula calls the reading."""


class Calibration(Section, frozen=True, omit_defaults=True):
    """One of: `gain` and `offset`, `points`, or `formula`. With none, readings are left alone."""

    since: str | None = msgspec.field(default=None, name="from")
    """With its time zone, which the loader adds."""
    gain: float = 1.0
    offset: float = 0.0
    points: tuple[tuple[float, float], ...] = ()
    """Pairs of a reading and the true value."""
    formula: str | None = None
    note: str = ""
    """For the record, such as a certificate's number."""

    def __post_init__(self) -> None:
        if self.since is not None and parse_time(self.since) is None:
            raise Invalid("from", f"'{self.since}' is not a time like 2026-05-01T09:00:00Z")
        if self.gain == 0:
            raise Invalid("gain", "must not be 0")
        linear = self.gain != 1 or self.offset != 0
        if linear + bool(self.points) + (self.formula is not None) > 1:
            raise ValueError("give only one of: gain and offset, points, formula")
        readings = {reading for reading, _ in self.points}
        if self.points and not 2 <= len(readings) == len(self.points):
            raise Invalid("points", "give two or more [reading, true value], no reading twice")
        if self.formula is not None:
            _check_formula(self.formula)

    @property
    def start(self) -> float:
        """Epoch seconds; -inf if it has no date."""
        start = parse_time(self.since)
        return -math.inf if start is None else start


def _check_formula(formula: str) -> None:
    try:
        inputs = read_formula(formula).inputs
    except ValueError as error:
        raise Invalid("formula", str(error)) from None
    if inputs != (READING,):
        raise Invalid("formula", "call the reading x; for other fields, use `derived`")


def check_order(entries: tuple[Calibration, ...]) -> None:
    if any(later.start <= earlier.start for earlier, later in pairwise(entries)):
        raise Invalid(
            "calibration",
            "each entry replaces the one before, so it needs a later 'from'; "
            "a gain and its offset go in one entry",
        )
