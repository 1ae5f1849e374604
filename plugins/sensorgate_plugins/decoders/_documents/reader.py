"""The decoders' way in: a document's node, time and fields."""

from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from sensorgate import api
from sensorgate.api import Declared, Message, Reading, Rejected, flatten, option, parse_value
from sensorgate_plugins.decoders._documents.keys import Role, is_label, is_moment, is_word, role_of
from sensorgate_plugins.decoders._documents.lists import Entry, Unfolding
from sensorgate_plugins.decoders._documents.senders import Fields, Senders, naming_fields
from sensorgate_plugins.decoders._documents.units import name_by_unit
from sensorgate_plugins.decoders._nodes import NodeKeeper
from sensorgate_plugins.decoders._payloads import stamp

TIME_KEYS = ("time", "ts", "timestamp", "Time", "Timestamp", "TS", "TIME", "TIMESTAMP")


class _Shape(NamedTuple):
    """What the names of a reading's fields say."""

    value: str | None
    labels: tuple[str, ...]
    """The fields that may say what `value` is."""
    units: tuple[tuple[str, str], ...]
    """A value's field, and the field with its unit."""
    plain: bool
    """No name says anything of another field, or of the sender."""


class DocumentDecoder(NodeKeeper):
    """A decoder whose readings are in a JSON document of the user's own design."""

    class Options(api.Options, frozen=True):
        node: Annotated[
            str | None, option("Path of the node's name; by default it comes from the topic")
        ] = None
        time: Annotated[str | None, option("Path of the timestamp")] = None
        fields: Annotated[
            str | None, option("Path of the object that holds the readings; by default the top")
        ] = None
        keys: Annotated[
            tuple[str, ...] | None,
            option("Further keys whose values tell series apart; with [], none is looked for"),
        ] = None

    options: Options

    def start(self) -> None:
        super().start()
        self._senders = Senders(self)
        self._has_options = self.options != self.Options()
        self._works_out = self.options.keys != ()

    def read(
        self, documents: list[dict[str, Any]], message: Message, sent: Reading | None = None
    ) -> list[Reading]:
        """The readings in a message's objects. `sent` has the node and time of their envelope."""
        usual = (sent and sent.node) or message.node or message.topic
        groups = [self._readings(document, message, usual, sent) for document in documents]
        if self._works_out and not sent:
            self._tell_senders_apart(groups, usual, message.arrival or 0.0)
        return [reading for group in groups for reading in group]

    def read_plain(self, document: dict[str, Any], message: Message) -> Reading | None:
        """The quick way for the usual document, in which each key is simply a field."""
        if self._has_options or message.field or not _shape_of(tuple(document)).plain:
            return None
        if message.payload.count(b"{") > 1 or b"[" in message.payload:
            return None
        time = self._take_time(document, message.node or message.topic)
        return Reading(flatten(document), None, stamp(time))

    def read_list(self, values: list[Any], name: str, message: Message) -> Fields:
        """The fields in a message that is a list of bare values."""
        unfolding = Unfolding(self, message.node or message.topic, self.options.keys)
        unfolding.add(values, (name,), unfolding.now)
        return unfolding.now.fields

    def _readings(
        self, document: dict[str, Any], message: Message, usual: str, sent: Reading | None
    ) -> list[Reading]:
        """The document's own reading is the last, after those in its lists."""
        node = self._take_node(document) or (sent.node if sent else None)
        owner = node or usual
        time = _take(document, self.options.time) if self.options.time else None
        if sent and time is None:
            time = sent.time
        elif not (sent or self.options.time):
            time = self._take_time(document, owner)
        content = self._take_content(document)
        # A list is rare, and looking for its bracket is far quicker than walking the document.
        if message.payload.find(b"[", 1) < 0:
            entry = Entry(time, fields=flatten(content))
            blank = content.get("value", 0) is None
            return [self._reading(entry, {}, node, owner, message, blank)]
        unfolding = Unfolding(self, owner, self.options.keys)
        unfolding.now.time = time
        unfolding.add(content, (), unfolding.now)
        entries = [*unfolding.timed.values(), unfolding.now]
        return [self._reading(entry, unfolding.units, node, owner, message) for entry in entries]

    def _take_node(self, document: dict[str, Any]) -> str | None:
        if not self.options.node:
            return None
        node = _take(document, self.options.node)
        if node is None or isinstance(node, dict | list):
            raise Rejected(f"no node name at '{self.options.node}'")
        return str(node)

    def _take_time(self, document: dict[str, Any], node: str) -> Any:
        for key in TIME_KEYS:
            if key in document and (key.lower() != "time" or self._is_clock(document[key], node)):
                return document.pop(key)
        return None

    def _is_clock(self, value: Any, node: str) -> bool:
        """A small number called `time` is a duration, unless the node has sent a date there."""
        if not is_moment(value):
            number = parse_value(value) if type(value) is str else value
            return type(number) not in (int, float) or f"clock\n{node}" in self.nodes
        self.note(f"clock\n{node}", True)
        return True

    def _take_content(self, document: dict[str, Any]) -> dict[str, Any]:
        if not self.options.fields:
            return document
        content = _take(document, self.options.fields)
        if isinstance(content, list):
            return {self.options.fields.rpartition(".")[2]: content}
        if not isinstance(content, dict):
            raise Rejected(f"no object at '{self.options.fields}'")
        return content

    def _reading(
        self,
        entry: Entry,
        units: dict[str, str],
        node: str | None,
        owner: str,
        message: Message,
        blank: bool = False,
    ) -> Reading:
        """With `blank`, its `value` was null, but the rest is still about that value."""
        fields = entry.fields
        shape = _shape_of((*fields, "value") if blank else tuple(fields))
        label = self._take_label(fields, shape)
        if not (label or units or shape.units or message.field):
            return Reading(fields, node, stamp(entry.time), stored=entry.logged)
        units = units | {
            name: str(fields[key]) for name, key in shape.units if is_word(fields[key])
        }
        if label:
            for name, key in shape.units:
                if name == shape.value and name in units:
                    del fields[key]
        senders = naming_fields(tuple(fields))
        named: Fields = {}
        declared = {}
        for key, value in fields.items():
            name = key if key in senders else _under(label, key, key == shape.value)
            name = _under(message.field, name, name == "value")
            if key in units:
                name = name_by_unit(self, owner, name, units[key])
                declared[name] = Declared(unit=units[key])
            named[name] = value
        time = stamp(entry.time)
        return Reading(named, node, time, declared=declared or None, stored=entry.logged)

    def _take_label(self, fields: Fields, shape: _Shape) -> str | None:
        """What the reading says that it is of, as `soc` in {"type": "soc", "value": 80}."""
        keys = [key for key in self.options.keys or () if key in fields]
        if self._works_out:
            keys += [key for key in shape.labels if key not in keys and _is_type(key, fields[key])]
        return ".".join(str(fields.pop(key)) for key in keys) if keys else None

    def _tell_senders_apart(self, groups: list[list[Reading]], usual: str, now: float) -> None:
        owns = [group[-1] for group in groups]
        if len(owns) > 1 and len({own.node for own in owns}) == 1:
            simultaneous = len({own.time for own in owns}) == 1
            self._senders.compare(owns[0].node or usual, [own.fields for own in owns], simultaneous)
        for group in groups:
            if naming_fields(tuple(group[-1].fields)):
                node = self._senders.node_of(group[-1].node or usual, group, now)
                for reading in group if node != usual else ():
                    reading.node = node


