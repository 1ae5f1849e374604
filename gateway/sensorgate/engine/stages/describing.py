"""What devices have said of themselves: their titles, and their fields' units and kinds."""

from itertools import count

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from sensorgate.api import Declared, Kind, Reading
from sensorgate.engine.part import Shelf
from sensorgate.engine.stages.base import Stage
from sensorgate.engine.state.shared import State

_KINDS = (*Kind.NAMES, "amount")
_RESETS = ("never", "daily", "any")


class Description(Struct, array_like=True):
    node: str
    title: str | None = None
    fields: dict[str, Declared] = field(default_factory=dict)


class Describing(Stage):
    """By the node's name, since a device may be described before its first reading."""

    name = "describing"
    lasting = True
    knowing = True

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.shelf = Shelf("described")
        self.shelves = (self.shelf,)
        self.changed: set[str] = set()
        """The nodes that have said something new since `Identifying` last looked."""
        self._known: dict[str, tuple[int, Description]] = {}
        self._numbers = count()

    def title(self, node: str) -> str | None:
        return self._of(node).title

    def declared(self, node: str, name: str) -> Declared | None:
        return self._known[node][1].fields.get(name) if node in self._known else None

    def declarations(self, node: str) -> dict[str, Declared]:
        return self._of(node).fields

    def described(self, name: str, reading: Reading) -> None:
        if self._take(name, reading) and name in self.state.roster.nodes:
            self.changed.add(name)

    def _take(self, node: str, reading: Reading) -> bool:
        """Returns whether it says anything new."""
        state = self.state
        old = self._of(node)
        declared = reading.declared or {}
        if reading.title in (None, old.title) and declared.items() <= old.fields.items():
            return False
        longest = state.limits.name
        fields = dict(old.fields)
        for name, each in declared.items():
            room = name in fields or len(fields) < state.limits.fields
            if room and isinstance(each, Declared) and _text(name, longest) == name:
                fields[name] = _checked(each, longest)
        new = Description(node, _text(reading.title, longest) or old.title, fields)
        if new == old or _text(node, longest) != node:
            return False
        if node not in self._known:
            self._make_room()
        self._put(new)
        return True

    def restored(self) -> None:
        for number in self.shelf:
            found = msgspec.msgpack.decode(self.shelf.get(number) or b"", type=Description)
            self._known[found.node] = number, found
        self._numbers = count(max(self.shelf, default=-1) + 1)

    def _of(self, node: str) -> Description:
        return self._known[node][1] if node in self._known else Description(node)

    def _put(self, description: Description) -> None:
        known = self._known.get(description.node)
        number = known[0] if known else next(self._numbers)
        self._known[description.node] = number, description
        self.shelf.put(number, msgspec.msgpack.encode(description))

    def _make_room(self) -> None:
        """Of the nodes that have no series, only so many are kept, and the oldest goes first.

        An evicted node stays among them, as it may come back and not describe itself again.
        """
        nodes = self.state.roster.nodes
        if len(self._known) >= len(nodes) + self.state.limits.strays:
            oldest = next(name for name in self._known if name not in nodes)
            self.shelf.discard(self._known.pop(oldest)[0])


def _text(said: object, longest: int) -> str | None:
    return said[:longest].encode(errors="replace").decode() if isinstance(said, str) else None


def _checked(declared: Declared, longest: int) -> Declared:
    """Without what is no text or no known word, since it comes from a device."""
    return replace(
        declared,
        unit=_text(declared.unit, longest),
        quantity=_text(declared.quantity, longest),
        title=_text(declared.title, longest),
        kind=declared.kind if declared.kind in _KINDS else None,
        resets=declared.resets if declared.resets in _RESETS else None,
    )


def describing(state: State) -> Describing:
    """The stream's stage, for those who want a title or what a device declared."""
    found: Describing = state.parts[Describing.name]
    return found
