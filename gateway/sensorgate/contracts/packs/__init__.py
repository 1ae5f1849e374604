"""Packs: many messages in few bytes, given back byte for byte. docs/pack-format.md has the format.

A message is cut into its values and its shape, which is the text around them (`shapes`). Few shapes
occur, so each is stored once. Each value is predicted from those before it, and only the difference
is stored (`prediction`). Like differences go in one column, and all is compressed (`container`).
"""

from sensorgate.contracts.packs.container import BadPack, BeyondUs
from sensorgate.contracts.packs.reading import unpack
from sensorgate.contracts.packs.writing import MAX_INPUT, pack

PACKED_KINDS = ("clean", "revised", "aggregate", "rejected")
"""The other kinds are never kept waiting."""

__all__ = ["MAX_INPUT", "PACKED_KINDS", "BadPack", "BeyondUs", "pack", "unpack"]
