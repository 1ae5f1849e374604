"""Things in a home, what devices say of themselves, and numbers that measure nothing."""

from sensorgate.quantities.quantity import Quantity, Usual

# What is true or false: (its words, the class of Home Assistant's binary sensor)
_FLAGS = {
    "occupancy": ("occupancy, occupied", "occupancy"),
    "presence": ("presence", "presence"),
    "motion": ("motion, pir", "motion"),
    "smoke": ("smoke", "smoke"),
    "leak": ("leak, flood", "moisture"),
    "gas_leak": ("gas, gas leak", "gas"),
    "tamper": ("tamper", "tamper"),
    "battery_low": ("battery low, low battery", "battery"),
    "vibration": ("vibration", "vibration"),
}


def _flag(name: str, words: str, device_class: str) -> Quantity:
    return Quantity(
        name,
        words=words,
        kind="state",
        form="flag",
        device_class=device_class,
        diagnostic=name in ("tamper", "battery_low"),
    )


QUANTITIES = (
    Quantity(
        "battery",
        words="battery level, battery percent, battery percentage",
        loose_words="battery, batt, bat",
        units="%",
        possible=(0, 105),
        usual=(Usual("%", 60, 100),),
        device_class="battery",
        diagnostic=True,
    ),
    Quantity(
        "signal_strength",
        words="rssi, signal strength, rsrp",
        loose_words="signal",
        units="dBm dB %",
        own_units="dBm",
        usual=(Usual("dBm", -140, -10),),
        motion="restless",
        device_class="signal_strength",
        class_units="dBm dB",
        diagnostic=True,
    ),
    Quantity(
        "signal_to_noise",
        words="snr",
        units="dB",
        motion="restless",
        diagnostic=True,
    ),
    Quantity(
        "link_quality",
        words="link quality, lqi",
        motion="restless",
        diagnostic=True,
    ),
    Quantity(
        "memory",
        words="heap, free mem, memory, ram",
        motion="restless",
        diagnostic=True,
    ),
    Quantity(
        "uptime",
        words="uptime",
        units="s ms min h d",
        kind="counter",
        resets="any",
        device_class="duration",
        diagnostic=True,
    ),
    Quantity(
        "sequence",
        words="f cnt, seq, sequence number, frame counter, boot count",
        kind="counter",
        resets="any",
        diagnostic=True,
    ),
    Quantity(
        "runtime",
        words="runtime, operating hours, operating time, engine hours",
        units="h s min d",
        kind="amount",
        device_class="duration",
    ),
    Quantity(
        "count",
        words="count, pulses, tips",
        loose_words="cnt, counter",
        kind="amount",
        motion="bursting",
    ),
    Quantity(
        "distance",
        words="distance",
        units="m cm mm km in ft mi",
        motion="restless",
        device_class="distance",
    ),
    Quantity(
        "speed",
        words="velocity, rpm",
        loose_words="speed",
        units="m/s km/h mph kn ft/s rpm",
        motion="bursting",
        device_class="speed",
        class_units="m/s km/h mph kn ft/s",
    ),
    Quantity(
        "weight",
        words="weight, gewicht",
        units="kg g lb",
        own_units="kg lb",
        motion="restless",
        device_class="weight",
    ),
    Quantity(
        "acceleration",
        words="acceleration, accel, vibration",
        units="m/s² g",
        motion="bursting",
    ),
    Quantity(
        "activity",
        words="motion, pir, occupancy, presence, leak",
        motion="bursting",
    ),
    Quantity(
        "position",
        loose_words="position, brightness, valve, duty, dimmer",
        words="duty cycle",
        units="%",
        motion="bursting",
    ),
    Quantity(
        "colour",
        words="color temp, color temperature, colour temperature",
        units="K mired",
        kind="state",
    ),
    Quantity(
        "event",
        loose_words="action, click",
        kind="event",
        form="text",
    ),
    Quantity(
        "identifier",
        loose_words=(
            "id, uid, uuid, serial, serial number, mac, eui, dev eui, imei, address, version, "
            "firmware, port, protocol"
        ),
        kind="state",
        form="any",
        diagnostic=True,
        measurement=False,
    ),
    Quantity(
        "coordinate",
        words="latitude, longitude",
        loose_words="lat, lon, lng",
        units="°",
        kind="state",
        measurement=False,
    ),
    Quantity(
        "timestamp",
        words="timestamp, last seen, unix time",
        loose_words="ts, epoch",
        kind="state",
        form="any",
        diagnostic=True,
        measurement=False,
    ),
    *(_flag(name, *entry) for name, entry in _FLAGS.items()),
)
