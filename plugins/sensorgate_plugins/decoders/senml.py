"""SenML, as JSON (RFC 8428)."""

import math
import re
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

from sensorgate import api
from sensorgate.api import (
    Declared,
    Message,
    Reading,
    Rejected,
    Value,
    name_by_unit,
    option,
    parse_json,
)
from sensorgate_plugins.decoders._nodes import NodeKeeper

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


class _Record(NamedTuple):
    node: str | None
    name: str
    unit: str | None
    time: float
    labels: dict[str, Any]
    """With the base fields that apply."""


class Senml(NodeKeeper):
    """SenML packs in JSON (RFC 8428).

    The base name is the node and the name is the field. A record with no name is called by its
    unit, or `value`; a name that comes in several units becomes `<name>.<unit>`. A sum is the field
    `<name>.sum`. Where there is no base name, or it is a path such as `/3303/0/`, the node comes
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
        records = self._records(pack)
        for record in records:  # so that the first of two units is already named as one of two
            self._field(record, message)
        found: dict[tuple[str | None, float], Reading] = {}
        for record in sorted(records, key=lambda record: record.time):
            field = self._field(record, message)
            reading = found.setdefault((record.node, record.time), Reading({}, record.node))
            reading.fields.update(_values(field, record.labels))
            if record.unit and "v" in record.labels:
                reading.declared = {**(reading.declared or {}), field: Declared(unit=record.unit)}
        # No measurement lies ahead. With positive relative times, the device counts from its boot.
        now = max([0, *(time for _, time in found if time < ABSOLUTE)])
        for (_, time), reading in found.items():
            if time >= ABSOLUTE:
                reading.time = time
            else:
                reading.age = float(now - time)
        return list(found.values())

    def _records(self, pack: list[Any]) -> list[_Record]:
        """Those that have a value."""
        base: dict[str, Any] = {}
        records = []
        for written in pack:
            labels = base | _checked(written)
            base = {label: value for label, value in labels.items() if label.startswith("b")}
            if _values("", labels):
                node, name = self._names(labels.get("bn", ""), labels.get("n", ""))
                unit = labels.get("u") or labels.get("bu")
                time = _sum(labels.get("bt"), labels.get("t", 0))
                records.append(_Record(node, name, unit, time, labels))
        return records

    def _field(self, record: _Record, message: Message) -> str:
        if not (record.name and record.unit):
            return record.name or record.unit or "value"
        node = record.node or message.node or message.topic
        return name_by_unit(self.nodes, node, record.name, record.unit)

    def _names(self, base: str, name: str) -> tuple[str | None, str]:
        whole = base + name
        if self.options.node == "topic" or whole.startswith("/"):
            return None, whole.strip("/")
        if base and name:
            return base.rstrip(":/._-") or None, name.lstrip(":/")
        if split := _URN.fullmatch(whole):
            return split[1], split[2]
        if base or whole.startswith("urn:"):
            return whole.rstrip(":/._-") or None, ""
        return None, name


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


def _values(field: str, record: dict[str, Any]) -> dict[str, Value]:
    other = record.get("vb", record.get("vs", record.get("vd", "")))
    values = {} if other == "" else {field: other}
    if "v" in record:
        values[field] = _sum(record.get("bv"), record["v"])
    if "s" in record:
        values[f"{field}.sum"] = _sum(record.get("bs"), record["s"])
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
