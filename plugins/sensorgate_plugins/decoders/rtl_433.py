"""rtl_433."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, ClassVar

from sensorgate.api import Message, Reading, Rejected, flatten
from sensorgate_plugins.decoders._nodes import NodeKeeper, remember
from sensorgate_plugins.decoders._payloads import name_in, object_of, stamp
from sensorgate_plugins.decoders._presets import ANGLE, EVENT, STATE, SWITCH, counter, each, unit

REPEAT_SECONDS = 2
_IDENTITY = ("model", "channel", "id")
_INSTEAD_OF_ID = (
    *("node", "address", "addr", "sid", "sensor_id", "device", "device_id", "serial"),
    *("house_code", "housecode", "transmitter", "ERTSerialNumber", "EndpointID", "code"),
)
_ABOUT_THE_TRANSMISSION = frozenset(
    {"time", "type", "subtype", "protocol", "description", "message_type", "sequence_num"}
    | {"repeat", "mic", "mod", "freq", "freq1", "freq2", "rssi", "snr", "noise", "duration"}
    | {"PacketCRC", "MeterIdCRC", "PacketTypeID", "PacketLength", "TransmitTimeOffset"}
)
_RELAYED = "/RTL_433toMQTT"
"""The level under which OpenMQTTGateway publishes the same events."""


class Rtl433(NodeKeeper):
    """Radio sensors received by rtl_433, from its `events` topic.

    The node is the model, channel and id, as in `Example-TH-2-173`. A device with no id is told by
    what it has instead, such as `node` or `code`. Copies of a transmission count once: they have
    the same values, and times at most two seconds apart. A transmission with no values is the event
    `heard`.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": ["rtl_433/+/events", "rtl_433/events"],
        "period": "1m",
        "settle": 5,  # bad decodes and passing cars are often heard twice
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
            **each(unit("V"), "*_V *_Vrms"),
            "*_A": unit("A"),
            "*_mV": unit("mV"),
            "*_mm_h": unit("mm/h"),
            "*_in_h": unit("in/h"),
            "*_lux": unit("lx"),
            **each(unit("%"), "humidity moisture"),
            "wind_dir_deg": ANGLE,
            "rain_mm": counter("mm"),
            "rain_in": counter("in"),
            "energy_kWh": counter("kWh"),
            **each(counter(), "strike_count pulse"),
            # Utility meters, which do not say what they count.
            **each(counter(), "consumption_data [Cc]onsumption LastConsumptionCount"),
            **each(STATE, "*_tamper ert_type ERTType"),
            **each(STATE, "battery_ok button status flags test sensor_type startup newbattery"),
            **each(SWITCH, "state contact_open reed_open closed tamper alarm motion"),
            **each(EVENT, "heard cmd command code event data tristate key action"),
        },
    }
    chatter = ("*rtl_433/*",)

    @classmethod
    def recognise(cls, message: Message) -> Sequence[str]:
        relayed = re.fullmatch(rf"([^/]+)/[^/]+{_RELAYED}(?:/.*)?", message.topic)
        return [f"{relayed[1]}/+{_RELAYED}/#"] if relayed else []

    def start(self) -> None:
        super().start()
        self._heard: dict[int, float] = {}

    def decode(self, message: Message) -> list[Reading]:
        if not message.topic.endswith("/events") and _RELAYED not in message.topic:
            return []
        document = object_of(message.payload)
        if not name_in(document, "model"):
            raise Rejected("no model in the event")
        identity = _identity(document)
        node = "-".join(name for key in identity if (name := name_in(document, key)))
        values = {
            key: value
            for key, value in document.items()
            if key not in _ABOUT_THE_TRANSMISSION and key not in identity
        }
        fields = flatten(values or {"heard": True}, notes=self.lists, node=node)
        time = stamp(document.get("time"))
        sent = message.arrival if time is None else _seconds(time)
        if not fields or self._repeats(hash((node, repr(fields))), sent):
            return []
        return [Reading(fields, node, time)]

    def _repeats(self, content: int, time: float | None) -> bool:
        if time is None:
            return False
        if content in self._heard and abs(time - self._heard[content]) <= REPEAT_SECONDS:
            return True
        remember(self._heard, content, time)
        return False


def _identity(document: dict[str, Any]) -> list[str]:
    """The keys that name the device."""
    keys = list(_IDENTITY)
    if not name_in(document, "id"):
        keys += [key for key in _INSTEAD_OF_ID if key in document][:1]
    if type(document.get("unit")) is int:  # which of a remote's buttons, or of a house's switches
        keys.append("unit")
    return keys


def _seconds(written: str | float) -> float | None:
    """The receiver's clock, in any of its formats. Only differences matter, not the zone."""
    text = str(written)
    try:
        if "-" in text:
            return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
        return float(text.strip("@s"))
    except ValueError:
        return None
