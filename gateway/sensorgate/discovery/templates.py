"""Finds which value of a message a `value_template` shows. The template is never run."""

import re
from typing import NamedTuple

_STEP = re.compile(
    r"""\.get\(\s*['"]([^'"]+)['"][^()]*\)|\[\s*['"]([^'"]+)['"]\s*\]|\[(\d+)\]|\.(\w+)"""
)
_SOURCE = re.compile(rf"\bvalue(?:_json)?\b((?:{_STEP.pattern})*)")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_BRACES = re.compile(r"\{[{%][-+]?|[-+]?[}%]\}")
_ARITHMETIC = re.compile(r"[-+*/%~]")
_CALLED = re.compile(r"\|\s*(\w+)|(\w+)\(")
_HARMLESS = frozenset(
    {"float", "int", "round", "default", "d", "is_defined", "is_number", "string", "trim"}
)


class Shown(NamedTuple):
    path: str
    """Keys joined with dots; empty for the whole payload."""
    unchanged: bool
    """False if the template computes, so that the entity's unit is not the message's."""


def shown_by(template: str) -> Shown | None:
    """None if it shows several values, or none."""
    paths = {
        ".".join("".join(step) for step in _STEP.findall(source[1]))
        for source in _SOURCE.finditer(template)
    }
    if len(paths) > 1:  # as in `if 'a' in value_json` or `if value_json.a is defined`
        longest = max(paths, key=len)
        paths = {path for path in paths if path and not longest.startswith(f"{path}.")}
    if len(paths) != 1:
        return None
    rest = _BRACES.sub(" ", _QUOTED.sub(" ", _SOURCE.sub(" ", template)))
    called = {"".join(names) for names in _CALLED.findall(rest)}
    return Shown(paths.pop(), called <= _HARMLESS and not _ARITHMETIC.search(rest))
