"""The history's work in the worker."""

from sensorgate.daemon.worker.tap import Tap


class HistoryTap(Tap):
    name = "history"
