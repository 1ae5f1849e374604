"""The decoders' way in: a document's node, time and fields."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from sensorgate.api import plugins
from sensorgate.api.decoding import (
    Declared,
    Decoder,
    Message,
    Notes,
    Reading,
    Rejected,
    parse_value,
)
from sensorgate.api.documents.flattening import flatten
from sensorgate.api.documents.keys import (
    Role,
    is_label,
    is_moment,
    is_word,
    names_a_sender,
    role_of,
)
from sensorgate.api.documents.lists import Unfolding
from sensorgate.api.documents.rows import Fields
from sensorgate.api.documents.senders import Senders, name_after
from sensorgate.api.documents.shapes import Shape, shape_of
from sensorgate.api.documents.units import name_by_unit
from sensorgate.api.plugins import option

_MAYBE_TIME = ("time", "Time", "TIME")
_STAMPS = (str, int, float)
_WHOLE = (int, bool)
_LIST_OF_OBJECTS = re.compile(rb"\[\s*\{")


class DocumentDecoder(Decoder):
    """A decoder whose readings are in a JSON document of the user's own design.

    Its `decode` finds the document, and hands it to `read`.
    """

    class Options(plugins.Options, frozen=True):
        node: Annotated[
            str | None, option("Path of the node's name; by default it comes from the topic")
        ] = None
        time: Annotated[str | None, option("Path of the timestamp")] = None
        fields: Annotated[
            str | None, option("Path of the object that holds the readings; by default the top")
        ] = None
        senders: Annotated[
            tuple[str, ...], option("Keys whose values name the senders that share a topic")
        ] = ()
        keys: Annotated[
            tuple[str, ...] | None,
            option("Keys whose values go before the fields' names; with [], none is looked for"),
        ] = None

    options: Options

    def start(self) -> None:
        self._notes = Notes()
        self._clocks = Notes()
        """The nodes that have sent a date under `time`."""
        self._senders = Senders(self.stream.period)
        self._has_options = self.options != self.Options()
        self._works_out = self.options.keys != ()

    def save(self) -> Mapping[str, Any]:
        return {"nodes": self._notes, "clocks": self._clocks, **self._senders.save()}

    def load(self, state: Mapping[str, Any]) -> None:
        self._notes.update(state.get("nodes", {}))
        self._clocks.update(state.get("clocks", {}))
        self._senders.load(state)

    @property
    def found_keys(self) -> list[str]:
        """Those by which it has told senders apart."""
        return self._senders.keys

    def read(
        self, document: dict[str, Any], message: Message, sent: Reading | None = None
    ) -> list[Reading]:
        """The readings in a message's object. `sent` has the node and time of its envelope."""
        if sent or self._has_options or message.field:
            return self.read_several([document], message, sent)
        # The usual document is flat, and needs no copy: each of its keys is a field.
        node = message.node or message.topic
        shape = shape_of(tuple(document))
        time = None
        if shape.times:
            key = shape.times[0] if node in self._clocks else self._time_key(document, shape, node)
            time = document.pop(key, None)
            time = time if type(time) in _STAMPS else None
        is_flat = shape.plain
        has_labels = False
        for value in document.values():
            if type(value) is not float:
                has_labels = True
                is_flat = is_flat and (type(value) in _WHOLE or is_word(value))
        if not is_flat:
            readings = self._content(document, message, None, node, time)
        elif has_labels:
            readings = [Reading(document, None, time)]
        else:
            return [Reading(document, None, time)]
        return self._senders.place(node, readings, message)

    def read_several(
        self, documents: list[dict[str, Any]], message: Message, sent: Reading | None = None
    ) -> list[Reading]:
        """The readings in a message that is a list of objects."""
        usual = (sent and sent.node) or message.node or message.topic
        groups = []
        for document in documents:
            group = self._readings(document, message, usual, sent)
            if self.options.senders:
                name_after(self.options.senders, group[-1].node or usual, group)
            groups.append(group)
        if not self._works_out:
            return [reading for group in groups for reading in group]
        if len(groups) == 1:
            return self._senders.place(groups[0][-1].node or usual, groups[0], message)
        return self._senders.place_several(usual, groups, message)

    def read_list(self, values: list[Any], name: str, message: Message) -> Fields:
        """The fields in a message that is a list of bare values."""
        unfolding = Unfolding(self._notes, message.node or message.topic, self.options.keys)
        unfolding.add(values, (name,), unfolding.now)
        return unfolding.now.fields

    def _readings(
        self, document: dict[str, Any], message: Message, usual: str, sent: Reading | None
    ) -> list[Reading]:
        """The document's own reading is the last, after those in its lists."""
        options = self.options
        node = sent.node if sent else None
        if options.node:
            node = _take_node(document, options.node)
        owner = node or usual
        time = _stamp(_take(document, options.time)) if options.time else None
        if sent and time is None:
            time = sent.time
        elif not (sent or options.time):
            time = _stamp(
                document.pop(self._time_key(document, shape_of(tuple(document)), owner), None)
            )
        if options.fields:
            document = _take_content(document, options.fields)
        return self._content(document, message, node, owner, time)

    def _content(
        self, content: dict[str, Any], message: Message, node: str | None, owner: str, time: Any
    ) -> list[Reading]:
        # A list of objects is rare, and looking for it in the text is quicker than in the document.
        has_list = message.payload.find(b"[", 1) > 0
        if not has_list or (self._works_out and not _LIST_OF_OBJECTS.search(message.payload, 1)):
            fields = flatten(content, notes=self._notes, node=owner)
            # If its `value` was null, the rest is still about that value.
            is_blank = content.get("value", 0) is None
            shape = shape_of((*fields, "value") if is_blank else tuple(fields))
            reading = Reading(fields, node, time)
            if self._has_options or message.field or not shape.plain:
                self._name_fields(reading, shape, {}, owner, message.field)
            return [reading]
        unfolding = Unfolding(self._notes, owner, self.options.keys)
        unfolding.now.time = time
        unfolding.add(content, (), unfolding.now)
        entries = [*unfolding.timed.values(), unfolding.now]
        readings = [Reading(each.fields, node, each.time, stored=each.logged) for each in entries]
        for reading in readings:
            shape = shape_of(tuple(reading.fields))
            self._name_fields(reading, shape, unfolding.units, owner, message.field)
        return readings

    def _time_key(self, document: dict[str, Any], shape: Shape, node: str) -> Any:
        """None, which is no key, if it has no time."""
        for key in shape.times:
            if (
                node in self._clocks
                or key not in _MAYBE_TIME
                or self._is_clock(document[key], node)
            ):
                return key
        return None

    def _is_clock(self, value: Any, node: str) -> bool:
        """A small number called `time` is a duration, unless the node has sent a date there."""
        if is_moment(value):
            self._clocks.note(node, True)
            return True
        return type(parse_value(value) if type(value) is str else value) not in (int, float)

    def _name_fields(
        self, reading: Reading, shape: Shape, units: dict[str, str], owner: str, topic: str | None
    ) -> None:
        """Name them after their type, their unit, and the field that the `topic` gives."""
        fields = reading.fields
        label = self._take_label(fields, shape) if shape.labels or self.options.keys else None
        if not (label or units or shape.units or topic):
            return
        units = dict(units)
        for name, key in shape.units:
            if is_word(fields[key]):
                units[name] = str(fields.pop(key) if label and name == shape.value else fields[key])
        reading.fields = {}
        declared = {}
        for key, value in fields.items():
            stays = key in self.options.senders or names_a_sender(key, value)
            name = key if stays else _under(label, key, key == shape.value)
            name = name if key in self.options.senders else _under(topic, name, name == "value")
            if key in units:
                name = name_by_unit(self._notes, owner, name, units[key])
                declared[name] = Declared(units[key])
            reading.fields[name] = value
        reading.declared = declared or None

    def _take_label(self, fields: Fields, shape: Shape) -> str | None:
        """What the reading says that it is of, as `soc` in {"type": "soc", "value": 80}."""
        words = [str(fields.pop(key)) for key in self.options.keys or () if key in fields]
        for key in shape.labels if self._works_out else ():
            if key in fields and key not in self.options.senders and _is_type(key, fields[key]):
                words.append(str(fields.pop(key)))
        return ".".join(words)


def _stamp(written: Any) -> Any:
    return written if type(written) in _STAMPS else None


def _is_type(key: str, value: Any) -> bool:
    """A number under `sensor` may be a second reading."""
    return is_word(value) if role_of(key) is Role.NAME else is_label(value)


def _under(prefix: str | None, name: str, is_value: bool) -> str:
    if not prefix:
        return name
    return prefix if is_value or name == prefix else f"{prefix}.{name}"


def _take_node(document: dict[str, Any], path: str) -> str:
    node = _take(document, path)
    if node is None or isinstance(node, dict | list):
        raise Rejected(f"no node name at '{path}'")
    return str(node)


def _take_content(document: dict[str, Any], path: str) -> dict[str, Any]:
    content = _take(document, path)
    if isinstance(content, list):
        return {path.rpartition(".")[2]: content}
    if not isinstance(content, dict):
        raise Rejected(f"no object at '{path}'")
    return content


def _take(document: Any, path: str) -> Any:
    """Remove and return what is at a dotted path; None if nothing is."""
    if not isinstance(document, dict):
        return None
    if path in document:
        return document.pop(path)
    head, _, rest = path.partition(".")
    return _take(document.get(head), rest) if rest else None
