"""The sink for PostgreSQL."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar

from sensorgate import api

if TYPE_CHECKING:
    from sensorgate_plugins.sinks._postgres.database import Database


class Postgres(api.Sink):
    """Keeps the best version of every value in PostgreSQL or TimescaleDB.

    It creates and upgrades the tables `readings`, `series`, `aggregates` and `events`. Many
    gateways can share them, and records may arrive twice or in any order.
    """

    needs: ClassVar = {"psycopg": "postgres"}

    class Options(api.Options, frozen=True):
        url: Annotated[str, api.option("Such as `postgresql://user@host/database`")]
        password_file: Annotated[Path | None, api.option("A file with the password")] = None
        password_env: Annotated[str | None, api.option("A variable with the password")] = None
        schema: Annotated[
            str | None, api.option("A schema for the tables, in place of the user's default")
        ] = None

    options: Options
    _database: "Database"

    def start(self) -> None:
        from sensorgate_plugins.sinks._postgres.database import Database

        options = self.options
        password = api.read_secret("password", options.password_file, options.password_env)
        self._database = Database(options.url, password, options.schema)

    def write(self, batch: api.Batch) -> None:
        self._database.write(batch)

    def close(self) -> None:
        self._database.close()