@lru_cache(maxsize=1024)
def _shape_of(names: tuple[str, ...]) -> _Shape:
    values = {}
    units = {}
    for name in names:
        parent, _, key = name.rpartition(".")
        if role_of(key) is Role.VALUE:
            values[parent] = name
        elif role_of(key) is Role.UNIT:
            units[parent] = name
    labels = [name for name in names if role_of(name) is Role.TYPE]
    labels = labels or [name for name in names if name.lower() in ("name", "sensor")]
    labels += [name for name in names if name.lower() in ("channel", "ch")]
    value = values.get("")
    # Beside other readings, `v` is a voltage or a version.
    if value is None or (value == "v" and not all(map(role_of, names))):
        labels = []
    pairs = tuple((name, units[parent]) for parent, name in values.items() if parent in units)
    plain = not (labels or pairs or naming_fields(names))
    return _Shape(value, tuple(sorted(labels)), pairs, plain)


def _is_type(key: str, value: Any) -> bool:
    """A number under `sensor` may be a second reading."""
    return is_word(value) if role_of(key) is Role.NAME else is_label(value)


def _under(prefix: str | None, name: str, is_value: bool) -> str:
    if not prefix:
        return name
    return prefix if is_value or name == prefix else f"{prefix}.{name}"


def _take(document: Any, path: str) -> Any:
    """Remove and return what is at a dotted path; None if nothing is."""
    if not isinstance(document, dict):
        return None
    if path in document:
        return document.pop(path)
    head, _, rest = path.partition(".")
    return _take(document.get(head), rest) if rest else None
