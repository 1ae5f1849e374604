"""The engine: messages and the time go in, messages come out. It has no I/O and no clock.

A reading's way is `ingest` (decoding, its time, its slot), then `stages` as its slot closes. They
work on `state`, which `checkpoint` turns into records for the store.
"""

from sensorgate.engine.core import Engine
from sensorgate.engine.placer import Placer
from sensorgate.engine.replay import Placed

__all__ = ["Engine", "Placed", "Placer"]
