"""Topic patterns, and names made safe for topics."""

import re
from urllib.parse import quote

_PLACEHOLDERS = ("{node}", "{field}")


class Pattern:
    """A topic filter in which `{node}` and `{field}` name levels.

    Either may be part of a level, as in `tele/plug-{node}/STATE`, and several of one kind are joined with `/`.
    With no `{node}`, the node is whatever the wildcards match or, with none of those, the topic less its `{field}`.
    """

    def __init__(self, text: str) -> None:
        levels = text.split("/")
        _check(text, levels)
        self.text = text
        self.filter = "/".join("+" if "{" in level else level for level in levels)
        """What to subscribe to."""
        self._roles: list[str] = []
        wildcard = "" if "{node}" in text else "{node}"
        pieces = []
        for piece in re.split(r"(\{node\}|\{field\}|\+|/?#)", text):
            if piece in _PLACEHOLDERS:
                pieces.append("([^/]+)")
                self._roles.append(piece)
            elif piece in ("+", "#", "/#"):
                pieces.append({"+": "([^/]*)", "#": "(.*)", "/#": "(?:/(.*))?"}[piece])
                self._roles.append(wildcard)
            else:
                pieces.append(re.escape(piece))
        named = "{node}" in self._roles or "{field}" not in self._roles
        self._fixed_node = (
            None if named else "/".join(each for each in levels if "{" not in each) or "sensor"
        )
        hides_system_topics = "(?!\\$)" if self.filter[0] in "+#" else ""
        self._regex = re.compile(hides_system_topics + "".join(pieces), re.DOTALL)

    def match(self, topic: str) -> tuple[str | None, str | None] | None:
        """The node and the field in a topic, or None if it does not fit."""
        if not (found := self._regex.fullmatch(topic)):
            return None
        parts = list(zip(self._roles, found.groups(), strict=True))
        node, field = (
            "/".join(p for role, p in parts if role == kind and p is not None)
            for kind in _PLACEHOLDERS
        )
        return node or self._fixed_node, field or None


def _check(text: str, levels: list[str]) -> None:
    if not text or not text.isprintable():
        raise ValueError(f"{text!r} is not a topic")
    for index, level in enumerate(levels):
        if "#" in level and (level != "#" or index < len(levels) - 1):
            raise ValueError(f"in '{text}', # must be the whole of the last level")
        if "+" in level and level != "+":
            raise ValueError(f"in '{text}', + must be a whole level")
        if set("{}") & set(re.sub(r"\{(node|field)\}", "", level)):
            raise ValueError(f"in '{text}', the only placeholders are {{node}} and {{field}}")


def level(name: str) -> str:
    """A name as one topic level. Only what must be is percent-encoded, and no two names give the same level."""
    return "".join(
        char
        if char.isprintable() and char not in "/+#%"
        else quote(char, safe="", errors="surrogatepass")
        for char in name
    )


def is_under(topic: str, prefix: str) -> bool:
    return topic == prefix or topic.startswith(prefix + "/")
