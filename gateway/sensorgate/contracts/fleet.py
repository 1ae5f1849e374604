"""What a gateway tells the centre about itself, on `<prefix>/report`."""

from msgspec import Struct, field

MOST_PROBLEMS = 10
PROBLEM_LENGTH = 200  # characters


class SelfReport(Struct, omit_defaults=True):
    time: int
    """Seconds since 1970."""
    every: int
    """The most seconds until the next."""
    version: str
    settings: str
    """A digest of `streams`, equal for gateways that clean in the same way."""
    backlog: int = 0
    """Messages that wait in its outbox, apart from those gathering for a pack."""
    problems: list[str] = field(default_factory=list)
