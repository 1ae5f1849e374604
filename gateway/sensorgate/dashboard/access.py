"""Who may read the dashboard."""

import hmac
from email.message import Message
from http import HTTPStatus
from urllib.parse import urlsplit

from sensorgate.config import Dashboard
from sensorgate.config.access import is_loopback

SAFETY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Access:
    """The token travels in a header, since a browser can be tricked into sending a cookie."""

    def __init__(self, settings: Dashboard) -> None:
        self._token = settings.token()
        self._hosts = {_hostname(host) for host in settings.hosts} - {""}

    def check_host(self, headers: Message) -> None:
        """Under DNS rebinding a stranger's page shares our origin, but cannot hide its name."""
        host = _hostname(headers.get("Host", "localhost"))
        if not (self._token or is_loopback(host) or host in self._hosts):
            raise Refusal(
                HTTPStatus.FORBIDDEN,
                "Unknown host name. Use localhost, or list it in dashboard.hosts.",
            )

    def check_reader(self, headers: Message) -> None:
        followed_link = headers.get("Sec-Fetch-Dest") == "document"
        if not followed_link and _from_another_origin(headers):
            raise Refusal(HTTPStatus.FORBIDDEN, "Pages from other origins may not read this.")
        if self._token:
            scheme, _, offered = str(headers.get("Authorization", "")).partition(" ")
            # Headers arrive decoded as Latin-1.
            matches = hmac.compare_digest(
                offered.strip().encode("latin-1", "replace"), self._token.strip().encode()
            )
            if scheme.lower() != "bearer" or not matches:
                raise Refusal(
                    HTTPStatus.UNAUTHORIZED, "Send the token as 'Authorization: Bearer TOKEN'."
                )


def _from_another_origin(headers: Message) -> bool:
    if site := headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != headers.get("Host")


def _hostname(authority: str) -> str:
    try:
        return urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""
