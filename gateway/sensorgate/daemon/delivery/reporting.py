"""Tells the upstream broker how this gateway is, for the centre's list of the fleet."""

import math
import time
from hashlib import blake2b

import msgspec

from sensorgate import __version__
from sensorgate.config import Config
from sensorgate.contracts.fleet import MOST_PROBLEMS, PROBLEM_LENGTH, SelfReport
from sensorgate.contracts.units import encode_unit
from sensorgate.daemon.delivery.outbox import Outbox
from sensorgate.daemon.delivery.parcels import GATHERED
from sensorgate.daemon.delivery.routes import UPSTREAM
from sensorgate.daemon.delivery.uplink import Uplink

SHORTEST_GAP = 60.0  # seconds between reports, however often problems come and go


class Reporter:
    def __init__(self, config: Config) -> None:
        assert config.upstream.report
        self._every = float(config.upstream.report)
        self._topic = f"{config.prefix}/report"
        self._version = __version__
        streams = msgspec.json.encode(config.streams, enc_hook=encode_unit)
        self._settings = blake2b(streams, digest_size=4).hexdigest()
        self._told_at = -math.inf
        self._told: object = None

    def tell(self, uplink: Uplink, outbox: Outbox, problems: list[str]) -> None:
        """Send a report if one is due: on time, after a reconnection, or when problems change."""
        link = uplink.report()
        if not link.connected:
            return
        if link.error:
            problems = [*problems, f"the upstream broker: {link.error}"]
        news = problems, link.since
        wait = self._every if news == self._told else min(self._every, SHORTEST_GAP)
        if time.monotonic() - self._told_at < wait:
            return
        self._told_at = time.monotonic()
        self._told = news
        report = SelfReport(
            time=int(time.time()),
            every=math.ceil(self._every),
            version=self._version,
            settings=self._settings,
            backlog=outbox.waiting() - outbox.lane(UPSTREAM, GATHERED).messages,
            problems=[problem[:PROBLEM_LENGTH] for problem in problems[:MOST_PROBLEMS]],
        )
        uplink.dispatch.retained.add(self._topic, msgspec.json.encode(report))
        uplink.pump()
