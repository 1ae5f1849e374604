"""Topic patterns, and names made safe for topics."""

import re
from urllib.parse import quote

_NODE = "{node}"
_FIELD = "{field}"
_PIECES = re.compile(r"(\{node\}|\{field\}|\+|/?#)")
_WILDCARDS = {"+": "([^/]*)", "#": "(.*)", "/#": "(?:/(.*))?"}


class Pattern:
    """A topic filter in which `{node}` and `{field}` name levels.

    Either may be part of a level, as in `tele/plug-{node}/STATE`, and several of one kind are
    joined with `/`. With no `{node}`, the node is whatever the wildcards match. With no wildcards
    either, it is the topic less its `{field}`.
    """

    def __init__(self, text: str) -> None:
        levels = text.split("/")
        _check(text, levels)
        self.text = text
        self.filter = "/".join("+" if "{" in level else level for level in levels)
        """What to subscribe to."""
        self._roles: list[str] = []
        """What each group of the regular expression names."""
        # As on a broker, a leading wildcard does not match topics that start with $.
        expression = r"(?!\$)" if self.filter[0] in "+#" else ""
        for piece in _PIECES.split(text):
            if piece in (_NODE, _FIELD):
                expression += "([^/]+)"
                self._roles.append(piece)
            elif piece in _WILDCARDS:
                expression += _WILDCARDS[piece]
                self._roles.append("" if _NODE in text else _NODE)
            else:
                expression += re.escape(piece)
        self._regex = re.compile(expression, re.DOTALL)
        self._fixed_node = None
        if _FIELD in self._roles and _NODE not in self._roles:
            self._fixed_node = "/".join(each for each in levels if "{" not in each) or "sensor"

    def match(self, topic: str) -> tuple[str | None, str | None] | None:
        """The node and the field in a topic, or None if it does not fit."""
        found = self._regex.fullmatch(topic)
        if not found:
            return None
        return self._name(_NODE, found) or self._fixed_node, self._name(_FIELD, found) or None

    def _name(self, role: str, found: re.Match[str]) -> str:
        parts = zip(self._roles, found.groups(), strict=True)
        return "/".join(part for named, part in parts if named == role and part is not None)


def _check(text: str, levels: list[str]) -> None:
    if not text or not text.isprintable():
        raise ValueError(f"{text!r} is not a topic")
    for index, level in enumerate(levels):
        if "#" in level and (level != "#" or index < len(levels) - 1):
            raise ValueError(f"in '{text}', # must be the whole of the last level")
        if "+" in level and level != "+":
            raise ValueError(f"in '{text}', + must be a whole level")
        if set("{}") & set(level.replace(_NODE, "").replace(_FIELD, "")):
            raise ValueError(f"in '{text}', the only placeholders are {_NODE} and {_FIELD}")


def level(name: str) -> str:
    """A name as one topic level, percent-encoded only where it must be. No two give the same."""
    return "".join(map(_encoded, name))


def _encoded(char: str) -> str:
    if char.isprintable() and char not in "/+#%":
        return char
    return quote(char, safe="", errors="surrogatepass")


def is_under(topic: str, prefix: str) -> bool:
    return topic == prefix or topic.startswith(prefix + "/")


def discovery_filters(prefix: str) -> list[str]:
    """Where devices describe themselves, in Home Assistant's convention."""
    return [f"{prefix}/+/+/config", f"{prefix}/+/+/+/config"]
