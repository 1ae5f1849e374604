"""The memory of the bundled detectors."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from sensorgate.api import Memory


class Lasting(Memory):
    """Each array makes sense by itself, so an upgrade keeps those that are still declared."""

    def restore(self, arrays: Mapping[str, NDArray[Any]], first: int = 0) -> bool:
        self.restore_matching(arrays, first)
        return True
