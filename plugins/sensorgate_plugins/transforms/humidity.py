"""What follows from the air's temperature and relative humidity.

Both use the Magnus formula for the vapour pressure over water, with the constants that Alduchov and
Eskridge (1996) fitted for -40 to 50 °C.
"""

import math
from collections.abc import Sequence

from sensorgate.api import Declared, Identity, Step, Transform

_AT_FREEZING = 0.61094  # kPa
_SLOPE = 17.625
_OFFSET = 243.04  # °C
_SATURATED = 100.0  # %; sensors read a little more in fog
_AIR = {"temperature": "°C", "humidity": "%"}


def _exponent(temperature: float) -> float:
    return _SLOPE * temperature / (_OFFSET + temperature)


def _share(humidity: float) -> float:
    if humidity < 0:
        raise ValueError("a humidity cannot be negative")
    return min(humidity, _SATURATED) / _SATURATED


class DewPoint(Transform):
    """The dew point in °C, from a temperature and a relative humidity.

    >>> round(DewPoint().apply(Step([20, 50])), 1)
    9.3
    """

    inputs = _AIR

    def apply(self, step: Step) -> float:
        temperature, humidity = step.values
        exponent = math.log(_share(humidity)) + _exponent(temperature)
        return _OFFSET * exponent / (_SLOPE - exponent)

    def describe(self, identities: Sequence[Identity]) -> Declared:
        return Declared(quantity="dew_point", unit="°C")


class VapourPressureDeficit(Transform):
    """The air's vapour-pressure deficit in kPa, from a temperature and a relative humidity.

    >>> round(VapourPressureDeficit().apply(Step([25, 60])), 2)
    1.26
    """

    inputs = _AIR

    def apply(self, step: Step) -> float:
        temperature, humidity = step.values
        return _AT_FREEZING * math.exp(_exponent(temperature)) * (1 - _share(humidity))

    def describe(self, identities: Sequence[Identity]) -> Declared:
        return Declared(quantity="vapour_pressure", unit="kPa")
