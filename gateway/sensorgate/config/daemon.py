"""The daemon's store and worker."""

import os
from pathlib import Path

from sensorgate.config.section import Invalid, Section, check_between
from sensorgate.contracts.units import Duration, Size

SYSTEM_STATE_DIR = Path("/var/lib/sensorgate")


def default_state_dir() -> Path:
    """The service's folder where there is one, and otherwise the user's own."""
    if SYSTEM_STATE_DIR.exists() or os.geteuid() == 0:
        return SYSTEM_STATE_DIR
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "sensorgate"


class Storage(Section, frozen=True):
    outbox: Size = Size(500_000_000)
    commit: Duration = Duration(2)
    """Most of a card's wear is per commit. Longer would be felt in alarms and on dashboards."""
    archive: Size | None = None
    """Ignored: the history keeps the raw input. Configurations of version 0.1 may have it."""

    def __post_init__(self) -> None:
        check_between("commit", self.commit, "10ms", "1m")
        if self.outbox < 10_000:
            raise Invalid("outbox", "must be at least 10KB; write a size like 500MB")


class Worker(Section, frozen=True):
    """The process that runs the plugins."""

    timeout: Duration = Duration(30)
    """For one call of a plugin."""
    memory: Size | None = None
    """Default: two thirds of what the machine or the service may use."""
    retry: Duration = Duration(60)
    """The first wait before a plugin that stopped the process is tried again."""

    def __post_init__(self) -> None:
        check_between("timeout", self.timeout, "1s", "1h")
        check_between("retry", self.retry, "1s", "1d")
        if self.memory is not None and self.memory < 80_000_000:
            raise Invalid("memory", "must be at least 80MB")
