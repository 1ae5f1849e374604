import pytest

from brokers import Listener, Mosquitto, publish, wait_for
from sensorgate.config import Broker
from sensorgate.contracts.errors import UserError
from sensorgate.mqtt import Session


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_messages_of_every_size_arrive_whole_and_in_order(tmp_path, protocol):
    sent = [
        (f"é/{size}", bytes(range(256)) * (size // 256) + bytes(size % 256))
        for size in [*range(300), 2**21, 0]
    ]
    with (
        Mosquitto(tmp_path) as mosquitto,
        Listener(broker := Broker(mosquitto.url, protocol=protocol)) as listener,
    ):
        publish(broker, sent)
        wait_for(lambda: len(listener.messages) == len(sent))
        assert [(message.topic, message.payload) for message in listener.messages] == sent


def test_failures_name_the_broker_and_the_cause(tmp_path):
    (tmp_path / "acl").write_text("topic readwrite open/#\n")
    with Mosquitto(tmp_path, f"acl_file {tmp_path}/acl") as mosquitto:
        with pytest.raises(
            UserError, match=f"{mosquitto.url} refused a message on 'shut': not authorized"
        ):
            publish(mosquitto, [("open/a", 1), ("shut", 1)])
        with pytest.raises(UserError, match="cannot publish on 'open/#'"):
            publish(mosquitto, [("open/#", 1)])
        with (
            pytest.raises(UserError, match="lost the connection"),
            Session(Broker(mosquitto.url)) as session,
        ):
            mosquitto.stop()
            session.receive(60)
    with pytest.raises(UserError, match=f"cannot connect to {mosquitto.url}: connection refused"):
        publish(mosquitto, [])
