"""Turns JSON documents of any shape into readings, so that no two series merge.

Four things can tell series apart, besides the topic and the key:

- the names of a list's items (`lists`);
- a key that says what `value` is, as in {"type": "soc", "value": 80} (`reader`);
- a key that names the sender, where several share a topic (`senders`);
- the unit, where one name comes with several (`units`).

What a message cannot show by itself is learned from those before it, and kept in the
decoder's notes.
"""

from sensorgate_plugins.decoders._documents.reader import DocumentDecoder
from sensorgate_plugins.decoders._documents.units import name_by_unit

__all__ = ["DocumentDecoder", "name_by_unit"]
