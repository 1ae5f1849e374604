from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from brokers import HOST, PATIENCE, Mosquitto, wait_for

SNIPPET = Path(__file__).parents[2] / "systemd/mosquitto.conf"


def connected(broker, name, **callbacks):
    client = Client(CallbackAPIVersion.VERSION2, name, clean_session=False)
    for event, callback in callbacks.items():
        setattr(client, event, callback)
    client.connect(HOST, broker.port)
    client.loop_start()
    return client


def leave(client):
    client.disconnect()
    client.loop_stop()


def test_readings_of_any_qos_wait_for_an_absent_gateway_through_a_broker_restart(tmp_path):
    folder = tmp_path / "conf.d"
    folder.mkdir()
    (folder / "sensorgate.conf").symlink_to(SNIPPET)
    debian = ("persistence true", f"persistence_location {tmp_path}/", "max_queued_messages 1000")
    with Mosquitto(tmp_path, *debian, f"include_dir {folder}") as broker:
        events = []
        gateway = connected(broker, "gateway", on_subscribe=lambda *_: events.append("subscribed"))
        gateway.subscribe("sensors/#", qos=1)
        wait_for(lambda: events)
        leave(gateway)
        wait_for(lambda: "gateway disconnected" in broker.log)

        sensor = connected(broker, "sensor")
        for number in range(3000):
            qos = int(number % 100 == 99)
            sent = sensor.publish("sensors/shed", number, qos)
            if qos:  # or paho may hold it back for its window, and let QoS 0 overtake
                sent.wait_for_publish(PATIENCE)
        leave(sensor)
        broker.stop()
        broker.start()

        received = []
        gateway = connected(
            broker,
            "gateway",
            on_message=lambda _, __, message: received.append(int(message.payload)),
        )
        wait_for(lambda: 2999 in received)
        leave(gateway)
    assert received == list(range(3000))
