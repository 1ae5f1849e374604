"""Captures: MQTT traffic as JSON lines, one message a line."""

import base64
import codecs
import re
from collections.abc import Callable, Iterator
from datetime import UTC
from pathlib import Path
from typing import NamedTuple

import msgspec

from sensorgate.contracts.errors import UserError
from sensorgate.contracts.files import extension, opened, quoted
from sensorgate.contracts.times import format_time, parse_time

MAX_LINE = 16 * 2**20


class Captured(NamedTuple):
    arrival: float
    topic: str
    payload: bytes
    retain: bool


class _Line(msgspec.Struct, gc=False):
    topic: str
    time: str | float | None = None
    tst: str | float | None = None
    """The time, as `mosquitto_sub -F %j` names it."""
    payload: msgspec.Raw = msgspec.Raw()
    payload_base64: bytes | None = None
    retain: bool = False


_decode = msgspec.json.Decoder(_Line, strict=False).decode


def is_capture(path: Path) -> bool:
    return extension(path) in (".jsonl", ".ndjson", ".json")


def capture_line(arrival: float, topic: str, payload: bytes, retain: bool = False) -> bytes:
    """One line of a capture, with its line end."""
    try:
        body = {"payload": payload.decode()}
    except UnicodeDecodeError:
        body = {"payload_base64": base64.b64encode(payload).decode()}
    return (
        msgspec.json.encode(
            {"time": format_time(arrival), "topic": topic, **body, "retain": retain}
        )
        + b"\n"
    )


def read_capture(
    path: Path, warn: Callable[[str], object] = lambda text: None
) -> Iterator[Captured]:
    """The messages in the file's order. A last line that is cut off is left out with a warning."""
    with opened(path) as (file, _):
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
            if len(line) == MAX_LINE:
                raise UserError(f"{path}, line {number}: longer than {MAX_LINE // 2**20} MiB")
            # A power failure can leave zeros where the last writes should be.
            if not (text := line.removeprefix(codecs.BOM_UTF8).strip(b" \t\r\n\0")):
                continue
            try:
                yield _message(text)
            except (ValueError, RecursionError) as error:
                if number > 1 and not line.endswith(b"\n") and "truncated" in str(error):
                    warn(f"line {number} is cut off, and was left out")
                    return
                cause = "nested too deeply" if isinstance(error, RecursionError) else error
                raise UserError(
                    f"{path}, line {number}: {cause}; each line of a capture is one object, "
                    '{"time": "2026-03-04T10:15:00Z", "topic": "...", "payload": "..."}'
                ) from None


def _message(text: bytes) -> Captured:
    line = _decode(text)
    if (written := line.tst if line.time is None else line.time) is None:
        raise ValueError("it has no `time`")
    if line.time is None:  # Mosquitto 2.0 puts a Z between the local time and its offset
        written = re.sub("Z(?=[+-])", "", str(written))
    if (arrival := parse_time(written, UTC)) is None:
        raise ValueError(f"{quoted(str(written))} is not an ISO 8601 time")
    if line.payload_base64 is not None:
        return Captured(arrival, line.topic, line.payload_base64, line.retain)
    if not (payload := bytes(line.payload)):
        raise ValueError("it has neither `payload` nor `payload_base64`")
    # Other recorders write a JSON payload as it is, not as a string.
    if payload.startswith(b'"') or payload == b"null":
        payload = (msgspec.json.decode(payload) or "").encode()
    return Captured(arrival, line.topic, payload, line.retain)
