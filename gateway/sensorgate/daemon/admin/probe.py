"""Answers the dashboard's questions, from its threads, and those on the control socket."""

import asyncio
import contextlib
import time
from collections import Counter
from importlib.metadata import version

import msgspec
import structlog

from sensorgate.contracts.exchange import StreamReport, Trace
from sensorgate.contracts.reports import COUNTERS, BacklogReport, GatewayReport, WorkerReport
from sensorgate.daemon.admin import control
from sensorgate.daemon.gateway import Gateway
from sensorgate.daemon.worker.protocol import AskReport, AskTrace

PATIENCE = 3.0
log = structlog.get_logger()


class GatewayProbe:
    def __init__(self, prefix: str, counters: Counter[str]) -> None:
        self.prefix = prefix
        self.gateway: Gateway | None = None
        self.obstacle = "it is starting"
        """Why there is no gateway."""
        self._counters, self._loop = counters, asyncio.get_running_loop()
        self._version, self._started = version("sensorgate"), time.monotonic()
        self._streams: dict[bool, list[StreamReport]] = {False: [], True: []}

    def report(self, nodes: bool) -> GatewayReport:
        try:
            return asyncio.run_coroutine_threadsafe(self._report(nodes), self._loop).result(
                PATIENCE
            )
        except (TimeoutError, RuntimeError):
            return self._blank("it is too busy to answer", nodes)

    def trace(self, stream: str, node: str, field: str, slots: int) -> Trace | None:
        with contextlib.suppress(TimeoutError, RuntimeError):
            if self.gateway:
                asking = self.gateway.pipeline.crew.ask(AskTrace(stream, node, field, slots))
                answer = asyncio.run_coroutine_threadsafe(asking, self._loop).result(PATIENCE)
                return answer.trace if answer else None
        return None

    async def answer(self, name: str, body: bytes) -> bytes:
        if name != control.SECOND_START:
            return msgspec.json.encode(await self._report(body == control.WITH_NODES))
        self._counters["second_starts"] += 1
        log.warning("another gateway was started with this state folder, and was turned away")
        return b""

    async def _report(self, nodes: bool) -> GatewayReport:
        if self.gateway and (answer := await self.gateway.pipeline.crew.ask(AskReport(nodes))):
            self._streams[nodes] = answer.streams
        report = self._blank(self.obstacle, nodes)
        if gateway := self.gateway:
            report.advancing = not (gateway.stalled or gateway.pipeline.write_error)
            report.source, report.worker = (
                gateway.pipeline.inbox.state,
                gateway.pipeline.crew.report(),
            )
            report.problems, report.connections = gateway.problems(), gateway.connections()
            report.backlog = gateway.backlog()
        return report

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
