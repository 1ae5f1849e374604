"""The schema of the configuration, and its YAML reader. It imports no numpy and no plugin."""

from sensorgate.config.brokers import Broker, Tls
from sensorgate.config.dashboard import Dashboard
from sensorgate.config.delivery import Upstream
from sensorgate.config.fields import FieldConfig
from sensorgate.config.gateway import Config
from sensorgate.config.homeassistant import HomeAssistant
from sensorgate.config.limits import Limits
from sensorgate.config.plugins import PluginRef
from sensorgate.config.streams import NodeConfig, StreamConfig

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
