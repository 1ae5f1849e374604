"""The configuration: its types, which need no numpy, and `config.loading`, which reads a file and imports plugins."""

from sensorgate.config.gateway import (
    Broker,
    Config,
    Dashboard,
    HomeAssistant,
    Limits,
    Tls,
    Upstream,
)
from sensorgate.config.streams import FieldConfig, NodeConfig, PluginRef, StreamConfig

__all__ = [
    "Broker",
    "Config",
    "Dashboard",
    "FieldConfig",
    "HomeAssistant",
    "Limits",
    "NodeConfig",
    "PluginRef",
    "StreamConfig",
    "Tls",
    "Upstream",
]
