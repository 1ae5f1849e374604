"""Subscriptions that do not overlap, since a broker may deliver a message once for each filter that it matches."""

from collections.abc import Iterable
from itertools import zip_longest


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that match all that these do, and no topic twice. Two that cross become the narrowest over both."""
    kept: list[str] = []
    for new in dict.fromkeys(filters):
        while crossed := next((old for old in kept if overlap(old, new)), None):
            kept.remove(crossed)
            new = _cover(crossed, new)
        kept.append(new)
    return sorted(kept)


def overlap(first: str, second: str) -> bool:
    """Whether some topic matches both. Either may be a plain topic."""
    if any(
        one[:1] == "$" and other[:1] in ("+", "#")
        for one, other in ((first, second), (second, first))
    ):
        return False
    for pair in zip_longest(first.split("/"), second.split("/")):
        if "#" in pair:
            return True
        if None in pair or (pair[0] != pair[1] and "+" not in pair):
            return False
    return True


def _cover(first: str, second: str) -> str:
    levels: list[str] = []
    for one, other in zip_longest(first.split("/"), second.split("/")):
        if "#" in (one, other):
            return "/".join([*levels, "#"])
        levels.append(one if one == other else "+")
    return "/".join(levels)
