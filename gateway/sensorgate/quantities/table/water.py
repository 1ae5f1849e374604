"""Water and soil."""

from math import inf

from sensorgate.quantities.quantity import Quantity, Usual

QUANTITIES = (
    Quantity(
        "water",
        words=(
            "water meter, water consumption, water usage, water used, water volume, water consumed"
        ),
        loose_words="water",
        units="L m³ gal ft³ CCF MCF",
        kind="amount",
        motion="bursting",
        device_class="water",
    ),
    Quantity(
        "volume",
        words="volume",
        units="L m³ gal ft³ mL",
        own_units="L m³ gal ft³",
        kind="amount",
        device_class="volume",
    ),
    Quantity(
        "flow",
        words="flow rate, discharge rate, streamflow, durchfluss, airflow",
        loose_words="flow, discharge",
        units="L/min L/s L/h m³/h m³/s ft³/s gal/min",
        own_units="L/min L/s L/h m³/h m³/s ft³/s gal/min",
        motion="bursting",
        device_class="volume_flow_rate",
        class_units="L/min m³/h gal/min",
    ),
    Quantity(
        "water_level",
        words=(
            "water level, water depth, tank level, river level, gauge height, gage height, pegel, "
            "füllstand"
        ),
        loose_words="stage, depth",
        units="m cm mm in ft %",
        motion="smooth",
        local=True,
        device_class="distance",
        class_units="m cm mm in ft",
    ),
    Quantity(
        "conductivity",
        words="conductivity, conductance, spcond, cond, leitfähigkeit",
        loose_words="ec",
        units="µS/cm mS/cm dS/m S/m",
        own_units="µS/cm mS/cm dS/m",
        possible=(0, inf),
        motion="smooth",
        immersed=True,
        device_class="conductivity",
        class_units="µS/cm mS/cm",
    ),
    Quantity(
        "salinity",
        words="salinity",
        units="PSU",
        own_units="PSU",
        possible=(0, inf),
        motion="smooth",
        immersed=True,
    ),
    Quantity(
        "dissolved_solids",
        words="tds, dissolved solids, total dissolved solids",
        units="ppm mg/L",
        possible=(0, inf),
        motion="smooth",
        immersed=True,
    ),
    Quantity(
        "ph",
        loose_words="ph",
        words="ph value, ph level",
        possible=(-1, 15),
        motion="smooth",
        device_class="ph",
    ),
    Quantity(
        "redox",
        words="orp, redox",
        units="mV V",
        possible=(-2500, 2500),
        motion="smooth",
        device_class="voltage",
    ),
    Quantity(
        "dissolved_oxygen",
        words="dissolved oxygen, odo, oxygen saturation",
        loose_words="do",
        units="mg/L % ppm",
        motion="smooth",
    ),
    Quantity(
        "turbidity",
        words="turbidity, turb, trübung",
        units="NTU FNU",
        own_units="NTU FNU",
        motion="bursting",
    ),
    Quantity(
        "nitrate",
        words="nitrate, no3",
        units="mg/L µg/L ppm",
        motion="smooth",
    ),
    Quantity(
        "chlorophyll",
        words="chlorophyll, chl",
        units="µg/L mg/L",
        motion="restless",
    ),
    Quantity(
        "moisture",
        words="moisture, moist, soil humidity, soil water, water content, vwc, bodenfeuchte",
        units="% m³/m³",
        possible=(-5, 110),
        usual=(Usual("%", 2, 100),),
        motion="smooth",
        local=True,
        immersed=True,
        device_class="moisture",
        class_units="%",
    ),
    Quantity(
        "soil_tension",
        words="soil tension, water potential, matric potential, tensiometer",
        units="kPa cbar hPa",
        motion="smooth",
        local=True,
        device_class="pressure",
    ),
    Quantity(
        "leaf_wetness",
        words="leaf wetness, leaf moisture",
        units="%",
        motion="bursting",
    ),
)
