"""Devices and a running gateway, on a real broker."""

from brokers import Gateway, Listener, Mosquitto, publish


def test_a_gx_device_is_woken_and_discovery_gives_a_unit(tmp_path):
    streams = {
        "gx": {"preset": "victron"},
        "shed": {"topics": ["shed/{field}"], "period": "1s", "settle": 1},
    }
    announcement = {"stat_t": "shed/x", "unit_of_meas": "kPa", "dev": {"ids": "1", "name": "Well"}}
    retained = [
        ("N/ab12/system/0/Serial", {"value": "ab12"}),
        ("homeassistant/sensor/well/config", announcement),
    ]
    with Mosquitto(tmp_path) as broker:
        publish(broker, retained, retain=True)
        config = {"source": {"url": broker.url}, "homeassistant": True, "streams": streams}
        with (
            Listener(broker, "R/#") as requests,
            Listener(broker, "homeassistant/sensor/sensorgate/#") as entities,
            Gateway(tmp_path / "gateway", config) as gateway,
        ):
            gateway.ready()
            publish(broker, [("shed/x", b"250")])

            def units():
                return [
                    each.get("unit_of_measurement") for each in entities.bodies("homeassistant")
                ]

            gateway.wait_for(lambda: "kPa" in units(), "the announced unit")
            gateway.wait_for(lambda: requests.messages, "the keep-alive")
            assert {message.topic for message in requests.messages} == {"R/ab12/keepalive"}
