"""InfluxDB's HTTP API, and what its answers mean for the queue."""

import gzip
import json
from base64 import b64encode
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NamedTuple
from urllib.parse import urlencode

from sensorgate import api
from sensorgate_plugins.sinks._influxdb.points import Stale
from sensorgate_plugins.sinks._web import TIMEOUT, Endpoint

_LINES_A_REQUEST = 5000  # what InfluxDB's makers advise
_DELETES_A_REQUEST = 200  # few enough to end within the timeout
_LONGEST_ANSWER = 2**20  # bytes
_EXCERPT = 150  # characters
_FAULTS_OF_A_RECORD = (400, 413, 422)
_NAME_QUOTE = '"'
_EXPIRED = ("points beyond retention policy", "outside retention policy")


class _Answer(NamedTuple):
    status: int
    text: str
    retry_after: str

    def __str__(self) -> str:
        text = " ".join(self.text.split())
        if len(text) > 2 * _EXCERPT:  # it quotes the line, and gives the cause last
            text = f"{text[:_EXCERPT]}…{text[-_EXCERPT:]}"
        return f"InfluxDB answered {self.status}: {text}"

    def as_delay(self) -> api.TryLater:
        seconds = float(self.retry_after) if self.retry_after.isdecimal() else None
        return api.TryLater(str(self), seconds)


class Server:
    def __init__(self, endpoint: Endpoint, version: int, database: str, org: str | None) -> None:
        self._endpoint = endpoint
        self._version = version
        self._database = database
        self._bucket = {"bucket": database} | ({"org": org} if org else {})
        self._headers: dict[str, str] = {}
        # http.client follows no redirect, which would turn a write into a read that succeeds.
        self._connection = (
            HTTPSConnection(endpoint.host, timeout=TIMEOUT, context=endpoint.tls)
            if endpoint.tls
            else HTTPConnection(endpoint.host, timeout=TIMEOUT)
        )

    def use_token(self, token: str) -> None:
        if not (token.isascii() and token.isprintable()):
            raise api.UserError("the token must be one line of ASCII")
        self._headers["Authorization"] = f"{'Bearer' if self._version == 3 else 'Token'} {token}"

    def use_password(self, username: str, password: str) -> None:
        pair = b64encode(f"{username}:{password}".encode()).decode()
        self._headers["Authorization"] = f"Basic {pair}"

    def write(self, lines: list[str]) -> None:
        for start in range(0, len(lines), _LINES_A_REQUEST):
            text = "\n".join(lines[start : start + _LINES_A_REQUEST])
            answer = self._write(text)
            if self._version == 1 and "database not found" in answer.text:
                self._query(f"CREATE DATABASE {_quoted(self._database, _NAME_QUOTE)}")
                answer = self._write(text)
            # The rest was written, and the user has asked not to keep points as old as these.
            expired = any(words in answer.text for words in _EXPIRED)
            if answer.status == HTTPStatus.NO_CONTENT or expired:
                continue
            # A proxy says 400 too, but not in JSON, and then of every record.
            ours = answer.text.startswith("{") or answer.status == 413
            if answer.status in _FAULTS_OF_A_RECORD and ours:
                raise api.BadRecord(str(answer))
            raise answer.as_delay()

    def delete(self, stale: list[Stale]) -> None:
        """Version 3 cannot delete points."""
        if self._version == 1:
            for start in range(0, len(stale), _DELETES_A_REQUEST):
                self._query(";".join(map(_statement, stale[start : start + _DELETES_A_REQUEST])))
        elif self._version == 2:
            for points in stale:
                headers = {"Content-Type": "application/json"}
                answer = self._post("/api/v2/delete", self._bucket, _predicate(points), headers)
                if answer.status != HTTPStatus.NO_CONTENT:
                    raise answer.as_delay()

    def close(self) -> None:
        self._connection.close()

    def _write(self, text: str) -> _Answer:
        body = gzip.compress(text.encode(), compresslevel=3)
        headers = {"Content-Encoding": "gzip", "Content-Type": "text/plain; charset=utf-8"}
        if self._version == 1:
            return self._post("/write", {"db": self._database}, body, headers)
        return self._post("/api/v2/write", self._bucket | {"precision": "ns"}, body, headers)

    def _query(self, statements: str) -> None:
        body = urlencode({"q": statements}).encode()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        answer = self._post("/query", {"db": self._database}, body, headers)
        failed = answer.status != HTTPStatus.OK or '"error"' in answer.text
        if failed and "database not found" not in answer.text:
            raise answer.as_delay()

    def _post(
        self, path: str, query: dict[str, str], body: bytes, headers: dict[str, str]
    ) -> _Answer:
        target = f"{self._endpoint.path}{path}?{urlencode(query)}"
        reused = self._connection.sock is not None
        try:
            self._connection.request("POST", target, body, self._headers | headers)
            response = self._connection.getresponse()
            text = response.read(_LONGEST_ANSWER).decode(errors="replace")
        except (OSError, HTTPException) as error:
            self.close()
            if reused and not isinstance(error, TimeoutError):  # it was closed while idle
                return self._post(path, query, body, headers)
            raise api.TryLater(f"cannot reach {self._endpoint.host}: {error}") from None
        return _Answer(response.status, text, response.getheader("Retry-After", ""))


def _statement(stale: Stale) -> str:
    tags = " AND ".join(f'"{key}" = {_quoted(name)}' for key, name in stale.tags.items())
    return f"DELETE FROM {stale.measurement} WHERE {tags} AND time = '{stale.time.isoformat()}'"


def _predicate(stale: Stale) -> bytes:
    tags = {"_measurement": stale.measurement} | stale.tags
    request = {
        "start": stale.time.isoformat(),
        "stop": stale.time.isoformat(),
        "predicate": " AND ".join(f'"{key}"="{name}"' for key, name in tags.items()),
    }
    return json.dumps(request).encode()


def _quoted(text: str, quote: str = "'") -> str:
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote
