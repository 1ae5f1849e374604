"""The settings of a centre, which `sensorgate collect` runs."""

from typing import Protocol

from msgspec.structs import force_setattr

from sensorgate.config.brokers import Broker
from sensorgate.config.delivery import Upstream
from sensorgate.config.section import Invalid, Section, check_prefix
from sensorgate.contracts.topics import is_under
from sensorgate.contracts.units import Size

GATEWAY_PREFIX = "sensorgate"
CENTRE_PREFIX = "sensorgate-centre"


class Collect(Section, frozen=True):
    share: str | None = None
    """Centres that give the same name share the work, through the broker's shared subscriptions."""
    max_unpacked: Size = Size(16_000_000)
    """A pack that holds more than this is refused."""

    def __post_init__(self) -> None:
        name = self.share
        if name is not None and (not name or not name.isprintable() or set(name) & set("/+#")):
            raise Invalid("share", "must be a name with no /, + or #")
        if self.max_unpacked < 10_000:
            raise Invalid("max_unpacked", "must be at least 10KB")


class _Centre(Protocol):
    """The part of the whole configuration that is checked here."""

    @property
    def gateways(self) -> tuple[str, ...]: ...
    @property
    def prefix(self) -> str: ...
    @property
    def source(self) -> Broker: ...
    @property
    def upstream(self) -> Upstream: ...
    @property
    def streams(self) -> object: ...
    @property
    def sinks(self) -> object: ...


def settle_centre(config: _Centre) -> None:
    """Check a configuration that has `gateways`, and give it a prefix that is no gateway's."""
    if config.streams:
        raise Invalid("gateways", "a centre has no streams; give `run` and `collect` a file each")
    for gateway in config.gateways:
        try:
            check_prefix("/".join("any" if part == "+" else part for part in gateway.split("/")))
        except Invalid:
            cause = f"'{gateway}' is not a prefix; write one like sensorgate/barn or sensorgate/+"
            raise Invalid("gateways", cause) from None
    if not (config.upstream.url or config.sinks):
        raise Invalid("gateways", "a centre needs somewhere to deliver: `upstream` or `sinks`")
    if config.upstream.pack or config.upstream.batch:
        raise Invalid("upstream", "a centre passes messages on as they are, with no pack or batch")
    if config.prefix == GATEWAY_PREFIX:
        force_setattr(config, "prefix", CENTRE_PREFIX)  # type: ignore[arg-type]
    if covered := [gateway for gateway in config.gateways if is_under(gateway, config.prefix)]:
        raise Invalid("prefix", f"is the centre's own, and must not cover the gateway {covered[0]}")
