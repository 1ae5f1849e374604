"""The whole configuration of a gateway."""

from pathlib import Path

from msgspec import field

from sensorgate.config.brokers import Broker
from sensorgate.config.collect import Collect, settle_centre
from sensorgate.config.daemon import Storage, Worker, default_state_dir
from sensorgate.config.dashboard import Dashboard
from sensorgate.config.delivery import Publish, SinkRef, Upstream, check_sinks
from sensorgate.config.history import HistoryConfig
from sensorgate.config.homeassistant import HomeAssistant
from sensorgate.config.limits import Limits
from sensorgate.config.section import Invalid, Section, check_prefix
from sensorgate.config.streams import StreamConfig
from sensorgate.contracts.topics import is_under


class Config(Section, frozen=True):
    """A section typed `X | None` is turned off by `false`, and gets its defaults by `true`."""

    streams: dict[str, StreamConfig] = field(default_factory=dict)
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
    sinks: dict[str, SinkRef] = field(default_factory=dict)
    gateways: tuple[str, ...] = ()
    """The prefixes that a centre collects. A gateway has `streams` instead."""
    collect: Collect = Collect()
    history: HistoryConfig | None = HistoryConfig()
    discovery: str = "homeassistant"
    """The prefix under which devices describe themselves; `false` for none."""

    def __post_init__(self) -> None:
        check_prefix(self.prefix)
        check_sinks(self.sinks)
        self._check_topics()
        if self.gateways:
            settle_centre(self)
        elif not self.streams:
            raise Invalid("streams", "at least one stream is needed")

    def _check_topics(self) -> None:
        for name, stream in self.streams.items():
            for topic in stream.topics:
                if is_under(topic, self.prefix):
                    raise Invalid(
                        "prefix",
                        f"'{self.prefix}' covers '{topic}' of the stream {name}, and what is under "
                        "the prefix is never read; choose another prefix",
                    )
