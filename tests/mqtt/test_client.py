import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from brokers import HOST, Listener, Mosquitto, wait_for
from sensorgate.config import Broker


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_the_short_cut_and_pahos_own_way_deliver_alike(tmp_path, protocol):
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
    assert [(message.topic, message.payload) for message in listener.messages] == [
        each[:2] for each in sent
    ]
