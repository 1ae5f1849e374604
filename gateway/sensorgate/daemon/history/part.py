"""The history as the gateway sees it."""

from sensorgate.daemon.delivery.part import Delivery
from sensorgate.daemon.parts import Context, Part


class History(Part):
    name = "history"

    def __init__(self, context: Context, delivery: Delivery) -> None:
        super().__init__(context)
        self._delivery = delivery
