"""ChirpStack."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sensorgate.api import Message, Reading, Rejected
from sensorgate_plugins.decoders._lorawan import LINK_FIELDS, Lorawan
from sensorgate_plugins.decoders._payloads import name_in, object_of, part, stamp


class Chirpstack(Lorawan):
    """LoRaWAN uplinks from ChirpStack's MQTT integration (version 4, JSON).

    The node is the device's EUI, since its name can be edited. The fields are what its codec
    decoded, and the paths in the options start there.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": ["application/+/device/{node}/event/up"],
        "period": "10m",
        "fields": LINK_FIELDS,
    }
    chatter = (
        "application/*/device/*",
        "*/gateway/*/event/*",
        "*/gateway/*/state/*",
        "*/gateway/*/command/*",
    )

    def decode(self, message: Message) -> list[Reading]:
        if not message.topic.endswith("/event/up"):
            return []
        document = object_of(message.payload)
        if document.get("object") is None and document.get("data") and document.get("fPort"):
            raise Rejected("the uplink has no decoded object; give the device profile a codec")
        device = part(document, "deviceInfo")
        sent = Reading(
            {},
            name_in(device, "devEui"),
            stamp(document.get("time")),
            title=name_in(device, "deviceName"),
        )
        return self.uplink(
            message,
            sent,
            part(document, "object"),
            gateways=document.get("rxInfo"),
            frame=document.get("fCnt", 0),  # the server leaves out whatever is zero
        )
