"""Epochs: names for runs of revision numbers, which sort in the order in which they were made.

An epoch is the time of its making, in milliseconds, and then three characters that keep apart two
made at once. Those in a store of format 1 are shorter, and come before all others.
"""

from hashlib import blake2b

_DIGITS = "0123456789abcdefghijklmnopqrstuv"  # in the same order under every collation
_TIME_DIGITS = 9  # enough until the year 3084
_SALT_DIGITS = 3


def order(epoch: str) -> tuple[int, str]:
    """A sort key. The greater supersedes."""
    return len(epoch), epoch


def made(epoch: str) -> float:
    """When an epoch was made, in seconds; 0 for one that does not say."""
    if len(epoch) != _TIME_DIGITS + _SALT_DIGITS or not set(epoch) <= set(_DIGITS):
        return 0.0
    return int(epoch[:_TIME_DIGITS], len(_DIGITS)) / 1000


def new_epoch(now: float, salt: str = "", after: str = "") -> str:
    """An epoch for the time `now`. It sorts after `after`, even if the clock has been set back."""
    milliseconds = max(0, int(now * 1000))
    if len(after) == _TIME_DIGITS + _SALT_DIGITS:
        milliseconds = max(milliseconds, int(after[:_TIME_DIGITS], len(_DIGITS)) + 1)
    digest = int.from_bytes(blake2b(salt.encode(), digest_size=4).digest())
    return _spelled(milliseconds, _TIME_DIGITS) + _spelled(digest, _SALT_DIGITS)


def _spelled(number: int, length: int) -> str:
    base = len(_DIGITS)
    return "".join(_DIGITS[number // base**place % base] for place in reversed(range(length)))
