"""JSON objects, arrays of them, and bare values."""

from sensorgate.api import DocumentDecoder, Message, Reading, Rejected, parse_json, read_text
from sensorgate_plugins.decoders._payloads import text_of


class Json(DocumentDecoder):
    """A JSON object, an array of objects, or a bare number or word.

    Nested keys are joined with dots, and so are the paths in the options. Numbers may come as
    strings. The time is under `time`, `ts` or `timestamp`. A bare value takes its name from
    `{field}` in the topic, or else is called `value`.

    A list's items are called by their names, and those with a time are readings of their own.
    `{"type": "soc", "value": 80}` is the field `soc`. Devices that share a topic get a node each.
    """

    def decode(self, message: Message) -> list[Reading]:
        payload = message.payload.strip(b" \t\r\n\0")
        start = payload[:1]
        if start == b"{":
            return self.read(parse_json(payload), message)
        name = message.field or "value"
        if start != b"[":
            value = read_text(name, parse_json(payload) if start == b'"' else _word(payload))
            return [Reading({} if value is None else {name: value})]
        items = parse_json(payload)
        if all(isinstance(item, dict) for item in items):
            return self.read_several(items, message)
        return [Reading(self.read_list(items, name, message))]


def _word(payload: bytes) -> str:
    text = text_of(payload)
    if not text.isprintable() or "{" in text or "}" in text:
        raise Rejected("neither JSON nor a bare number or word")
    return text
