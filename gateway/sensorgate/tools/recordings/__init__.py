"""Recordings on disk: captures of MQTT traffic, and tables as people export them."""
