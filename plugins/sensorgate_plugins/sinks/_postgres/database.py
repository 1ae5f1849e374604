"""The connection, and what its errors mean for the queue."""

from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from sensorgate import api
from sensorgate_plugins.sinks._postgres import schema, tables

_DEFAULTS = {
    "application_name": "sensorgate",
    "connect_timeout": 15,
    # A link that drops without a word is noticed within a minute or two.
    "keepalives_idle": 60,
    "tcp_user_timeout": 60_000,
}
_FAULTS_OF_A_RECORD = (psycopg.DataError, psycopg.IntegrityError, errors.ProgramLimitExceeded)


class Database:
    def __init__(self, url: str, password: str | None, schema_name: str | None) -> None:
        self._settings: dict[str, Any] = _DEFAULTS | _parse(url) | {"client_encoding": "utf8"}
        if password:
            self._settings["password"] = password
        self._schema = schema_name
        self._connection: psycopg.Connection[Any] | None = None

    def write(self, batch: api.Batch) -> None:
        try:
            connection = self._connection or self._connect()
            with connection.transaction(), connection.cursor() as cursor:
                schema.choose_schema(cursor, self._schema)
                tables.write(cursor, batch)
        except psycopg.Error as error:
            if self._connection and _is_fault_of_a_record(error):
                raise api.BadRecord(_cause(error)) from None
            self.close()
            raise api.TryLater(_cause(error)) from None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> psycopg.Connection[Any]:
        # Prepared statements do not survive a connection pooler.
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._settings)
        # After waiting for a lock, a statement must see what the lock's holder wrote.
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        try:
            with connection.transaction(), connection.cursor() as cursor:
                schema.migrate(cursor, self._schema)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection


def _parse(url: str) -> dict[str, Any]:
    """No error repeats the URL, which may hold a password."""
    try:
        settings = conninfo_to_dict(url)
    except psycopg.Error:
        raise api.UserError("url must be like postgresql://user@host:5432/database") from None
    if any("@" in str(settings.get(part, "")) for part in ("host", "port", "dbname")):
        raise api.UserError("url has a password with @ or / in it; use password_file")
    return settings


def _is_fault_of_a_record(error: psycopg.Error) -> bool:
    # A column that someone added without a default refuses every record, and is soon mended.
    return isinstance(error, _FAULTS_OF_A_RECORD) and not isinstance(error, errors.NotNullViolation)


def _cause(error: psycopg.Error) -> str:
    cause = error.diag.message_primary or str(error).partition("\n")[0]
    if isinstance(error, errors.DuplicateTable):
        return f"{cause}, and is not sensorgate's; set `schema` to keep the tables apart"
    return cause
