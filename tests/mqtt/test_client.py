"""The fast client and paho's own way, which must behave alike."""

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from structlog.testing import capture_logs

from brokers import HOST, Listener, Mosquitto, publish, wait_for
from sensorgate.config import Broker
from sensorgate.mqtt import fast
from sensorgate.mqtt.connection import Login
from sensorgate.mqtt.handshake import connect

pytestmark = pytest.mark.parametrize("protocol", ["5", "3.1.1"])


@pytest.fixture(autouse=True, params=["fast", "another paho"])
def client(request, monkeypatch):
    if request.param == "another paho":  # one that no longer calls the method that we override
        monkeypatch.delattr(fast._Wired, "_create_socket")
    with capture_logs() as logs:
        yield
    assert bool(logs) == (request.param == "another paho")


def test_any_message_is_delivered_as_it_was_sent(tmp_path, protocol):
    labelled = Properties(PacketTypes.PUBLISH)
    labelled.UserProperty = ("origin", "barn")
    sent = [
        (topic, payload, qos, properties)
        for topic in ("a", "scheune/süd wall/" + "x" * 300)
        for payload in (b"", b"\0", b"21.5", bytes(range(256)) * 300)
        for qos in (0, 1, 2)
        for properties in (None, labelled)
    ]
    with (
        Mosquitto(tmp_path) as broker,
        Listener(Broker(url=broker.url, protocol=protocol)) as listener,
    ):
        sensor = Client(CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5)
        sensor.connect(HOST, broker.port)
        sensor.loop_start()
        for topic, payload, qos, properties in sent:
            sensor.publish(topic, payload, qos, properties=properties).wait_for_publish()
        sensor.disconnect()
        sensor.loop_stop()
        wait_for(lambda: len(listener.messages) == len(sent))
    came = [(message.topic, message.payload) for message in listener.messages]
    assert came == [each[:2] for each in sent]


def test_filters_that_cross_give_each_message_once_and_equal_ones_each(tmp_path, protocol):
    sent = [("z2m/online", b"on")] * 3 + [("plug/online", b"on")] * 2 + [("z2m/end", b"on")]
    with Mosquitto(tmp_path) as broker:
        address = Broker(url=broker.url, protocol=protocol)
        with Listener(address, "+/online", "z2m/#") as listener:
            publish(address, [("plug/other", b"unwanted"), *sent])
            wait_for(lambda: any(each.topic == "z2m/end" for each in listener.messages))
    assert [(each.topic, each.payload) for each in listener.messages] == sent


@pytest.mark.parametrize(
    ("limits", "qos", "retain"),
    [
        ([], 1, True),
        (["retain_available false"], 1, False),
        (["max_qos 0"], 0, True),
        (["retain_available false", "max_qos 0"], 0, False),
    ],
)
def test_a_brokers_limits_are_found_and_followed(tmp_path, protocol, limits, qos, retain):
    with Mosquitto(tmp_path, *limits) as broker, Listener(broker, "a") as listener:
        login = Login("gateway", will=("status", b"offline"))
        connection = connect(Broker(url=broker.url, protocol=protocol), login)
        assert connection.terms.qos == qos
        assert connection.terms.retain == retain
        accepted = []
        connection.on_published = lambda mid, _: accepted.append(mid)
        mids = [connection.publish("a", b"%d" % number, retain=True) for number in range(5)]
        while len(accepted) < len(mids):
            connection.wait(1)
            connection.read()
        assert accepted == mids
        wait_for(lambda: len(listener.messages) == 5)
        connection.close()
