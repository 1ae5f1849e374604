"""JSON objects, arrays of them, and bare values."""

from sensorgate.api import Message, Reading, Rejected, flatten, parse_json
from sensorgate_plugins.decoders._documents import DocumentDecoder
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
        is_json = payload[:1] in (b"{", b"[", b'"')
        document = parse_json(payload) if is_json else _word(payload)
        if isinstance(document, dict):
            plain = self.read_plain(document, message)
            return [plain] if plain else self.read([document], message)
        if isinstance(document, str):
            return [Reading(flatten({message.field or "value": document}))]
        if all(isinstance(item, dict) for item in document):
            return self.read(document, message)
        return [Reading(self.read_list(document, message.field or "value", message))]


def _word(payload: bytes) -> str:
    text = text_of(payload)
    if not text.isprintable() or set(text) & set("{}"):
        raise Rejected("neither JSON nor a bare number or word")
    return text
