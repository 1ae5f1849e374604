"""The bundled transforms."""

PLUGINS: dict[str, str] = {}
