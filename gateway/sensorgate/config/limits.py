"""Bounds on input."""

from typing import Annotated

from msgspec import Meta

from sensorgate.config.section import Section
from sensorgate.contracts.units import Size

Count = Annotated[int, Meta(ge=1)]


class Limits(Section, frozen=True):
    payload: Size = Size(256 * 1024)
    fields: Count = 1000
    """For each node."""
    name: Count = 256
    """Characters in the name of a node or a field."""
    text: Count = 1024
    """Characters in a text value."""
    series: Count = 20_000
    """For each stream."""
    strays: Count = 5000
    """Nodes of one stream that have yet to report in three slots."""
    samples: Count = 10_000
    """Readings of one node in one slot."""
    waiting: Count = 1_000_000
    """Values of one stream whose slots have not closed; each reading counts four more."""
    rejections: Count = 600
    """Published for each stream in a minute; the rest are counted."""
