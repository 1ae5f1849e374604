"""Electricity, heat and fuel."""

from math import inf

from sensorgate.quantities.quantity import Quantity, Usual

QUANTITIES = (
    Quantity(
        "power",
        words=(
            "power, active power, apower, act power, real power, wattage, leistung, puissance, "
            "potencia, pwr, currently delivered, currently returned"
        ),
        loose_words="load, demand",
        units="W kW MW mW",
        own_units="W kW MW",
        motion="bursting",
        device_class="power",
    ),
    Quantity(
        "apparent_power",
        words="apparent power, aprt power",
        units="VA kVA",
        own_units="VA kVA",
        motion="bursting",
        device_class="apparent_power",
        class_units="VA",
    ),
    Quantity(
        "reactive_power",
        words="reactive power",
        units="var kvar",
        own_units="var kvar",
        motion="bursting",
        device_class="reactive_power",
        class_units="var",
    ),
    Quantity(
        "power_factor",
        words="power factor, cos phi",
        loose_words="pf, factor",
        units="%",
        possible=(-101, 101),
        motion="bursting",
        device_class="power_factor",
    ),
    # Net meters run backwards, so it has no lower limit.
    Quantity(
        "energy",
        words=(
            "energy, aenergy, energie, énergie, energia, electricity delivered, electricity "
            "returned, sub metering"
        ),
        loose_words=(
            "consumption, yield, production, generation, import, export, verbrauch, electricity"
        ),
        units="kWh Wh MWh mWh Wmin J kJ MJ GJ",
        own_units="kWh Wh MWh Wmin MJ GJ",
        customary={"electricity delivered": "kWh", "electricity returned": "kWh"},
        kind="amount",
        motion="bursting",
        device_class="energy",
        class_units="kWh Wh MWh mWh J kJ MJ GJ",
    ),
    # A sag or a power cut is real, however short.
    Quantity(
        "voltage",
        words="voltage, spannung, vbat, vbatt, vcc, bat v, batt v, vrms",
        units="V mV kV",
        own_units="V mV kV",
        customary={"bat v": "V", "batt v": "V"},
        motion="restless",
        device_class="voltage",
    ),
    Quantity(
        "current",
        words="amperage, irms, stromstärke",
        loose_words="current, intensity",
        units="A mA",
        own_units="A mA",
        motion="bursting",
        device_class="current",
    ),
    Quantity(
        "frequency",
        words="frequency, freq, frequenz",
        units="Hz kHz MHz",
        own_units="Hz kHz MHz",
        possible=(0, inf),
        motion="restless",
        device_class="frequency",
    ),
    Quantity(
        "state_of_charge",
        words="soc, state of charge",
        units="%",
        possible=(0, 105),
        usual=(Usual("%", 2, 100),),
        device_class="battery",
    ),
    Quantity(
        "gas",
        words="gas meter, gas consumption, gas delivered, gas usage, gas volume",
        loose_words="gas",
        units="m³ ft³ L CCF MCF",
        customary={"gas delivered": "m³"},
        kind="amount",
        motion="bursting",
        device_class="gas",
    ),
)
