"""MQTT on paho: `handshake.connect` for the daemon's loop, and `Session` for commands."""

from sensorgate.mqtt.session import Message, Session

__all__ = ["Message", "Session"]
