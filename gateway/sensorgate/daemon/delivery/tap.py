"""Delivery's work in the worker: it sorts the engine's output and compresses it."""

from sensorgate.config import Config
from sensorgate.contracts.exchange import Outgoing
from sensorgate.daemon.delivery.sorting import Sorter
from sensorgate.daemon.worker.protocol import Job
from sensorgate.daemon.worker.tap import Tap


class DeliveryTap(Tap):
    name = "delivery"

    def __init__(self, job: Job, config: Config) -> None:
        super().__init__(job, config)
        self._sorter = Sorter(job.routes)

    def add(self, messages: list[Outgoing]) -> None:
        self._sorter.add(messages)

    def take(self, final: bool) -> bytes:
        return self._sorter.take()
