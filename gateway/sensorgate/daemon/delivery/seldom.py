"""A log for faults that repeat with every message."""

import math
import time

import structlog

LOG_EVERY = 600.0  # seconds


class Seldom:
    """Logs each sentence at most once in LOG_EVERY."""

    def __init__(self, **details: object) -> None:
        self._log = structlog.get_logger().bind(**details)
        self._logged: dict[str, float] = {}

    def error(self, event: str, **details: object) -> None:
        if time.monotonic() - self._logged.get(event, -math.inf) > LOG_EVERY:
            self._logged[event] = time.monotonic()
            self._log.error(event, **details)
