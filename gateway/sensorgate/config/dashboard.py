"""Where the dashboard listens, and for whom."""

from pathlib import Path

from sensorgate.config.access import is_loopback, parse_listen, read_secret
from sensorgate.config.section import Invalid, Section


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
