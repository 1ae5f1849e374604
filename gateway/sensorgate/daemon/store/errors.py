"""What can go wrong with the store."""

import contextlib
import sqlite3
from collections.abc import Iterator

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Corrupt(Exception):
    """The store cannot be trusted."""


class RolledBack(Corrupt):
    """The store lacks transactions that it had synced."""


class TooNew(Exception):
    """The store was written by a later version."""


class Unwritable(Exception):
    """A transaction failed and changed nothing. It may work later."""


def is_corruption(error: BaseException) -> bool:
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return isinstance(error, Corrupt) or primary_code in _DAMAGE


@contextlib.contextmanager
def translated() -> Iterator[None]:
    """Turn SQLite's errors into Corrupt and Unwritable."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        if is_corruption(error) or isinstance(error, sqlite3.IntegrityError):
            raise Corrupt(str(error)) from None
        if isinstance(error, sqlite3.OperationalError):
            raise Unwritable(str(error)) from None
        raise
    except UnicodeDecodeError:  # SQLite's message quotes a damaged schema
        raise Corrupt("its schema cannot be read") from None
    except OSError as error:
        raise Unwritable(str(error.strerror)) from None
