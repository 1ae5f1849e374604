"""What the decoders of LoRaWAN network servers share."""

from typing import Annotated, Any

from sensorgate.api import DocumentDecoder, Message, Reading, flatten, option
from sensorgate_plugins.decoders._payloads import objects_in
from sensorgate_plugins.decoders._presets import counter, unit

LINK_FIELDS = {
    "link.rssi": unit("dBm"),
    "link.snr": unit("dB"),
    "link.frame": counter(resets="any"),
}


class Lorawan(DocumentDecoder):
    """Reads the payload that the server decoded as the `json` decoder would."""

    class Options(DocumentDecoder.Options, frozen=True):
        link: Annotated[
            bool, option("Also keep the best gateway's signal strength, and the frame counter")
        ] = False

    options: Options

    def uplink(
        self, message: Message, sent: Reading, decoded: dict[str, Any], gateways: Any, frame: Any
    ) -> list[Reading]:
        """`sent` has the device and the server's time. `gateways` are those that heard it."""
        readings = self.read(decoded, message, sent) if decoded else []
        if self.options.link:
            link = flatten({"link": {**_best_signal(gateways), "frame": frame}})
            if readings and (readings[-1].node, readings[-1].time) == (sent.node, sent.time):
                readings[-1].fields.update(link)
            else:
                readings.append(Reading(link, sent.node, sent.time))
        for reading in readings:
            reading.title = sent.title if reading.node == sent.node else None
        return [reading for reading in readings if reading.fields or reading.online is not None]


def _best_signal(gateways: Any) -> dict[str, Any]:
    heard = [each for each in objects_in(gateways) if type(each.get("rssi")) in (int, float)]
    best: dict[str, Any] = max(heard, key=lambda gateway: gateway["rssi"], default={})
    # The servers leave out whatever is zero.
    return {"rssi": best["rssi"], "snr": best.get("snr", 0)} if best else {}
