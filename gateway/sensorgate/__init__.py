"""An MQTT gateway that cleans sensor data live."""

__version__ = "0.2.0"
