"""The least that a gateway on paho can do: parse each message and publish it again.

Takes the broker's port.
"""

import json
import socket
import sys

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion


def forward(client, _, message):
    client.publish(f"relayed/{message.topic}", json.dumps(json.loads(message.payload)), 1)


if __name__ == "__main__":
    relay = Client(CallbackAPIVersion.VERSION2)
    relay.max_inflight_messages = 0
    relay.on_socket_open = lambda _, __, tcp: tcp.setsockopt(
        socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
    )
    relay.on_connect = lambda *_: relay.subscribe("field/#", 1)
    relay.on_subscribe = lambda *_: relay.publish("relayed/ready")
    relay.on_message = forward
    relay.connect("127.0.0.1", int(sys.argv[1]))
    relay.loop_forever()
