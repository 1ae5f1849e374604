"""Turns confirmed totals into states from which Home Assistant counts rightly.

Home Assistant adds up the differences between states. It takes a fall of over a tenth for a
restart from zero, and counts the whole new state. That is wrong when a used meter is swapped in,
so then the state carries on from where it was, at an offset from the reading.
"""

from msgspec import Struct

_CLOSE = 1.1  # a total up to this many times another is at the same level
_ALIKE = 3  # a rise up to this many times the one before is no leap
_NOISE = 0.001  # a fall by less than this share is passed on, and cancels with the next rise
_NEAR_ZERO = 0.01  # of the level before a fall
_DECIMALS = 9


class Fall(Struct):
    before: float
    after: float
    """0 for a restart."""


class Total(Struct, omit_defaults=True):
    """It is stored by its fields' names."""

    last: float | None = None
    time: float | None = None
    """That of the slot which gave `last`."""
    started: bool = False
    rise: float = 0.0
    """The latest, until it has started."""
    offset: float = 0.0
    lowest: float | None = None
    """Of the unconfirmed readings since `last`."""
    fall: Fall | None = None

    @property
    def state(self) -> float | None:
        """What to show, if anything yet."""
        if self.last is None or not self.started:
            return None
        return round(self.last + self.offset, _DECIMALS) if self.offset else self.last

    def doubt(self, reading: float) -> None:
        self.lowest = reading if self.lowest is None else min(self.lowest, reading)

    def confirm(self, total: float, resets: bool) -> None:
        """`resets` says that restarting is this counter's habit."""
        last = self.last
        lowest = total if self.lowest is None else min(self.lowest, total)
        self.last = total
        self.lowest = None
        if last is None or not (self.started or self._starts(last, total)):
            return
        if total < last * (1 - _NOISE):
            restarted = resets or (lowest <= _NEAR_ZERO * last and total < last / 2)
            self.offset = 0.0 if restarted else self.offset + last - total
            self.fall = None if resets else Fall(last, 0.0 if restarted else total)
        elif self.fall and total >= self.fall.before:
            self._reach_old_level(self.fall, last, total)

    def _starts(self, last: float, total: float) -> bool:
        """A first reading has nothing to be judged by, and all later ones are counted from it."""
        rise = total - last
        self.started = rise >= 0 and (total <= _CLOSE * last or rise <= _ALIKE * self.rise)
        self.rise = 0.0 if self.started else rise
        return self.started

    def _reach_old_level(self, fall: Fall, last: float, total: float) -> None:
        """If it leaps back there, the fall was a fault, and the leap is not consumption."""
        self.fall = None
        if total - last > (fall.before - fall.after) / 2 and total <= _CLOSE * fall.before:
            uncounted = max(0.0, (total - fall.before) - (last - fall.after))
            self.offset = round(self.offset + last + uncounted - total, _DECIMALS)
