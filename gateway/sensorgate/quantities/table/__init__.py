"""The bundled quantities. Where two have the same word, the earlier is tried first."""

from sensorgate.quantities.table import air, devices, energy, water, weather

BUNDLED = (
    *weather.QUANTITIES,
    *energy.QUANTITIES,
    *water.QUANTITIES,
    *air.QUANTITIES,
    *devices.QUANTITIES,
)
