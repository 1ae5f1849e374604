"""Rescues what it can from the records of a stream whose window cannot be restored."""

from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from sensorgate.config import StreamConfig
from sensorgate.contracts.exchange import Record
from sensorgate.engine.checkpoint.records import unpack_head
from sensorgate.engine.checkpoint.restoring import restore_part
from sensorgate.engine.part import Part
from sensorgate.engine.state.samples import Sample
from sensorgate.plugin_host import arrays


class Waiting(NamedTuple):
    node: str | None
    """None if the node's own record is lost."""
    sample: Sample


class Remains:
    """Each record is read by itself, so one that is damaged costs only what it held."""

    def __init__(self, records: list[Record]) -> None:
        self._by_part: defaultdict[str, list[Record]] = defaultdict(list)
        for record in records:
            self._by_part[record.part].append(record)

    def config(self) -> StreamConfig | None:
        with suppress(Exception):
            return StreamConfig.from_bytes(self._by_part["config"][0].value)
        return None

    def epoch(self) -> str:
        with suppress(Exception):
            return str(unpack_head(self._by_part["head"][0].value, Any)["epoch"])
        return ""

    def readings(self) -> list[Waiting]:
        """Those that were waiting for their slots, oldest first. Any layout will do."""
        names = {}
        for record in self._by_part["node"]:
            with suppress(Exception):
                index, name, *_ = arrays.unpack(record.value)
                names[index] = name
        found = []
        for record in self._by_part["open"]:
            with suppress(Exception):
                for _, index, (time, clock, *rest) in arrays.unpack(record.value)[-1]:
                    sample = msgspec.convert([time, int(clock), *rest], Sample)
                    found.append(Waiting(names.get(index), sample))
        return sorted(found, key=lambda each: each.sample.time)

    def restore_lasting(self, parts: list[Part]) -> None:
        for part in parts:
            if part.lasting:
                with suppress(Exception):
                    restore_part(part, self._by_part)
                    part.restored()
