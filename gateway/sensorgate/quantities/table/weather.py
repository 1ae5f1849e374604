"""Weather, and the climate of rooms. An analogue sensor at rest reads a little below zero."""

from math import inf

from sensorgate.quantities.quantity import Quantity, Usual

# No air on Earth is below -90 °C. There is no upper limit, because it may be a fire.
_THERMOMETERS = (
    Usual("°C", -30, 40, plausible=(-90, inf)),
    Usual("°C", -45, 150, plausible=(-90, inf), sure=False),
    Usual("°F", -20, 250, plausible=(-130, inf), sure=False),
    Usual("K", 255, 315, plausible=(180, inf)),
)
# From the highest summit to the deepest mine.
_BAROMETERS = (
    Usual("hPa", 800, 1090, plausible=(300, 1300)),
    Usual("Pa", 80_000, 109_000, plausible=(30_000, 130_000)),
)

QUANTITIES = (
    Quantity(
        "temperature",
        words=(
            "temperature, temp, tmp, ds18b20, ds18x20, temperatur, température, temperatura, "
            "temperatuur, tc, tf, air t, wind chill, heat index, feels like, wet bulb"
        ),
        units="°C °F K",
        own_units="°C °F",
        customary={"tc": "°C", "tf": "°F"},
        possible=(-273.15, inf),
        usual=_THERMOMETERS,
        motion="smooth",
        device_class="temperature",
    ),
    Quantity(
        "dew_point",
        words="dew point, dewpt, dew point temperature, taupunkt, frost point",
        units="°C °F K",
        possible=(-273.15, inf),
        usual=_THERMOMETERS,
        motion="smooth",
        device_class="temperature",
    ),
    # Sensors read a few percent over 100 in fog.
    Quantity(
        "humidity",
        words=(
            "humidity, hum, humi, humid, rh, relative humidity, rel hum, feuchte, luftfeuchte, "
            "luftfeuchtigkeit, feuchtigkeit, humidité, humedad"
        ),
        units="%",
        possible=(-1, 110),
        usual=(Usual("%", 2, 105),),
        motion="smooth",
        device_class="humidity",
    ),
    Quantity(
        "absolute_humidity",
        words="absolute humidity, abs humidity, abs hum, humidity absolute",
        units="g/m³ mg/m³",
        possible=(0, inf),
        motion="smooth",
    ),
    Quantity(
        "atmospheric_pressure",
        words=(
            "atmospheric pressure, barometric pressure, air pressure, sea pressure, sea level "
            "pressure, station pressure, barometer, baro, barom, baromrel, baromabs, luftdruck, "
            "qnh, mslp"
        ),
        units="hPa Pa kPa mbar cbar bar psi inHg mmHg",
        possible=(0, inf),
        usual=_BAROMETERS,
        motion="smooth",
        device_class="atmospheric_pressure",
    ),
    # In a pipe it can be negative, and leaps when a pump starts.
    Quantity(
        "pressure",
        words="pressure, press, pres, druck, pression, presión",
        units="hPa Pa kPa mbar cbar bar psi inHg mmHg",
        own_units="hPa Pa kPa mbar bar psi inHg mmHg",
        usual=_BAROMETERS,
        device_class="pressure",
    ),
    Quantity(
        "vapour_pressure",
        words=(
            "vapour pressure, vapor pressure, vapour pressure deficit, vapor pressure deficit, vpd"
        ),
        units="hPa Pa kPa mbar cbar bar psi inHg mmHg",
        motion="smooth",
        device_class="pressure",
    ),
    Quantity(
        "wind_direction",
        words=(
            "wind direction, wind dir, wind bearing, wind angle, wind deg, gust direction, gust "
            "dir, wdir, wd, windrichtung, wind vane"
        ),
        units="° rad",
        kind="angle",
        motion="restless",
        device_class="wind_direction",
        class_units="°",
    ),
    Quantity(
        "direction",
        words="azimuth, bearing, heading, compass, yaw",
        loose_words="direction, dir, course",
        units="° rad",
        kind="angle",
        motion="restless",
    ),
    Quantity(
        "wind_speed",
        words=(
            "wind speed, wind gust, gust, gusts, wind avg, wind max, wspd, windgeschwindigkeit, "
            "anemometer"
        ),
        loose_words="wind",
        units="m/s km/h mph kn ft/s",
        possible=(-2, 150),
        motion="restless",
        device_class="wind_speed",
    ),
    Quantity(
        "precipitation_intensity",
        words=(
            "rain rate, rain intensity, rainfall rate, precipitation rate, precipitation "
            "intensity, precip rate"
        ),
        units="mm/h in/h",
        own_units="mm/h in/h",
        possible=(-10, inf),
        motion="bursting",
        device_class="precipitation_intensity",
    ),
    Quantity(
        "precipitation",
        words=(
            "rain, rainfall, precipitation, precip, prcp, regen, niederschlag, pluie, lluvia, "
            "snowfall"
        ),
        units="mm cm in",
        possible=(-1, inf),
        kind="amount",
        motion="bursting",
        device_class="precipitation",
    ),
    # A pyranometer reads a little below zero at night, and the edge of a cloud adds to the sun.
    Quantity(
        "irradiance",
        words=(
            "irradiance, radiation, solar rad, insolation, pyranometer, ghi, dni, dhi, poa, "
            "global horizontal, diffuse horizontal, direct normal, plane of array, "
            "globalstrahlung"
        ),
        units="W/m²",
        own_units="W/m²",
        possible=(-400, 2500),
        motion="restless",
        device_class="irradiance",
    ),
    Quantity(
        "photon_flux",
        words="ppfd",
        loose_words="par",
        units="µmol/m²/s",
        own_units="µmol/m²/s",
        motion="restless",
    ),
    Quantity(
        "ultraviolet",
        words="uv, uvi, uv index, uva, uvb, ultraviolet",
        motion="bursting",
    ),
    Quantity(
        "illuminance",
        words=(
            "illuminance, illumination, luminosity, luminance, light level, light intensity, "
            "helligkeit"
        ),
        loose_words="light",
        units="lx klx",
        own_units="lx klx",
        possible=(-100, inf),
        motion="bursting",
        device_class="illuminance",
        class_units="lx",
    ),
    Quantity(
        "visibility",
        words="visibility",
        units="m km mi ft",
        possible=(0, inf),
        motion="restless",
        device_class="distance",
    ),
    Quantity(
        "snow_depth",
        words="snow depth, snow height",
        units="cm mm m in ft",
        local=True,
        device_class="distance",
    ),
)
