"""Home Assistant's statistics, through its WebSocket API."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from math import isclose
from typing import Any, NamedTuple

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from sensorgate import api
from sensorgate_plugins.sinks._homeassistant.ledger import HOUR, Hours, Node
from sensorgate_plugins.sinks._web import TIMEOUT, Endpoint

_LONGEST_ANSWER = 64 * 2**20  # bytes; a large home's list of entities has a few million
_FIGURES = ("mean", "min", "max", "state", "sum")
_ARITHMETIC = 1  # a circular mean cannot be imported


class Statistic(NamedTuple):
    id: str
    unit: str | None
    unit_class: str | None
    mean_type: int
    has_sum: bool


class Recorder:
    def __init__(self, endpoint: Endpoint, token: str) -> None:
        self._host = endpoint.host
        self._number = 0
        url = f"{'wss' if endpoint.tls else 'ws'}://{endpoint.host}{endpoint.path}/api/websocket"
        with self._reaching():
            self._socket = connect(
                url, ssl=endpoint.tls, proxy=None, open_timeout=TIMEOUT, max_size=_LONGEST_ANSWER
            )
        try:
            with self._reaching():
                self._socket.recv(TIMEOUT)
            if self._exchange({"type": "auth", "access_token": token})["type"] != "auth_ok":
                raise api.TryLater("Home Assistant refused the token")
            self._list_entities()
        except BaseException:
            self.close()
            raise

    def statistic(self, node: Node, field: str) -> Statistic | None:
        """That of a series' entity, if it has one that can be mended."""
        for stream in (node.stream, *self._former_names.get(node.stream, ())):
            unique_id = api.home_assistant_id(node.gateway, stream, node.name, field)
            if unique_id in self._statistics:
                return self._statistics[unique_id]
        return None

    def compiled_until(self) -> int:
        """The end of the last hour that Home Assistant is seen to have summed up.

        A later hour must not be imported. Home Assistant would then fail to write that hour, for
        every entity.
        """
        ids = [statistic.id for statistic in self._statistics.values()]
        found = self._during(time.time() - 24 * HOUR, statistic_ids=ids) if ids else {}
        return max((int(rows[-1]["end"] / 1000) for rows in found.values() if rows), default=0)

    def read(self, statistic: Statistic, start: float, end: float) -> Hours:
        # Without this the answer is in the unit that the entity is shown in today.
        units = {statistic.unit_class: statistic.unit} if statistic.unit_class else {}
        found = self._during(start, end_time=_iso(end), statistic_ids=[statistic.id], units=units)
        return {
            int(row["start"] / 1000): {
                key: row[key] for key in _FIGURES if row.get(key) is not None
            }
            for row in found.get(statistic.id, [])
        }

    def shift_sums(self, statistic: Statistic, start: int, amount: float) -> None:
        """From that hour on, and for all that Home Assistant adds later."""
        self.call(
            "recorder/adjust_sum_statistics",
            statistic_id=statistic.id,
            start_time=_iso(start),
            adjustment=amount,
            adjustment_unit_of_measurement=statistic.unit,
        )

    def write(self, statistic: Statistic, hours: Hours) -> None:
        """Returns when the hours are stored. Home Assistant answers as soon as they are queued."""
        metadata = {
            "statistic_id": statistic.id,
            "source": "recorder",
            "name": None,
            "unit_of_measurement": statistic.unit,
            "unit_class": statistic.unit_class,
            "mean_type": statistic.mean_type,
            "has_sum": statistic.has_sum,
        }
        rows = [{"start": _iso(start)} | figures for start, figures in hours.items()]
        self.call("recorder/import_statistics", metadata=metadata, stats=rows)
        deadline = time.monotonic() + TIMEOUT
        while not agree(hours, self.read(statistic, min(hours), max(hours) + HOUR)):
            if time.monotonic() > deadline:
                raise api.TryLater(f"Home Assistant has not stored the hours of {statistic.id}")
            time.sleep(0.02)

    def call(self, command: str, **arguments: Any) -> Any:
        self._number += 1
        answer = self._exchange({"id": self._number, "type": command, **arguments})
        if not answer.get("success"):
            cause = answer.get("error", {}).get("message")
            raise api.TryLater(f"Home Assistant refused {command}: {cause}")
        return answer["result"]

    def close(self) -> None:
        self._socket.close()

    def _list_entities(self) -> None:
        self._former_names: dict[str, set[str]] = {}
        for device in self.call("config/device_registry/list"):
            if device.get("manufacturer") == "sensorgate" and device.get("model_id"):
                self._former_names.setdefault(device["model"], set()).add(device["model_id"])
        unique_ids = {
            entity["entity_id"]: entity["unique_id"]
            for entity in self.call("config/entity_registry/list")
            if entity["platform"] == "mqtt" and entity["unique_id"].startswith("sensorgate_")
        }
        self._statistics = {
            unique_ids[known["statistic_id"]]: Statistic(
                known["statistic_id"],
                known["statistics_unit_of_measurement"],
                known["unit_class"],
                known["mean_type"],
                known["has_sum"],
            )
            for known in self.call("recorder/get_statistics_metadata", statistic_ids=[*unique_ids])
            if known["statistic_id"] in unique_ids
            and (known["has_sum"] or known["mean_type"] == _ARITHMETIC)
        }

    def _during(self, start: float, **arguments: Any) -> Any:
        command = "recorder/statistics_during_period"
        return self.call(command, start_time=_iso(start), period="hour", **arguments)

    def _exchange(self, message: dict[str, Any]) -> Any:
        with self._reaching():
            self._socket.send(json.dumps(message))
            return json.loads(self._socket.recv(TIMEOUT))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, WebSocketException, json.JSONDecodeError) as error:
            raise api.TryLater(f"cannot reach Home Assistant at {self._host}: {error}") from None


def agree(wanted: Hours, stored: Hours) -> bool:
    return all(
        key in stored.get(start, ()) and isclose(stored[start][key], value, abs_tol=1e-9)
        for start, figures in wanted.items()
        for key, value in figures.items()
    )


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
