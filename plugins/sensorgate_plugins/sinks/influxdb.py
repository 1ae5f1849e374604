"""The sink for InfluxDB."""

from pathlib import Path
from typing import Annotated, Literal

from sensorgate import api
from sensorgate_plugins.sinks._influxdb import points
from sensorgate_plugins.sinks._influxdb.server import Server
from sensorgate_plugins.sinks._web import Endpoint


class InfluxDB(api.Sink):
    """Writes line protocol to InfluxDB 1, 2 or 3. A revision overwrites its point.

    The measurements are `readings`, `aggregates`, `events` and `units`. Numbers go in the field
    `value` and text in `text`, so types never conflict.
    """

    class Options(api.Options, frozen=True):
        url: Annotated[str, api.option("Such as `http://localhost:8086`")]
        version: Annotated[Literal[1, 2, 3], api.option("The server's major version")]
        database: Annotated[str, api.option("The database, or for version 2 the bucket")]
        org: Annotated[str | None, api.option("The organization, for version 2")] = None
        token_file: Annotated[Path | None, api.option("A file with the token")] = None
        token_env: Annotated[str | None, api.option("A variable with the token")] = None
        username: Annotated[str | None, api.option("The user, for version 1")] = None
        password_file: Annotated[Path | None, api.option("A file with the password")] = None
        password_env: Annotated[str | None, api.option("A variable with the password")] = None
        ca: Annotated[Path | None, api.option("Certificates to trust, for a private CA")] = None

        def __post_init__(self) -> None:
            if self.version == 2 and not self.org:
                raise ValueError("version 2 needs `org`")
            if bool(self.username) != bool(self.password_file or self.password_env):
                raise ValueError("`username` goes with `password_file` or `password_env`")

    options: Options

    def start(self) -> None:
        options = self.options
        self._server = Server(
            Endpoint.parse(options.url, options.ca), options.version, options.database, options.org
        )
        if token := api.read_secret("token", options.token_file, options.token_env):
            self._server.use_token(token)
        if password := api.read_secret("password", options.password_file, options.password_env):
            self._server.use_password(options.username or "", password)

    def write(self, batch: api.Batch) -> None:
        slots = api.best_versions(batch.slots)
        aggregates = api.best_versions(batch.aggregates)
        self._server.delete([*points.stale_readings(slots), *points.stale_aggregates(aggregates)])
        self._server.write(
            [
                *points.readings(slots),
                *points.aggregates(aggregates),
                *points.events(batch.events),
                *points.units(batch.series),
            ]
        )

    def close(self) -> None:
        self._server.close()
