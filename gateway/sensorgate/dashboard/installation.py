"""What the dashboard is told of the gateway's settings."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from sensorgate.config import Config


class Installation(NamedTuple):
    path: Path
    """Of the configuration, for the commands that the page suggests."""
    config: Callable[[], Config]
    """Gives the configuration in force, which a reload replaces."""
