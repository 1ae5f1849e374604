"""Turns JSON documents of any shape into readings, so that no two series merge.

Four things can tell series apart, besides the topic and the key:

- the names of a list's items (`lists`);
- a key that says what `value` is, as in {"type": "soc", "value": 80} (`reader`);
- a key whose values stand for several senders on one topic (`senders`, `watch`, `turns`);
- the unit, where one name comes with several (`units`).

What a message cannot show by itself is learned from others, and kept in the decoder's notes.
"""

from sensorgate.api.documents.flattening import flatten
from sensorgate.api.documents.reader import DocumentDecoder
from sensorgate.api.documents.units import name_by_unit

__all__ = ["DocumentDecoder", "flatten", "name_by_unit"]
