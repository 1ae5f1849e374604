"""rtl_433."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, ClassVar

from sensorgate.api import Decoder, Message, Reading, Rejected, flatten
from sensorgate_plugins.decoders._devices import (
    EVENT,
    STATE,
    SWITCH,
    counter,
    each,
    name_in,
    object_of,
    remember,
    stamp,
    unit,
)

REPEAT_SECONDS = 2
_IDENTITY = ("model", "channel", "id")
_ABOUT_THE_TRANSMISSION = frozenset(
    {
        "time",
        "type",
        "subtype",
        "protocol",
        "description",
        "message_type",
        "sequence_num",
        "repeat",
        "mic",
        "mod",
    }
    | {"freq", "freq1", "freq2", "rssi", "snr", "noise", *_IDENTITY}
)


class Rtl433(Decoder):
    """Radio sensors received by rtl_433, from its `events` topic.

    The node is the model, channel and id, as in `Example-TH-2-173`. Copies of a transmission count once: they have
    the same values, and times at most two seconds apart. A transmission with no values is the event `heard`.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": ["rtl_433/+/events", "rtl_433/events"],
        "period": "1m",
        "fields": {
            "*_C": unit("°C"),
            "*_F": unit("°F"),
            "*_hPa": unit("hPa"),
            "*_kPa": unit("kPa"),
            "*_PSI": unit("psi"),
            "*_m_s": unit("m/s"),
            "*_km_h": unit("km/h"),
            "*_mi_h": unit("mph"),
            "*_W": unit("W"),
            "*_mV": unit("mV"),
            "*_lux": unit("lx"),
            **each(unit("%"), "humidity moisture"),
            "wind_dir_deg": {"kind": "angle"},
            "rain_mm": counter("mm"),
            "rain_in": counter("in"),
            "energy_kWh": counter("kWh"),
            "strike_count": counter(),
            **each(STATE, "battery_ok button status flags test sensor_type startup newbattery"),
            **each(SWITCH, "state contact_open reed_open closed tamper alarm motion"),
            **each(EVENT, "heard cmd"),
        },
    }

    def start(self) -> None:
        self._heard: dict[int, float] = {}

    def decode(self, message: Message) -> list[Reading]:
        if not message.topic.endswith("/events"):
            return []
        document = object_of(message.payload)
        if not name_in(document, "model"):
            raise Rejected("no model in the event")
        node = "-".join(name for key in _IDENTITY if (name := name_in(document, key)))
        values = {
            key: value for key, value in document.items() if key not in _ABOUT_THE_TRANSMISSION
        }
        fields = flatten(values or {"heard": True})
        time = stamp(document.get("time"))
        if not fields or self._repeats(hash((node, repr(fields))), _seconds(time)):
            return []
        return [Reading(fields, node, time)]

    def _repeats(self, content: int, time: float | None) -> bool:
        if time is None:
            return False
        if content in self._heard and abs(time - self._heard[content]) <= REPEAT_SECONDS:
            return True
        remember(self._heard, content, time)
        return False


def _seconds(written: str | float | None) -> float | None:
    """The receiver's clock, in any of its formats. Only differences matter, so the zone does not."""
    text = str(written)
    try:
        if "-" in text:
            return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
        return float(text.strip("@s"))
    except ValueError:
        return None
