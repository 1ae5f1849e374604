"""The Things Stack."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sensorgate.api import Message, Reading, Rejected
from sensorgate_plugins.decoders._lorawan import LINK_FIELDS, Lorawan
from sensorgate_plugins.decoders._payloads import name_in, object_of, part, stamp


class Ttn(Lorawan):
    """LoRaWAN uplinks from The Things Stack (version 3).

    The node is the device id and the time is the server's. The fields are what the device's payload
    formatter decoded, and the paths in the options start there.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": ["v3/+/devices/{node}/up"],
        "period": "10m",
        "fields": LINK_FIELDS,
    }
    chatter = ("v3/*/devices/*",)

    def decode(self, message: Message) -> list[Reading]:
        if not message.topic.endswith("/up"):
            return []
        document = object_of(message.payload)
        uplink = part(document, "uplink_message")
        if "decoded_payload" not in uplink and uplink.get("frm_payload") and uplink.get("f_port"):
            raise Rejected("the uplink has no decoded_payload; give the device a payload formatter")
        node = name_in(part(document, "end_device_ids"), "device_id")
        time = stamp(document.get("received_at") or uplink.get("received_at"))
        return self.uplink(
            message,
            Reading({}, node, time),
            part(uplink, "decoded_payload"),
            gateways=uplink.get("rx_metadata"),
            frame=uplink.get("f_cnt", 0),  # the server leaves out whatever is zero
        )
