"""The answer to "what is this series?"."""

from math import inf

import msgspec

from sensorgate.quantities.quantity import ANY, Motion


class Identity(msgspec.Struct, frozen=True, gc=False):
    """What a series is taken for. The default is an anonymous number."""

    quantity: str | None = None
    unit: str | None = None
    unit_guessed: bool = False
    """Only the size of the readings suggests the unit."""
    kind: str = "gauge"
    """gauge, counter, amount (so much in each interval), angle, state or event."""
    resets: str = "never"
    """For a counter: never, daily or any."""
    kind_guessed: bool = False
    """Nobody stated the kind, so later readings may change it."""
    low: float = -inf
    high: float = inf
    """A reading beyond these is impossible."""
    plausible: tuple[float, float] = ANY
    """What a sensor with such readings can reach: a room's thermometer does not leap to -100."""
    motion: Motion | None = None
    """smooth, restless or bursting; None if unknown."""
    local: bool = False
    """Its level depends on the spot or on a datum, so that sound sensors may be far apart."""
    immersed: bool = False
    """The probe reads about zero when it is out of the water or the soil."""
    setpoint: bool = False
    """Someone chooses the value. Its kind is `state`."""
    measurement: bool = True
    """False for identifiers, coordinates and times. Their kind is `state`."""
    diagnostic: bool = False
    device_class: str | None = None
    """Home Assistant's, given only where it allows this unit and kind."""
    why: str = "nothing says what it measures"

    @property
    def can_spike(self) -> bool:
        """Whether one reading far from those around it may be real."""
        return self.motion in ("restless", "bursting") or self.kind in ("amount", "state", "event")

    @property
    def state_class(self) -> str | None:
        """Home Assistant's, for a number."""
        classes = {
            "gauge": "measurement",
            "amount": "measurement",
            "counter": "total_increasing",
            "angle": "measurement_angle",
        }
        return classes.get(self.kind)
