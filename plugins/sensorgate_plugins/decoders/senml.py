"""SenML, as JSON (RFC 8428)."""

import math
import re
from decimal import Decimal
from typing import Annotated, Any, Literal

from sensorgate import api
from sensorgate.api import Decoder, Message, Reading, Rejected, Value, option, parse_json

ABSOLUTE = 2**28
"""A smaller time is relative to now."""
VERSION = 10
_NUMBER = (int, float)
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("bn", "n", "bu", "u", "vs", "vd"), (str,)),
    **dict.fromkeys(("bt", "t", "bv", "v", "bs", "s", "bver"), _NUMBER),
    "vb": (bool,),
}
_URN = re.compile(r"(urn:[^:]*:[^:]*:.+)[:/]([^:/]+)")


class Senml(Decoder):
    """SenML packs in JSON (RFC 8428).

    The base name is the node and the name is the field; a record with no name is called by its unit, or `value`.
    A sum is the field `<name>.sum`. Where there is no base name, or it is a path such as `/3303/0/`, the node comes
    from the topic.
    """

    class Options(api.Options, frozen=True):
        node: Annotated[
            Literal["name", "topic"],
            option("With topic, the node always comes from the topic, and names are fields"),
        ] = "name"

    options: Options

    def decode(self, message: Message) -> list[Reading]:
        pack = parse_json(message.payload) if message.payload else []
        if not isinstance(pack, list):
            raise Rejected("a SenML pack is a JSON array")
        base: dict[str, Any] = {}
        found: dict[tuple[str | None, float], dict[str, Value]] = {}
        for written in pack:
            record = _checked(written)
            base |= {label: value for label, value in record.items() if label.startswith("b")}
            node, field = self._names(base.get("bn", ""), record.get("n", ""))
            field = field or record.get("u") or base.get("bu") or "value"
            if values := _values(field, base, record):
                found.setdefault((node, _sum(base.get("bt"), record.get("t", 0))), {}).update(
                    values
                )
        # A positive relative time cannot be a measurement's: the device counts from its boot, so the newest is now.
        now = max([0, *(time for _, time in found if time < ABSOLUTE)])
        return [
            Reading(fields, node, time)
            if time >= ABSOLUTE
            else Reading(fields, node, age=float(now - time))
            for (node, time), fields in sorted(found.items(), key=lambda entry: entry[0][1])
        ]

    def _names(self, base: str, name: str) -> tuple[str | None, str]:
        whole = base + name
        if self.options.node == "topic" or whole.startswith("/"):
            return None, whole.strip("/")
        if base and name:
            return base.rstrip(":/._-") or None, name.lstrip(":/")
        if split := _URN.fullmatch(whole):
            return split[1], split[2]
        return (
            (whole.rstrip(":/._-") or None, "")
            if base or whole.startswith("urn:")
            else (None, name)
        )


def _checked(record: Any) -> dict[str, Any]:
    """The labels that we know. A null is left out, as no reading."""
    if not isinstance(record, dict):
        raise Rejected("a SenML record is a JSON object")
    for label, value in record.items():
        if label.endswith("_"):
            raise Rejected(f"the SenML label '{label}' must be understood, and is not")
        if value is not None and label in _TYPES and type(value) not in _TYPES[label]:
            raise Rejected(f"the SenML label '{label}' has a value of the wrong type")
        if label in ("bt", "t") and value is not None and abs(value) > 1e19:
            raise Rejected(f"the SenML time '{label}' is out of range")
    if (record.get("bver") or VERSION) > VERSION:
        raise Rejected(f"SenML version {record['bver']} is newer than {VERSION}")
    return {
        label: value for label, value in record.items() if label in _TYPES and value is not None
    }


def _values(field: str, base: dict[str, Any], record: dict[str, Any]) -> dict[str, Value]:
    other = record.get("vb", record.get("vs", record.get("vd", "")))
    values = {} if other == "" else {field: other}
    if "v" in record:
        values[field] = _sum(base.get("bv"), record["v"])
    if "s" in record:
        values[f"{field}.sum"] = _sum(base.get("bs"), record["s"])
    return values


def _sum(base: float | None, offset: float) -> float:
    """Added as decimals, so that 0.1 and 0.2 make 0.3."""
    if not base:
        return offset
    if isinstance(base, int) and isinstance(offset, int):
        return base + offset
    total = float(Decimal(repr(base)) + Decimal(repr(offset)))
    if not math.isfinite(total):
        raise Rejected("a SenML value is out of range")
    return total
