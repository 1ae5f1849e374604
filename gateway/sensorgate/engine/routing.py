"""Which streams a topic is for."""

from collections.abc import Mapping

from sensorgate.config import StreamConfig
from sensorgate.contracts.topics import Pattern
from sensorgate.engine.output import Output

Route = tuple[str, str | None, str | None]
"""A stream, and the node and the field that its pattern matched."""
_MAX_CACHED = 50_000
_LONGEST_CACHED = 256  # characters


class Router:
    def __init__(self, streams: Mapping[str, StreamConfig], output: Output) -> None:
        self._patterns = {name: list(map(Pattern, each.topics)) for name, each in streams.items()}
        self._output = output
        self._cache: dict[str, list[Route]] = {}

    def routes(self, topic: str) -> list[Route]:
        routes = self._cache.get(topic)
        if routes is None:
            routes = self._match(topic)
            if len(self._cache) >= _MAX_CACHED:
                self._cache.clear()
            if len(topic) <= _LONGEST_CACHED:
                self._cache[topic] = routes
        return routes

    def _match(self, topic: str) -> list[Route]:
        if f"{topic}/".startswith(self._output.own_topics):
            return []
        routes = []
        for name, patterns in self._patterns.items():
            if found := next(filter(None, (pattern.match(topic) for pattern in patterns)), None):
                routes.append((name, *found))
        return routes
