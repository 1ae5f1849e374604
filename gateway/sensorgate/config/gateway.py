"""The settings that are not about one stream."""

import os
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from sensorgate.config.access import Address, is_loopback, parse_listen, read_secret
from sensorgate.config.section import Invalid, Section
from sensorgate.config.streams import StreamConfig
from sensorgate.contracts.units import Duration, Size

Count = Annotated[int, Meta(ge=1)]
Kind = Literal["clean", "revised", "aggregate", "batch", "health", "rejected", "homeassistant"]
SYSTEM_STATE_DIR = Path("/var/lib/sensorgate")


def default_state_dir() -> Path:
    """The service's folder where there is one, and otherwise the user's own."""
    if SYSTEM_STATE_DIR.exists() or os.geteuid() == 0:
        return SYSTEM_STATE_DIR
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "sensorgate"


def _check_between(key: str, value: Duration, low: str, high: str) -> None:
    if not Duration.parse(low) <= value <= Duration.parse(high):
        raise Invalid(key, f"must be between {low} and {high}")


def _check_prefix(prefix: str) -> None:
    if (
        not all(prefix.split("/"))
        or not prefix.isprintable()
        or set(prefix) & set("+#")
        or prefix[0] == "$"
    ):
        raise Invalid("prefix", "must be a topic with no wildcard, no empty level and no leading $")


class Tls(Section, frozen=True):
    ca: Path | None = None
    cert: Path | None = None
    key: Path | None = None
    alpn: tuple[str, ...] = ()
    verify: bool = True

    def __post_init__(self) -> None:
        if self.key and not self.cert:
            raise Invalid("key", "needs `cert`, the certificate that it belongs to")


class Broker(Section, frozen=True):
    url: str = "mqtt://localhost:1883"
    username: str | None = None
    password_file: Path | None = None
    password_env: str | None = None
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    tls: Tls = Tls()
    client_id: str | None = None
    """Default: made once, and kept in the state folder."""
    keepalive: Duration = Duration(30)
    session_expiry: Duration = Duration(7 * 86400)
    retain: bool = True
    """False for a broker that refuses retained messages."""

    def __post_init__(self) -> None:
        try:
            address = self.address
        except ValueError as error:
            raise Invalid("url", str(error)) from None
        if self.tls != Tls() and not address.secure:
            raise Invalid("tls", "has no effect unless the url starts with mqtts:// or wss://")
        if self.password_file and self.password_env:
            raise Invalid("password_env", "give either password_file or password_env")
        if (self.password_file or self.password_env) and not (self.username or address.username):
            raise Invalid(
                "password_file" if self.password_file else "password_env", "needs a username"
            )
        if self.client_id is not None and not (self.client_id and self.client_id.isprintable()):
            raise Invalid("client_id", "must be printable text")
        _check_between("keepalive", self.keepalive, "1s", "18h")
        _check_between("session_expiry", self.session_expiry, "0s", "3650d")

    @property
    def address(self) -> Address:
        return Address.parse(self.url)


class Upstream(Broker, frozen=True):
    url: str = ""
    """Empty: publish back to the source."""
    batch: bool = False
    max_packet: Size = Size(128_000)
    rate: Annotated[float, Meta(gt=0)] | None = None
    """Messages a second."""
    inflight: Annotated[int, Meta(ge=1, le=10_000)] = 100
    """Messages sent and not yet acknowledged. The broker's own limit applies if it is lower."""

    def __post_init__(self) -> None:
        if self.max_packet < 1000:
            raise Invalid("max_packet", "must be at least 1KB")
        if self.url:
            return super().__post_init__()
        for key in Broker.__struct_fields__:
            if key != "url" and getattr(self, key) != getattr(Broker(), key):
                raise Invalid(
                    key, "needs the upstream's url; with none, the settings of `source` are used"
                )
        return None


class Publish(Section, frozen=True):
    """Which kinds of topics go to each broker."""

    upstream: tuple[Kind, ...] = ("clean", "revised", "aggregate", "batch", "health", "rejected")
    source: tuple[Kind, ...] = ("homeassistant",)


class Storage(Section, frozen=True):
    outbox: Size = Size(500_000_000)
    commit: Duration = Duration(1)
    archive: Size | None = None
    """Keep this much raw input."""

    def __post_init__(self) -> None:
        _check_between("commit", self.commit, "10ms", "1m")
        for key in ("outbox", "archive"):
            if (size := getattr(self, key)) is not None and size < 10_000:
                raise Invalid(key, "must be at least 10KB; write a size like 500MB")


class Worker(Section, frozen=True):
    """The process that runs the plugins."""

    timeout: Duration = Duration(30)
    """For one call of a plugin."""
    memory: Size | None = None
    """Default: two thirds of what the machine or the service may use."""
    retry: Duration = Duration(60)
    """The first wait before a plugin that stopped the process is tried again."""

    def __post_init__(self) -> None:
        _check_between("timeout", self.timeout, "1s", "1h")
        _check_between("retry", self.retry, "1s", "1d")
        if self.memory is not None and self.memory < 80_000_000:
            raise Invalid("memory", "must be at least 80MB")


class HomeAssistant(Section, frozen=True):
    prefix: str = "homeassistant"

    def __post_init__(self) -> None:
        _check_prefix(self.prefix)


class Dashboard(Section, frozen=True):
    listen: str = "127.0.0.1:8780"
    token_file: Path | None = None
    token_env: str | None = None
    hosts: tuple[str, ...] = ()
    """Further names under which it may be reached, as through a reverse proxy."""

    def __post_init__(self) -> None:
        try:
            host, _ = self.address
        except ValueError as error:
            raise Invalid("listen", str(error)) from None
        if self.token_file and self.token_env:
            raise Invalid("token_env", "give either token_file or token_env")
        if not is_loopback(host) and not (self.token_file or self.token_env):
            raise Invalid(
                "listen", "listening beyond this machine needs a token: set token_file or token_env"
            )

    @property
    def address(self) -> tuple[str, int]:
        return parse_listen(self.listen)

    def token(self) -> str | None:
        return read_secret("dashboard token", self.token_file, self.token_env)


class Limits(Section, frozen=True):
    payload: Size = Size(256 * 1024)
    fields: Count = 1000
    """For each node."""
    name: Count = 256
    """Characters in the name of a node or a field."""
    text: Count = 1024
    """Characters in a text value."""
    series: Count = 20_000
    """For each stream."""
    strays: Count = 5000
    """Nodes of one stream that have yet to report in three slots."""
    samples: Count = 10_000
    """Readings of one node in one slot."""
    waiting: Count = 1_000_000
    """Values of one stream whose slots have not closed; each reading counts four more."""
    rejections: Count = 600
    """Published for each stream in a minute; the rest are counted."""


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
        _check_prefix(self.prefix)
        if not self.streams:
            raise Invalid("streams", "at least one stream is needed")
