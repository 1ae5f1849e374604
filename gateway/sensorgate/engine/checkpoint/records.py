"""The layout of the records that are not a part's own."""

import zlib
from typing import Any

from msgspec import Struct

from sensorgate.engine.ingest.timing import Timing
from sensorgate.engine.state.heard import NEVER
from sensorgate.engine.state.samples import Sample
from sensorgate.plugin_host import arrays

VERSION = 2


class Head(Struct):
    version: int
    epoch: str
    sequence: int
    """The number of the checkpoint that wrote it."""
    newest: int | None
    first: int
    width: int
    floor: int
    blameless: int
    timings: dict[int, Timing]
    nodes: dict[str, Any]
    """When each node was heard."""
    memories: dict[str, dict[str, Any]]
    sealed: int = NEVER
    relative: bool = False
    """`memories` is a difference; see the module of that name."""


class Open(Struct, array_like=True):
    timings: dict[int, Timing]
    """Of the nodes that these readings came from."""
    samples: list[tuple[int, int, Sample]]


def pack_head(head: object) -> bytes:
    return zlib.compress(arrays.pack(head), 1)


def unpack_head(record: bytes, kind: Any = Head) -> Any:
    return arrays.unpack(zlib.decompress(record), kind)
