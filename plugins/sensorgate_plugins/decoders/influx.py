"""InfluxDB's line protocol."""

import math
import re
from typing import Annotated

from sensorgate import api
from sensorgate.api import Message, Reading, Rejected, Value, option
from sensorgate_plugins.decoders._nodes import NodeKeeper
from sensorgate_plugins.decoders._payloads import text_of

_NAME = r"(?:[^\\,= \n]|\\.)++"
_TAG = re.compile(rf",({_NAME})=((?:[^\\, \n]|\\.)++)")
_FIELD = re.compile(rf'({_NAME})=("(?:[^"\\]|\\[\s\S])*+"|[^", \r\n]++)')
_LINE = re.compile(
    rf"(?P<measurement>(?:[^\\, \n]|\\.)++)(?P<tags>(?:{_TAG.pattern})*+) ++"
    rf"(?P<fields>{_FIELD.pattern}(?:,{_FIELD.pattern})*+)"
    r"(?: ++(?P<time>-?[0-9]{1,19}))?[ \r]*+(?:\n|\Z)"
)
_BLANK = re.compile(r"(?:\s|#.*)*+")
_INTEGER = re.compile(r"-?[0-9]{1,20}i|[0-9]{1,20}u")
_FLOAT = re.compile(
    r"[+-]?(?:(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[+-]?[0-9]++)?|nan|inf)", re.IGNORECASE | re.ASCII
)
_BOOLEANS = dict.fromkeys(("t", "T", "true", "True", "TRUE"), True)
_BOOLEANS |= dict.fromkeys(("f", "F", "false", "False", "FALSE"), False)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}


class Influx(NodeKeeper):
    """InfluxDB line protocol, one or more lines a message.

    The node is the topic's node and the tags' values, joined with `/`. A field is
    `<measurement>.<key>`, or just the measurement where the key is `value`. The precision of a
    timestamp is told from its size.
    """

    class Options(api.Options, frozen=True):
        node: Annotated[
            str | None,
            option("The tag that names the node; other tags then go in the fields' names"),
        ] = None

    options: Options

    def decode(self, message: Message) -> list[Reading]:
        text = text_of(message.payload)
        found = []
        at = 0
        while (at := _after_blanks(text, at)) < len(text):
            line = _LINE.match(text, at)
            if not line:
                number = text.count("\n", 0, at) + 1
                raise Rejected(f"line {number} is not line protocol")
            found.append(self._reading(line, message.node))
            at = line.end()
        return [reading for reading in found if reading.fields]

    def _reading(self, line: re.Match[str], in_topic: str | None) -> Reading:
        tags = {
            _unescaped(key): _unescaped(value) for key, value in sorted(_TAG.findall(line["tags"]))
        }
        prefix = _unescaped(line["measurement"])
        if self.options.node:
            if self.options.node not in tags:
                raise Rejected(f"no tag '{self.options.node}'")
            node = tags.pop(self.options.node)
            prefix = ".".join([prefix, *self._names(tags, f"{node}\n{prefix}")])
        else:
            own = {key: value for key, value in tags.items() if value != in_topic}
            names = self._names(own, f"{in_topic}\n{prefix}")
            node = "/".join([in_topic, *names] if in_topic else names) or prefix
        fields = {
            prefix if key == "value" else f"{prefix}.{_unescaped(key)}": value
            for key, written in _FIELD.findall(line["fields"])
            if (value := _value(written)) is not None
        }
        return Reading(fields, node, int(line["time"]) if line["time"] else None)

    def _names(self, tags: dict[str, str], scope: str) -> list[str]:
        """The tags' values. Once other tags have had the same values, their keys as well."""
        if not tags:
            return []
        about = "\n".join([scope, *tags.values()])
        keys = list(tags)
        alone = self.nodes.get(about, keys) == keys
        self.note(about, keys if alone else [])
        return [value if alone else f"{key}={value}" for key, value in tags.items()]


def _after_blanks(text: str, at: int) -> int:
    blanks = _BLANK.match(text, at)
    return blanks.end() if blanks else at


def _unescaped(name: str) -> str:
    return re.sub(r"\\([,= \\])", r"\1", name)


def _value(written: str) -> Value | None:
    if written.startswith('"'):
        return re.sub(r'\\([nrt"\\])', lambda found: _ESCAPES[found[1]], written[1:-1]) or None
    if written in _BOOLEANS:
        return _BOOLEANS[written]
    if _INTEGER.fullmatch(written):
        return int(written[:-1])
    if not _FLOAT.fullmatch(written):
        raise Rejected(f"'{written[:40]}' is not a number, a boolean or a quoted string")
    return number if math.isfinite(number := float(written)) else None
