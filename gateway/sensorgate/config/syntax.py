"""Parses YAML, and says what is wrong with it in its author's terms."""

import re
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode

MAX_NODES = 200_000
MAX_DEPTH = 32
_QUOTED_OR_NO_BREAK_SPACE = re.compile(r"(\"[^\"\n]*\"|'[^'\n]*')|\xa0")
_CURLY_QUOTES = "“”„‘’"
_STRAIGHT_QUOTES = 'use straight quotation marks ("), not curly ones'
_NO_TAGS = (
    "tags such as !secret are not supported; a secret goes in password_file, and other text that"
    " starts with ! goes in quotation marks"
)
# A piece of the file that the parser quotes. It may be a secret that was not put in quotes.
_ECHO = re.compile(r"""\s(['"])(?!<[a-z ]+>|\W\1).*\1""")
# What the line that the parser stopped at may hold, and what to do. The first that fits is used.
_ADVICE = (
    (r"^ *\t", "indent with spaces, not tabs"),
    (r"^```", "remove the ``` lines"),
    (r"^---", "a file holds one configuration; remove this --- line"),
    (rf"[\s\[,][{_CURLY_QUOTES}]", _STRAIGHT_QUOTES),
    (
        r"^[^\"']*(\{(node|field)\}|/#|[\s\[,{]\*)",
        "put quotation marks around a topic, a pattern or a password",
    ),
    (r"^\s*\w+:[^\s]", "put a space after the colon"),
    (r"^\s*\w+\s*=", "write 'key: value', with a colon"),
)


class Mistake(Exception):
    """Something wrong at one place in the file."""

    def __init__(self, place: Node | yaml.Event | int, cause: str) -> None:
        super().__init__(cause)
        if isinstance(place, int):
            self.line = place
        else:
            self.line = place.start_mark.line + 1 if place.start_mark else 1


def compose(text: str | bytes) -> Node | None:
    try:
        node: Node | None = yaml.compose(text, _Composer)
    except yaml.MarkedYAMLError as error:
        raise _explained(error) from None
    except yaml.reader.ReaderError as error:
        data = text if isinstance(text, bytes) else text.encode()
        line = data[: error.position].count(b"\n") + 1
        raise Mistake(line, f"not UTF-8 text: {error.reason}") from None
    return node


def _explained(error: yaml.MarkedYAMLError) -> Mistake:
    # The parser notices a missing colon or quotation mark only further on.
    noticed_late = error.context in (
        "while scanning a simple key",
        "while scanning a quoted scalar",
    )
    mark = error.context_mark if noticed_late else error.problem_mark
    assert mark
    written = (mark.buffer or "")[(mark.pointer or 0) - mark.column :].partition("\n")[0]
    advice = next((advice for pattern, advice in _ADVICE if re.search(pattern, written)), None)
    left_open = re.search("flow (seq|map)|quoted", error.context or "")
    if not advice and left_open and error.context_mark:
        advice = f"is the bracket or quotation mark on line {error.context_mark.line + 1} closed?"
    if not advice and re.search("mapping values|block end", error.problem or ""):
        advice = "check the indentation, and the colons on this line and the one before"
    problem = _ECHO.sub("", error.problem or "")
    cause = f"{advice} ({problem})" if advice else problem
    return Mistake(mark.line + 1, f"not valid YAML: {cause}")


class _Composer(yaml.SafeLoader):
    """Refuses what would be silently misread, and nesting and aliases without bound."""

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        # Text that was pasted from a web page is indented with no-break spaces.
        self.buffer: str = _QUOTED_OR_NO_BREAK_SPACE.sub(lambda match: match[1] or " ", self.buffer)
        self._depth = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Mistake(event, f"nested more than {MAX_DEPTH} levels deep")
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if node.end_mark is None:
            raise Mistake(event, "an alias refers to itself")
        if node.tag.startswith("!"):
            raise Mistake(event, _NO_TAGS)
        if isinstance(node, ScalarNode):
            _mend_scalar(node, event)
        if isinstance(node, MappingNode):
            _check_keys(node)
        size = 1 + sum(self._sizes[id(child)] for child in _children(node))
        if size > MAX_NODES:
            raise Mistake(event, f"more than {MAX_NODES} values")
        self._sizes[id(node)] = size
        return node


def _mend_scalar(node: ScalarNode, event: yaml.Event) -> None:
    if not node.style and node.value.startswith(tuple(_CURLY_QUOTES)):
        raise Mistake(event, _STRAIGHT_QUOTES)
    # JSON writes an emoji as two escapes, which YAML leaves apart.
    node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _check_keys(node: MappingNode) -> None:
    """Between braces, `password:secret` is read as a key, and would be shown as an unknown one."""
    for key, value in node.value:
        if isinstance(key, ScalarNode) and not key.style and ":" in key.value and not value.value:
            raise Mistake(key, "not valid YAML: put a space after the colon")


def _children(node: Node) -> list[Node]:
    if isinstance(node, MappingNode):
        return [each for pair in node.value for each in pair]
    return [] if isinstance(node, ScalarNode) else list(node.value)
