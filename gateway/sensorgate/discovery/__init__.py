"""What devices say of themselves in Home Assistant's discovery messages."""

from sensorgate.discovery.catalogue import Catalogue
from sensorgate.discovery.devices import FILLER, field_patterns
from sensorgate.discovery.entities import Entity

__all__ = ["FILLER", "Catalogue", "Entity", "field_patterns"]
