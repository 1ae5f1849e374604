"""Ruuvi Gateway."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sensorgate.api import Decoder, Message, Reading, flatten
from sensorgate_plugins.decoders._payloads import from_hex, name_in, object_of, stamp
from sensorgate_plugins.decoders._ruuvi import FIELDS, MAKER, read_ruuvi

_MANUFACTURER_DATA = b"\xff"


class Ruuvi(Decoder):
    """RuuviTags and Ruuvi Airs behind a Ruuvi Gateway, in data format 3, 5, 6 or E1.

    The node is the tag's address, whichever gateway heard it. The fields are those of
    `openmqttgateway`. Other Bluetooth devices are passed over.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": ["ruuvi/+/{node}"],
        "period": "1m",
        "fields": FIELDS,
    }
    chatter = ("*ruuvi/??:??:??:??:??:??/*",)

    def decode(self, message: Message) -> list[Reading]:
        if not message.payload or message.topic.endswith("/gw_status"):
            return []
        document = object_of(message.payload)
        advertisement = from_hex(name_in(document, "data"))
        _, maker, data = advertisement.partition(_MANUFACTURER_DATA + MAKER)
        fields = read_ruuvi(maker[1:] + data)
        if not fields:
            return []
        gateway = name_in(document, "gw_mac") or "gateway"
        fields |= flatten({f"{gateway}.rssi": document.get("rssi")})
        return [Reading(fields, message.topic.rpartition("/")[2], stamp(document.get("ts")))]
