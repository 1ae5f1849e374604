"""How to reach a broker."""

from pathlib import Path
from typing import Literal

from sensorgate.config.access import Address
from sensorgate.config.section import Invalid, Section, check_between
from sensorgate.contracts.units import Duration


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
        check_between("keepalive", self.keepalive, "1s", "18h")
        check_between("session_expiry", self.session_expiry, "0s", "3650d")

    @property
    def address(self) -> Address:
        return Address.parse(self.url)
