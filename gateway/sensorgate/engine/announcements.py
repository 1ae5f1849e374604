"""What devices announce of themselves in discovery messages, which all streams share."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from sensorgate.contracts.exchange import Record
from sensorgate.discovery import Catalogue
from sensorgate.engine.output import Output
from sensorgate.engine.routing import Router
from sensorgate.plugin_host import arrays

STREAM = ""
"""Stands in the store where a stream's name does. No stream can be called so."""


class Announcements(Catalogue):
    _stored: Mapping[str, Any] | None = None

    def tell_unheard(self, router: Router, output: Output, now: float) -> None:
        """Log each announced device to which no stream listens, once."""
        for device in self.take_unheard(lambda topic: bool(router.routes(topic)), now):
            output.notice(
                "warning",
                "a device announces itself, but no stream has its topics",
                device=device.name,
                add=device.stream,
            )

    def restore(self, records: Iterable[Record]) -> None:
        # The messages are retained, so what cannot be read here comes again.
        for record in records:
            with suppress(Exception):
                self.load(arrays.unpack(record.value))
        self._stored = self.save()

    def checkpoint(self) -> list[Record]:
        saved = self.save()
        unchanged = saved is self._stored or (self._stored is None and not saved["entities"])
        self._stored = saved
        return [] if unchanged else [Record(STREAM, "announcements", 0, arrays.pack(saved))]
