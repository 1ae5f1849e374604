"""Decides what becomes of each stream that the store holds, as the engine starts."""

from collections import deque
from collections.abc import Callable, Iterator

from sensorgate.config import Config, StreamConfig
from sensorgate.contracts.exchange import Drop, Record
from sensorgate.engine.checkpoint.restoring import Stored
from sensorgate.engine.checkpoint.salvage import Remains
from sensorgate.engine.output import Output
from sensorgate.engine.stream import Cleaner
from sensorgate.plugin_host.hosting import describe


class Resumption:
    """A stream carries on, or is retired, or loses its window. None affects another."""

    def __init__(
        self,
        config: Config,
        output: Output,
        start: Callable[[str, StreamConfig], Cleaner],
        drops: list[Drop],
    ) -> None:
        self._config = config
        self._output = output
        self._start = start
        self._drops = drops
        self.streams: dict[str, Cleaner] = {}

    def resume(self, name: str, records: Iterator[Record], damaged: bool) -> None:
        small: list[Record] = []
        records = _copying(records, small)
        cause = "some of its records are damaged"
        if not damaged:
            try:
                self._restore(name, Stored.read(records))
                return
            except Exception as error:
                cause = describe(error)
        deque(records, maxlen=0)  # reads the rest
        self._salvage(name, Remains(small), cause)

    def _restore(self, name: str, stored: Stored) -> None:
        wanted = self._config.streams.get(name)
        if wanted and (wanted.period, wanted.clock) == (stored.config.period, stored.config.clock):
            cleaner = self._start(name, wanted)
            cleaner.resume(stored)
            self.streams[name] = cleaner
            return
        # Its open slots are closed under the settings that they were filled under.
        retired = self._start(name, stored.config)
        retired.resume(stored)
        self._retire(retired, removed=wanted is None)
        event = "stream changed its period or clock" if wanted else "stream removed"
        self._output.notice("info", event, stream=name)
        if wanted:
            self.streams[name] = self._start(name, wanted)
            Remains(retired.lasting_records()).restore_lasting(self.streams[name].parts)
            self.streams[name].renew_epoch(after=retired.state.epoch)
            self.streams[name].start_saving()

    def _retire(self, cleaner: Cleaner, removed: bool) -> None:
        cleaner.finish()
        if removed:
            for part in cleaner.parts:
                part.removed()
            cleaner.closer.evict(cleaner.state.layout.used.nonzero()[0].tolist())
        self._output.silence(cleaner.state.name)
        self._drops.append(Drop(cleaner.state.name))

    def _salvage(self, name: str, remains: Remains, cause: str) -> None:
        self._output.silence(name)
        self._drops.append(Drop(name))
        self._output.notice(
            "error",
            "a stream's window cannot be restored; it starts afresh, with its waiting readings",
            stream=name,
            cause=cause,
            counter="engine_resets",
        )
        wanted = self._config.streams.get(name)
        if config := wanted or remains.config():
            cleaner = self._start(name, config)
            cleaner.salvage(remains)
            if wanted:
                self.streams[name] = cleaner
            else:
                self._retire(cleaner, removed=True)


def _copying(records: Iterator[Record], small: list[Record]) -> Iterator[Record]:
    """Keeps all but the window and the models, which are large, and which salvage does not need."""
    for record in records:
        if record.part != "log" and not record.part.startswith("plugin/"):
            small.append(record)
        yield record
