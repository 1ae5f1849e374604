"""Works out a configuration from MQTT traffic: what `sensorgate init` does."""

from sensorgate.tools.init.plan import Plan, plan
from sensorgate.tools.init.traffic import Traffic
from sensorgate.tools.init.writing import render

__all__ = ["Plan", "Traffic", "plan", "render"]
