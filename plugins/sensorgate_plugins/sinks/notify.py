"""The sink that tells people of events."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from time import monotonic, time
from typing import Annotated, Any, ClassVar, Literal

from sensorgate import api
from sensorgate_plugins.sinks import _wording

_FIRST_PAUSE = 5.0  # seconds; a second alarm soon after the first should hardly wait
_NEWS = 3 * 86400  # seconds, a long weekend; an older event that is found late is history
_DIGEST_BYTES = 16


class Notify(api.Sink):
    """Sends alarms and changes of health by e-mail, ntfy, Telegram or any service of Apprise.

    An event after a quiet time leaves at once. While more keep coming, the pause between messages
    doubles up to `digest`, and each message sums up all that gathered.
    """

    takes = frozenset({"event"})
    batch_size = 10_000
    needs: ClassVar = {"apprise": "notify"}

    class Options(api.Options, frozen=True):
        url: Annotated[str | None, api.option("An Apprise URL, such as `ntfys://host/topic`")] = (
            None
        )
        url_file: Annotated[Path | None, api.option("A file with a URL that is secret")] = None
        url_env: Annotated[str | None, api.option("A variable with the URL")] = None
        types: Annotated[
            tuple[Literal["alarm", "health", "annotation"], ...], api.option("The events to send")
        ] = ("alarm", "health")
        streams: Annotated[tuple[str, ...], api.option("Only these streams; empty for all")] = ()
        digest: Annotated[api.Duration, api.option("The longest pause between messages")] = (
            api.Duration(300)
        )

        def __post_init__(self) -> None:
            if sum(map(bool, (self.url, self.url_file, self.url_env))) != 1:
                raise ValueError("give one of `url`, `url_file` and `url_env`")

    options: Options

    def start(self) -> None:
        import apprise

        # Its log can repeat a URL, and what goes wrong is raised anyway.
        logging.getLogger(apprise.LOGGER_NAME).propagate = False
        options = self.options
        url = options.url or api.read_secret("URL", options.url_file, options.url_env) or ""
        self._service = apprise.Apprise()
        if not self._service.add(url):
            raise api.UserError("Apprise does not understand the URL")
        if len(self._service) > 1:
            raise api.UserError("give each URL a sink of its own, so that none waits for another")
        self._pause = 0.0
        self._quiet_from = 0.0
        self._sent = _Sent(self.folder, self.batch_size)

    def write(self, batch: api.Batch) -> float | None:
        events = self._sent.without(filter(self._wanted, batch.events))
        if not events:
            return None
        self._send(events)
        self._sent.add(events)
        now = monotonic()
        storm = now < self._quiet_from
        self._pause = min(2 * self._pause if storm else _FIRST_PAUSE, self.options.digest)
        self._quiet_from = now + self._pause + self.options.digest
        return self._pause

    def _wanted(self, event: api.Event) -> bool:
        streams = self.options.streams
        chosen = event.type in self.options.types and (not streams or event.stream in streams)
        past = event.details.get("late") and time() - event.time.timestamp() > _NEWS
        return chosen and not past

    def _send(self, events: list[api.Event]) -> None:
        import apprise

        capture: Any = apprise.LogCapture  # it has no annotations
        with capture(level=logging.WARNING, fmt="%(message)s") as log:
            delivered = self._service.notify(
                title=_wording.title(events),
                body=_wording.body(events),
                notify_type=_wording.severity(events),
                body_format=apprise.NotifyFormat.TEXT,
            )
            cause = log.getvalue().partition("\n")[0]
        if not delivered:
            raise api.TryLater(cause or "the service refused the message")


class _Sent:
    """The latest events that were sent, so that a crash does not send them again."""

    def __init__(self, folder: Path | None, limit: int) -> None:
        self._file = folder and folder / "sent-1"
        self._limit = limit
        stored = self._file.read_bytes() if self._file and self._file.exists() else b""
        starts = range(0, len(stored), _DIGEST_BYTES)
        self._digests = [stored[start : start + _DIGEST_BYTES] for start in starts]

    def without(self, events: Iterable[api.Event]) -> list[api.Event]:
        sent = set(self._digests)
        distinct = {event.digest: event for event in events}
        return [event for digest, event in distinct.items() if digest not in sent]

    def add(self, events: list[api.Event]) -> None:
        self._digests += [event.digest for event in events]
        del self._digests[: -self._limit]
        if self._file:
            # A full disk must not make the message count as unsent.
            with suppress(OSError):
                self._file.write_bytes(b"".join(self._digests))
