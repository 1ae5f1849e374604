"""A document as the fields of one reading."""

from math import isfinite
from typing import Any

from sensorgate.api.decoding import MAX_DEPTH, Notes, Rejected, Value, read_text
from sensorgate.api.documents.lists import Entry, Unfolding


def flatten(
    document: dict[str, Any] | list[Any],
    prefix: str = "",
    depth: int = 1,
    *,
    notes: Notes | None = None,
    node: str = "",
) -> dict[str, Value]:
    """The readings in a JSON object. Nested keys are joined with dots.

    A list's items are called by their names, or by their places if they have none. With `notes`
    to remember it by, a `node`'s list of nameless items gets new names when its length changes.

    >>> flatten({"meters": [{"id": "A", "E": 144}], "t": [4, 21]})
    {'meters.A.E': 144, 't.0': 4, 't.1': 21}
    """
    fields: dict[str, Value] = {}
    lists: list[tuple[str, list[Any], int]] = []
    if isinstance(document, dict):
        _gather(document, prefix, depth, fields, lists)
    else:
        lists.append((prefix.removesuffix("."), document, depth))
    if lists:
        unfolding = Unfolding(Notes() if notes is None else notes, node, history=False)
        for name, items, level in lists:
            unfolding.add(items, (name,) if name else (), Entry(fields=fields), level)
    return fields


def _gather(
    document: dict[str, Any],
    prefix: str,
    depth: int,
    fields: dict[str, Value],
    lists: list[tuple[str, list[Any], int]],
) -> None:
    if depth > MAX_DEPTH:
        raise Rejected(f"nested more than {MAX_DEPTH} levels deep")
    for key, value in document.items():
        kind = type(value)
        name = f"{prefix}{key}"
        if kind is float:
            if not isfinite(value):
                continue
        elif kind is str:
            value = read_text(name, value)
        elif kind is dict:
            _gather(value, f"{name}.", depth + 1, fields, lists)
            continue
        elif kind is list:
            lists.append((name, value, depth + 1))
            continue
        if value is not None:
            if name in fields:
                raise Rejected(f"two fields have the name '{name}'")
            fields[name] = value
