"""Smart meters with a P1 port."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from sensorgate.api import Decoder, Message, Reading, flatten
from sensorgate_plugins.decoders._p1 import is_telegram, read_telegram
from sensorgate_plugins.decoders._payloads import object_of, stamp, text_of
from sensorgate_plugins.decoders._presets import SWITCH, counter, each, quantity, unit

_READER = re.compile(r"(?P<node>.+)/(?:(?P<group>reading|meter-stats)/(?P<field>[^/]+)|json|raw)")
_NOT_READINGS = frozenset({"id", "timestamp", "extra_device_timestamp", "dsmr_version"})


def _topics(base: str) -> list[str]:
    return [f"{base}/{rest}" for rest in ("reading/+", "meter-stats/+", "json", "raw")]


class Dsmr(Decoder):
    """Smart meters' P1 ports: what DSMR-reader publishes, and raw telegrams from any reader.

    The node is the base topic, and the fields have DSMR-reader's names, such as
    `electricity_delivered_1`. Gas is `extra_device_delivered`. A telegram with a wrong checksum is
    rejected.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": _topics("dsmr"),
        "period": "10s",
        "fields": {
            **each(counter("kWh"), "electricity_delivered* electricity_returned*"),
            "*_currently_*": unit("kW"),
            "phase_voltage_*": unit("V"),
            "phase_power_current_*": unit("A"),
            "extra_device_delivered*": counter("m³") | quantity("gas"),
            "*water_delivered*": counter("m³"),
            **each(counter(), "heat_delivered* submeter_delivered*"),
            **each(SWITCH, "electricity_tariff *_count *_count_l? rejected_telegrams"),
        },
    }
    # What DSMR-reader works out from the same readings.
    chatter = ("*dsmr/*consumption*", "*dsmr/current-*", "*dsmr/day-totals*")

    @classmethod
    def recognise(cls, message: Message) -> Sequence[str]:
        base, _, field = message.topic.rpartition("/reading/")
        if field == "electricity_delivered_1" and base:
            return _topics(base)
        return [message.topic] if is_telegram(message.payload) else []

    def decode(self, message: Message) -> list[Reading]:
        found = _READER.fullmatch(message.topic)
        node = found["node"] if found else None
        if message.payload.startswith(b"/"):
            telegram = read_telegram(message.payload)
            return [Reading(telegram.fields, node, declared=telegram.declared)]
        if not found or not message.payload:
            return []
        field = found["field"]
        document = {field: text_of(message.payload)} if field else object_of(message.payload)
        values = {key: value for key, value in document.items() if key not in _NOT_READINGS}
        return [Reading(flatten(values), node, stamp(document.get("timestamp")))]
