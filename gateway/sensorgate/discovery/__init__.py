"""What devices say of themselves in Home Assistant's discovery messages."""

from sensorgate.discovery.catalogue import Catalogue
from sensorgate.discovery.entities import Entity

__all__ = ["Catalogue", "Entity"]
