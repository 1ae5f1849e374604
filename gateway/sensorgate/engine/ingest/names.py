"""The names that a stream's nodes go by."""

from sensorgate.config import Limits, StreamConfig

_MAX_CACHED = 50_000


class NodeNames:
    def __init__(self, config: StreamConfig, limits: Limits) -> None:
        self._config = config
        self._longest = limits.name
        self._aliases = {
            alias: name for name, node in config.nodes.items() for alias in node.aliases
        }
        self._cache: dict[str, str | None] = {}

    def resolve(self, name: str) -> str | None:
        """The node's own name, or None if the node is not for this stream."""
        if name in self._cache:
            return self._cache[name]
        if len(name) > self._longest:
            return name  # it is refused when it is admitted
        if len(self._cache) >= _MAX_CACHED:
            self._cache.clear()
        known = self._aliases.get(name, name)
        self._cache[name] = None if self._config.ignores(known) else known
        return self._cache[name]
