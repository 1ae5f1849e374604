"""ChirpStack."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sensorgate.api import Decoder, Message, Reading, Rejected
from sensorgate_plugins.decoders._devices import name_in, object_of, part, reading


class Chirpstack(Decoder):
    """LoRaWAN uplinks from ChirpStack's MQTT integration (version 4, JSON).

    The node is the device's EUI, since its name can be edited. The fields are what its codec decoded.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": ["application/+/device/{node}/event/up"],
        "period": "10m",
    }

    def decode(self, message: Message) -> list[Reading]:
        if not message.topic.endswith("/event/up"):
            return []
        document = object_of(message.payload)
        if document.get("object") is None and document.get("data") and document.get("fPort"):
            raise Rejected("the uplink has no decoded object; give the device profile a codec")
        return reading(
            part(document, "object"),
            name_in(part(document, "deviceInfo"), "devEui"),
            document.get("time"),
        )
