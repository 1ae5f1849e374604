"""OpenMQTTGateway and Theengs Gateway."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from sensorgate.api import Decoder, Message, Reading, flatten
from sensorgate_plugins.decoders._payloads import from_hex, name_in, object_of
from sensorgate_plugins.decoders._presets import EVENT, SWITCH, counter, each, quantity, unit
from sensorgate_plugins.decoders._ruuvi import FIELDS, read_ruuvi

_TOPIC = re.compile(r"(?:(?P<base>.+)/)?(?P<gateway>[^/]+)/BTtoMQTT/(?P<device>[^/]+)")
_ABOUT_THE_ADVERTISEMENT = frozenset(
    {"id", "name", "mac", "mac_type", "adv_type", "brand", "model", "model_id", "type", "device"}
    | {"rssi", "txpower", "tx", "distance", "seq", "packet", "packet_1", "packet_2"}
    | {"manufacturerdata", "servicedata", "servicedatauuid", "mfid", "uuid", "major", "minor"}
    | {"cidc", "acts", "cont", "track", "prmac", "encr", "UTCtime", "unixtime", "timestamp"}
)
_RANDOM_ADDRESS = "RMAC"
"""The type of phones and other devices whose address keeps changing."""


class OpenMqttGateway(Decoder):
    """Bluetooth sensors, such as RuuviTags, behind OpenMQTTGateway or Theengs Gateway.

    The node is the sensor's address, whichever gateway heard it. Each gateway's signal strength is
    a field of its own, `<gateway>.rssi`. Phones and beacons measure nothing, and are passed over.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": ["home/+/BTtoMQTT/{node}"],
        "period": "1m",
        "fields": {
            **FIELDS,
            "tempc*": unit("°C"),
            "batt": unit("%"),
            "moi": unit("%") | quantity("moisture"),
            "lux": unit("lx"),
            "fer": unit("µS/cm") | quantity("conductivity"),
            "power": unit("W"),
            "energy": counter("kWh"),
            **each(SWITCH, "open contact motion presence leak state"),
            "button": EVENT,
        },
    }
    chatter = ("*toMQTT", "*toMQTT/*", "*/commands/MQTTto*", "home/presence/*")

    @classmethod
    def recognise(cls, message: Message) -> Sequence[str]:
        """The base topic is a setting."""
        found = _TOPIC.fullmatch(message.topic)
        return [f"{found['base']}/+/BTtoMQTT/{{node}}"] if found and found["base"] else []

    def decode(self, message: Message) -> list[Reading]:
        found = _TOPIC.fullmatch(message.topic)
        if not found or not message.payload:
            return []
        document = object_of(message.payload)
        fields = flatten(
            {key: value for key, value in document.items() if _measures(key, document)}
        )
        fields = fields or read_ruuvi(from_hex(name_in(document, "manufacturerdata")))
        if not fields or document.get("type") == _RANDOM_ADDRESS:
            return []
        fields |= flatten({f"{found['gateway']}.rssi": document.get("rssi")})
        return [Reading(fields, found["device"], title=name_in(document, "name"))]


def _measures(key: str, document: dict[str, Any]) -> bool:
    repeated_in_fahrenheit = key.startswith("tempf") and f"tempc{key[5:]}" in document
    return key not in _ABOUT_THE_ADVERTISEMENT and not repeated_in_fahrenheit
