"""The sink for Home Assistant's recorder."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, ClassVar

from sensorgate import api
from sensorgate_plugins.sinks._homeassistant.ledger import Ledger
from sensorgate_plugins.sinks._web import Endpoint

_PAUSE = 300.0  # seconds; statistics are hourly, and fewer writes spare an SD card


class HomeAssistant(api.Sink):
    """Writes revised hourly statistics into Home Assistant's recorder.

    It mends the entities that `homeassistant: true` creates. An outage's energy is spread over its
    hours, and a glitch is undone.
    """

    takes = frozenset({"clean", "revised", "series"})
    batch_size = 20_000
    needs: ClassVar = {"websockets": "homeassistant"}

    class Options(api.Options, frozen=True):
        url: Annotated[str, api.option("Such as `http://homeassistant.local:8123`")]
        token_file: Annotated[
            Path | None, api.option("A file with an administrator's long-lived access token")
        ] = None
        token_env: Annotated[str | None, api.option("A variable with the token")] = None
        ca: Annotated[Path | None, api.option("Certificates to trust, for a private CA")] = None

        def __post_init__(self) -> None:
            if not (self.token_file or self.token_env):
                raise ValueError("give `token_file` or `token_env`")

    options: Options

    def start(self) -> None:
        options = self.options
        self._endpoint = Endpoint.parse(options.url, options.ca)
        self._token = api.read_secret("token", options.token_file, options.token_env) or ""
        self._ledger = Ledger(self.folder)
        self._has_connected = False

    def write(self, batch: api.Batch) -> float:
        from sensorgate_plugins.sinks._homeassistant.mending import mend
        from sensorgate_plugins.sinks._homeassistant.recorder import Recorder

        self._ledger.add(batch)
        due = self._ledger.due()
        if due or not self._has_connected:  # a wrong token shows at once, and not in an hour
            with closing(Recorder(self._endpoint, self._token)) as recorder:
                mend(recorder, self._ledger, due)
            self._has_connected = True
        return _PAUSE

    def close(self) -> None:
        self._ledger.close()
