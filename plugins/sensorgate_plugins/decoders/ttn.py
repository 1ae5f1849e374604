"""The Things Stack."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sensorgate.api import Decoder, Message, Reading, Rejected
from sensorgate_plugins.decoders._devices import name_in, object_of, part, reading


class Ttn(Decoder):
    """LoRaWAN uplinks from The Things Stack (version 3).

    The node is the device id, the fields are what its payload formatter decoded, and the time is the server's.
    """

    preset: ClassVar[Mapping[str, Any]] = {"topics": ["v3/+/devices/{node}/up"], "period": "10m"}

    def decode(self, message: Message) -> list[Reading]:
        if not message.topic.endswith("/up"):
            return []
        document = object_of(message.payload)
        uplink = part(document, "uplink_message")
        if "decoded_payload" not in uplink and uplink.get("frm_payload") and uplink.get("f_port"):
            raise Rejected("the uplink has no decoded_payload; give the device a payload formatter")
        node = name_in(part(document, "end_device_ids"), "device_id")
        return reading(
            part(uplink, "decoded_payload"),
            node,
            document.get("received_at") or uplink.get("received_at"),
        )
