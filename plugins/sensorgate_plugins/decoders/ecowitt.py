"""Ecowitt."""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any, ClassVar
from urllib.parse import parse_qsl

from sensorgate.api import Decoder, Message, Reading, Rejected
from sensorgate_plugins.decoders._payloads import name_in, object_of, reading, text_of
from sensorgate_plugins.decoders._presets import (
    ANGLE,
    STATE,
    SWITCH,
    counter,
    each,
    gauge,
    quantity,
    unit,
)

_NOT_READINGS = frozenset(
    {"PASSKEY", "stationtype", "model", "freq", "dateutc", "interval", "heap", "dns_err_cnt"}
)


class Ecowitt(Decoder):
    """Ecowitt weather stations, as their gateways publish them: a form, or the same keys in JSON.

    The fields keep Ecowitt's names and imperial units, as in `tempf` and `dailyrainin`. The
    station's `PASSKEY` is left out.
    """

    preset: ClassVar[Mapping[str, Any]] = {
        "topics": ["ecowitt/{node}", "ecowitt"],
        "period": "1m",
        "fields": {
            **each(unit("°F"), "temp*f soiltemp*f tf_c* soil_ec_temp* dewpoint*f windchillf *bgt"),
            **each(unit("%"), "humidity* humi_co2 soilmoisture* leafwetness_*"),
            "soil_ec_hum[0-9]*": unit("%"),
            "soil_ec[0-9]*": unit("µS/cm"),
            **each(unit("mm"), "depth_ch? air_ch? thi_ch?"),
            "vpd": unit("inHg") | quantity("none"),
            "barom???in": unit("inHg"),
            "wind*mph*": unit("mph"),
            "maxdailygust": STATE | unit("mph"),
            "winddir*": ANGLE,
            "solarradiation": unit("W/m²"),
            **each(unit("in/h"), "rainratein rrain_piezo"),
            # Sums over the last hour or day, which fall as the rain grows old.
            **each(gauge("in"), "hourlyrainin hrain_piezo last24hrain*"),
            **each(counter("in", "daily"), "dailyrainin drain_piezo"),
            **each(counter("in", "any"), "eventrainin weeklyrainin monthlyrainin yearlyrainin"),
            **each(counter("in", "any"), "[ewmy]rain_piezo"),
            "totalrainin": counter("in"),
            **each(unit("µg/m³"), "pm1_* pm4_* pm10_* pm25_*"),
            **each(unit("ppm"), "co2 co2_24h co2in co2in_24h"),
            "lightning": STATE | unit("km"),
            "lightning_num": counter(resets="daily"),
            "runtime": counter("s", "any"),
            **each(SWITCH, "leak_ch? srain_piezo lightning_time *_ver"),
            # By model, a battery is a flag, a level of 0 to 5, or a voltage.
            "*batt*": STATE | quantity("none"),
        },
    }

    @classmethod
    def recognise(cls, message: Message) -> Sequence[str]:
        """The topic is a setting."""
        is_upload = b"stationtype" in message.payload and b"PASSKEY" in message.payload
        return [message.topic] if is_upload else []

    def decode(self, message: Message) -> list[Reading]:
        payload = message.payload.strip()
        if not payload:
            return []
        upload = (
            object_of(payload) if payload.startswith(b"{") else dict(parse_qsl(text_of(payload)))
        )
        if not {"stationtype", "tempf", "tempinf"} & upload.keys():
            raise Rejected(
                "not an Ecowitt upload; for data that is converted, use the json decoder"
            )
        values = {key: value for key, value in upload.items() if key not in _NOT_READINGS}
        date = name_in(upload, "dateutc")
        time = f"{date}Z" if date and date != "now" else None
        return reading(values, message.node or _station(upload, message.topic), time)


def _station(upload: dict[str, Any], topic: str) -> str:
    """Stations may share a topic. Only the key tells them apart, and it is a credential."""
    key = name_in(upload, "PASSKEY")
    return f"{topic}/{blake2b(key.encode(), digest_size=3).hexdigest()}" if key else topic
