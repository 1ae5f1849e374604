"""Delivery's work in the worker: it sorts the engine's output and compresses it."""

import msgspec

from sensorgate.config import Config
from sensorgate.contracts.exchange import Outgoing
from sensorgate.daemon.delivery.parcels import Packer
from sensorgate.daemon.worker.protocol import Job
from sensorgate.daemon.worker.tap import Tap


class DeliveryTap(Tap):
    name = "delivery"

    def __init__(self, job: Job, config: Config) -> None:
        super().__init__(job, config)
        self._packer = Packer(job.routes)

    def add(self, messages: list[Outgoing]) -> None:
        self._packer.add(messages)

    def take(self, final: bool) -> bytes:
        share = self._packer.take()
        return msgspec.msgpack.encode(share) if any(share) else b""
