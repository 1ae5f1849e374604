"""Errors that the user can put right."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """The command line prints the message, with no traceback, and exits 1."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else all of them."""
    names = {candidate.lower(): candidate for candidate in valid}
    if nearest := difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.5):
        return f"did you mean '{names[nearest[0]]}'?"
    return (
        f"choose from {', '.join(sorted(names.values()))}"
        if names
        else "there are none to choose from"
    )


def printable(text: str) -> str:
    """Text from a sensor must not start a new line or drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
