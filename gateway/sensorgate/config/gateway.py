"""The whole configuration of a gateway."""

from pathlib import Path

from msgspec import field

from sensorgate.config.brokers import Broker
from sensorgate.config.daemon import Storage, Worker, default_state_dir
from sensorgate.config.dashboard import Dashboard
from sensorgate.config.delivery import Publish, Upstream
from sensorgate.config.homeassistant import HomeAssistant
from sensorgate.config.limits import Limits
from sensorgate.config.section import Invalid, Section, check_prefix
from sensorgate.config.streams import StreamConfig


class Config(Section, frozen=True):
    """A section typed `X | None` may be written `false` to turn it off, or `true` for its defaults."""

    streams: dict[str, StreamConfig]
    source: Broker = Broker()
    upstream: Upstream = Upstream()
    prefix: str = "sensorgate"
    state_dir: Path = field(default_factory=default_state_dir)
    dashboard: Dashboard | None = Dashboard()
    homeassistant: HomeAssistant | None = None
    publish: Publish = Publish()
    storage: Storage = Storage()
    worker: Worker = Worker()
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        check_prefix(self.prefix)
        if not self.streams:
            raise Invalid("streams", "at least one stream is needed")
