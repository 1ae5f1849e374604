"""Answers the dashboard's questions, from its threads, and those on the control socket."""

import asyncio
import time
from collections import Counter
from collections.abc import Coroutine
from typing import Any, TypeVar

import msgspec
import structlog

from sensorgate import __version__
from sensorgate.contracts.errors import UserError
from sensorgate.contracts.exchange import StreamReport, Trace
from sensorgate.contracts.reports import COUNTERS, BacklogReport, GatewayReport, WorkerReport
from sensorgate.daemon.admin import control
from sensorgate.daemon.gateway import Gateway
from sensorgate.daemon.worker.protocol import AskReport, AskTrace

PATIENCE = 3.0  # seconds
T = TypeVar("T")
log = structlog.get_logger()


class GatewayProbe:
    def __init__(self, prefix: str, counters: Counter[str]) -> None:
        self.prefix = prefix
        self.gateway: Gateway | None = None
        self.obstacle = "it is starting"
        """Why there is no gateway."""
        self._counters = counters
        self._loop = asyncio.get_running_loop()
        self._version = __version__
        self._started = time.monotonic()
        self._streams: dict[bool, list[StreamReport]] = {False: [], True: []}
        """The worker's last answer, without and with nodes."""

    def report(self, nodes: bool) -> GatewayReport:
        """For other threads."""
        return self._in_loop(self._report(nodes)) or self._blank("it is too busy to answer", nodes)

    def trace(self, stream: str, node: str, field: str, slots: int) -> Trace | None:
        """For other threads."""
        if not (gateway := self.gateway):
            return None
        answer = self._in_loop(gateway.supervisor.ask(AskTrace(stream, node, field, slots)))
        return answer.trace if answer else None

    async def answer(self, name: str, body: bytes) -> bytes:
        """For the control socket."""
        if name == control.REPORT:
            return msgspec.json.encode(await self._report(body == control.WITH_NODES))
        if name == control.SECOND_START:
            self._counters["second_starts"] += 1
            log.warning("another gateway was started with this state folder, and was turned away")
            return b""
        if not self.gateway:
            raise UserError(f"the gateway cannot do that now: {self.obstacle}")
        for part in self.gateway.parts:
            if (answer := await part.answer(name, body)) is not None:
                return answer
        raise UserError(control.OTHER_VERSION)

    def current(self, nodes: bool = False) -> GatewayReport:
        """The report, without asking the worker."""
        report = self._blank(self.obstacle, nodes)
        if self.gateway:
            self.gateway.report(report)
        return report

    async def _report(self, nodes: bool) -> GatewayReport:
        if self.gateway and (answer := await self.gateway.supervisor.ask(AskReport(nodes))):
            self._streams[nodes] = answer.streams
        return self.current(nodes)

    def _in_loop(self, work: Coroutine[Any, Any, T]) -> T | None:
        """None if the loop is too busy, or has ended."""
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop).result(PATIENCE)
        except (TimeoutError, RuntimeError):
            return None

    def _blank(self, problem: str, nodes: bool) -> GatewayReport:
        return GatewayReport(
            version=self._version,
            prefix=self.prefix,
            time=time.time(),
            uptime=time.monotonic() - self._started,
            advancing=False,
            source="down",
            problems=[problem],
            connections=[],
            backlog=BacklogReport(),
            worker=WorkerReport(),
            counters={name: self._counters[name] for name in COUNTERS},
            streams=self._streams[nodes],
        )
