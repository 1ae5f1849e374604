"""JSON objects, arrays of them, and bare values."""

from typing import Annotated, Any

from sensorgate import api
from sensorgate.api import (
    Decoder,
    Message,
    Reading,
    Rejected,
    flatten,
    option,
    parse_json,
    parse_value,
)

TIME_KEYS = ("time", "ts", "timestamp", "Time", "Timestamp", "TS", "TIME", "TIMESTAMP")


class Json(Decoder):
    """A JSON object, an array of objects, or a bare number or word.

    Nested keys are joined with dots, and so are the paths in the options. Numbers may come as strings.
    A bare value takes its name from `{field}` in the topic, or else is called `value`.
    """

    class Options(api.Options, frozen=True):
        node: Annotated[
            str | None, option("Path of the node's name; by default it comes from the topic")
        ] = None
        time: Annotated[
            str | None, option("Path of the timestamp; by default time, ts or timestamp")
        ] = None
        fields: Annotated[
            str | None, option("Path of the object that holds the readings; by default the top")
        ] = None

    options: Options

    def decode(self, message: Message) -> list[Reading]:
        payload = message.payload.strip(b" \t\r\n\0")
        if payload[:1] not in (b"{", b"[", b'"'):
            return [self._bare(_word(payload), message)]
        document = parse_json(payload)
        if isinstance(document, dict):
            return [self._object(document, message)]
        if isinstance(document, str):
            return [self._bare(document, message)]
        if all(isinstance(item, dict) for item in document):
            return [self._object(item, message) for item in document]
        return [Reading(flatten({message.field or "value": document}))]

    def _bare(self, text: str, message: Message) -> Reading:
        value = parse_value(text)
        return Reading({} if value is None else {message.field or "value": value})

    def _object(self, document: dict[str, Any], message: Message) -> Reading:
        options, node, time = self.options, None, None
        if options.node:
            node = _take(document, options.node)
            if node is None or isinstance(node, dict | list):
                raise Rejected(f"no node name at '{options.node}'")
        if options.time:
            time = _take(document, options.time)
        else:
            for key in TIME_KEYS:
                if key in document:
                    time = document.pop(key)
                    break
        if options.fields:
            document = _take(document, options.fields)
            if not isinstance(document, dict):
                raise Rejected(f"no object at '{options.fields}'")
        fields = flatten(document)
        if field := message.field:
            fields = {
                field if key in ("value", field) else f"{field}.{key}": value
                for key, value in fields.items()
            }
        return Reading(
            fields,
            None if node is None else str(node),
            time if type(time) in (str, int, float) else None,
        )


def _word(payload: bytes) -> str:
    try:
        text = payload.decode()
    except UnicodeDecodeError:
        raise Rejected("not UTF-8 text") from None
    if not text.isprintable() or set(text) & set("{}"):
        raise Rejected("neither JSON nor a bare number or word")
    return text


def _take(document: Any, path: str) -> Any:
    """Remove and return what is at a dotted path; None if nothing is."""
    if not isinstance(document, dict):
        return None
    if path in document:
        return document.pop(path)
    head, _, rest = path.partition(".")
    return _take(document.get(head), rest) if rest else None
