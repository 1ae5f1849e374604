"""Tells what a topic carries: JSON, SenML, line protocol, a bare value, or no readings."""

import re
from collections import Counter
from fnmatch import fnmatchcase
from typing import Any

from sensorgate.api import Message, Rejected, parse_value
from sensorgate.plugin_host import registry
from sensorgate.tools.init.traffic import Traffic

SAMPLE = 20
"""Messages of a topic."""

_COMMANDS_AND_LOGS = (
    "*/$*",
    *(f"*/{leaf}" for leaf in ("set", "get", "cmd", "command", "config", "debug", "log", "rpc")),
)
_PRESENCE = frozenset({"online", "offline", "connected", "disconnected"})


def format_of(topic: str, traffic: Traffic) -> str | None:
    """`json`, `senml`, `influx` or `bare`; None if the topic holds no readings."""
    announced = bool(traffic.catalogue.entities(topic))
    housekeeping = (*_COMMANDS_AND_LOGS, f"{traffic.discovery}/*")
    if not announced and any(fnmatchcase(topic, pattern) for pattern in housekeeping):
        return None
    payloads = (message.payload for message in traffic.topics[topic][:SAMPLE])
    formats = Counter(_format(payload, announced) for payload in payloads if payload)
    return formats.most_common(1)[0][0] if formats else None


def _format(payload: bytes, announced: bool) -> str | None:
    text = payload.decode(errors="replace").strip()
    if text.startswith("[") and _decodes("senml", payload) and re.search(r'"(bn|n)"\s*:', text):
        return "senml"
    if text.startswith(("{", "[")):
        return "json" if _decodes("json", payload) else None
    if "=" in text and _decodes("influx", payload):
        return "influx"
    if text.lower() in _PRESENCE:
        return None
    is_word = re.fullmatch(r'"?[\w-]{1,24}"?', text)
    return "bare" if announced or is_word or not isinstance(parse_value(text), str) else None


def _decodes(decoder: str, payload: bytes) -> bool:
    plugin: Any = registry.load(decoder)
    try:
        return any(reading.fields for reading in plugin().decode(Message("", payload)))
    except Rejected:
        return False
