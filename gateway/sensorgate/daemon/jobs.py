"""Which configuration the worker runs under.

Input is cleaned under the configuration that it arrived under, which may have had other streams.
So a new one joins the inbox as a job, and takes over when the input before it is done.
"""

import msgspec

from sensorgate.config import Config
from sensorgate.daemon.source.inbox import Inbox
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.store.jobs import NOTE
from sensorgate.daemon.worker.protocol import Job


class Jobs:
    def __init__(self, config: Config, store: Store, inbox: Inbox) -> None:
        self._store = store
        self._inbox = inbox
        self.newest = Job.of(config)
        self.current = self.newest
        if not inbox.empty:
            self.current = self._stored()
            if self.current != self.newest or inbox.stored_jobs:
                inbox.change_job(self.newest)
        store.set_note(NOTE, msgspec.msgpack.encode(self.current))

    def add(self, config: Config) -> None:
        self.newest = Job.of(config)
        self._inbox.change_job(self.newest)

    def adopt(self, job: Job) -> None:
        """Within the transaction that takes the job from the inbox."""
        job = self._usable(job)
        self._store.set_note(NOTE, msgspec.msgpack.encode(job))
        self._store.after_commit(lambda: setattr(self, "current", job))

    def _stored(self) -> Job:
        try:
            return self._usable(msgspec.msgpack.decode(self._store.note(NOTE) or b"", type=Job))
        except msgspec.DecodeError:
            return self.newest

    def _usable(self, job: Job) -> Job:
        """Another version may have stored settings that this one cannot read."""
        try:
            Config.from_bytes(job.config)
        except (msgspec.DecodeError, ValueError):
            return self.newest
        return job
