"""What a worker is made of, for `run` and for `collect`. Each imports only what it needs."""

import os
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sensorgate.config import Config
from sensorgate.contracts.exchange import Record, Watch
from sensorgate.daemon.delivery.tap import DeliveryTap
from sensorgate.daemon.worker.processor import Processor
from sensorgate.daemon.worker.protocol import Start
from sensorgate.daemon.worker.tap import Tap

DRAIN_EVERY = 256  # messages; a backlog can close many slots, and the taps compress as it comes


class Role(NamedTuple):
    engine: Processor
    taps: list[Tap]
    drain_every: int
    """After how many messages the output is given to the taps."""


def gateway(
    config: Config, start: Start, records: Iterable[Record], damaged: Collection[str], watch: Watch
) -> Role:
    from sensorgate.daemon.history.tap import HistoryTap
    from sensorgate.engine import Engine
    from sensorgate.homeassistant.stage import stages

    engine = Engine(
        config,
        seed=os.urandom(8).hex(),
        records=records,
        watch=watch,
        benched=start.benched,
        memory=start.memory,
        now=time.time(),
        damaged=damaged,
        renew=start.renew_epochs,
        stages=stages(config),
        history=config.history is not None,
    )
    taps = [DeliveryTap(start.job, config), HistoryTap(start.job, config)]
    return Role(engine, taps, DRAIN_EVERY)


def centre(
    config: Config, start: Start, records: Iterable[Record], damaged: Collection[str], _: Watch
) -> Role:
    from sensorgate.daemon.collect.collector import Collector

    whole = (record for record in records if record.stream not in damaged)
    # One pack holds thousands of messages.
    return Role(Collector(config, whole), [DeliveryTap(start.job, config)], drain_every=1)
