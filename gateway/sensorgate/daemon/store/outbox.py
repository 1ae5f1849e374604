"""The tables of undelivered output."""

import sqlite3

SALVAGED = ("outbox",)
"""The tables whose readable rows are copied out of a damaged store."""


def to_format_2(db: sqlite3.Connection) -> None:
    """Change `outbox` and `latest` from what format 1 has."""
