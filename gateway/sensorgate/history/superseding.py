"""Decides which slots of a reclean are published, beside what the history already holds.

Only what has changed goes out. A reclean must also never do harm where it knows less than the
gateway once did: input may have been pruned, or have come before the history was turned on, and a
decoder may need a message from long before. So a stored reading gives way only to a reading, unless
there is a reason for it to be gone.
"""

from collections.abc import Collection, Iterator
from typing import Any

from msgspec.structs import replace

from sensorgate.history.blocks import Slot, seconds
from sensorgate.history.spans import Span

_ESTIMATES = ("imputed", "held", "missing")


class Superseding:
    def __init__(
        self, epoch: str, holes: list[Span], fields: Collection[str] | None = None
    ) -> None:
        self._epoch = epoch
        self._holes = holes
        self._fields = fields

    def changes(
        self, stored: dict[str, Slot], made: dict[str, Slot], misplaced: Collection[str]
    ) -> Iterator[Slot]:
        """For one node, in time order. Slots are given by their times.

        `misplaced` are the times of the stored slots that were made under other rules for decoding
        or placing input, so that today's rules may rightly find no reading there.
        """
        found = {slot.observed["time"] for slot in made.values() if slot.observed}
        for time in sorted(stored.keys() | made.keys(), key=seconds):
            old = stored.get(time)
            new = made.get(time)
            whole = not any(hole.holds(seconds(time)) for hole in self._holes)
            if old is None:
                if new and (whole or new.observed) and self._differs(None, new):
                    yield new
                continue
            moved = old.observed is not None and old.observed["time"] in found
            explained = whole and (time in misplaced or (moved and not (new and new.observed)))
            if not explained and (new is None or _loses_a_reading(old, new, whole)):
                continue
            if new and not (whole and time in misplaced):
                new = _with_the_rest(old, new)
            new = self._covering(old, new)
            if self._differs(old, new):
                yield new

    def _covering(self, old: Slot, new: Slot | None) -> Slot:
        """With a word on every field and remark of the old, for databases that merge them."""
        new = new or replace(
            old, epoch=self._epoch, revision=1, observed=None, fields={}, quality={}
        )
        gone = [name for name in old.fields if name not in new.fields]
        quality = {name: {"status": "measured"} for name in old.quality} | new.quality
        return replace(
            new,
            fields=new.fields | dict.fromkeys(gone),
            quality=quality | {name: {"status": "missing"} for name in gone},
        )

    def _differs(self, old: Slot | None, new: Slot) -> bool:
        names = new.fields if self._fields is None else new.fields.keys() & self._fields
        return any(old is None or _content(old, name) != _content(new, name) for name in names)


def _with_the_rest(old: Slot, new: Slot) -> Slot:
    """A field that the reclean has not met, such as a door last opened long before, is kept."""
    quality = {name: each for name, each in old.quality.items() if name not in new.fields}
    return replace(new, fields=old.fields | new.fields, quality=quality | new.quality)


def _loses_a_reading(old: Slot, new: Slot, whole: bool) -> bool:
    if old.observed is None:
        # An estimate that was made from readings which are no longer here is the better one.
        return not whole and new.observed is None
    if new.observed is None:
        return True
    return not whole and any(_is_read(old, name) and not _is_read(new, name) for name in old.fields)


def _is_read(slot: Slot, name: str) -> bool:
    return name in slot.fields and slot.status(name) not in _ESTIMATES


def _content(slot: Slot, name: str) -> tuple[bool, Any, dict[str, Any]]:
    remarks = {"status": "measured"} | slot.quality.get(name, {})
    return name in slot.fields, slot.fields.get(name), remarks
