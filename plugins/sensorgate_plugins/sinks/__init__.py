"""The bundled sinks."""

PLUGINS: dict[str, str] = {}
