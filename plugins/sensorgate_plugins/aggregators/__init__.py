"""The bundled aggregators."""

PLUGINS: dict[str, str] = {
    "summary": "summary:Summary",
    "deadband": "deadband:Deadband",
    "sdaf": "sdaf:Sdaf",
}
