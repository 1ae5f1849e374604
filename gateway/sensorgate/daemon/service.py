"""The process: signals, systemd, reloads, and replacing a store that cannot be used."""

import asyncio
import contextlib
import errno
import os
import signal
import sqlite3
from collections import Counter
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import structlog

from sensorgate.config import Config
from sensorgate.contracts.errors import UserError, printable
from sensorgate.daemon.admin import control, loader
from sensorgate.daemon.admin.probe import GatewayProbe
from sensorgate.daemon.admin.systemd import Notifier
from sensorgate.daemon.gateway import Gateway
from sensorgate.daemon.store import salvage
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.store.errors import Corrupt, TooNew, Unwritable, is_corruption
from sensorgate.daemon.store.folder import StateFolder
from sensorgate.daemon.waiting import Backoff, Timer, in_thread
from sensorgate.mqtt.security import check_access

log = structlog.get_logger()


def serve(path: Path) -> None:
    """Run the gateway until SIGTERM or SIGINT. Raises UserError if it cannot start."""
    os.umask(0o077)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    notifier, config = Notifier(), load_checked(path)
    folder = StateFolder(config.state_dir)

    async def main() -> None:
        await Service(path, config, folder, notifier).run()

    asyncio.run(main())


def load_checked(path: Path) -> Config:
    config = loader.load(path)
    for broker in (config.source, config.upstream):
        if broker.url:
            check_access(broker)
    if config.dashboard:
        config.dashboard.token()
    return config


class Service:
    def __init__(self, path: Path, config: Config, folder: StateFolder, notifier: Notifier) -> None:
        self._path, self._config, self._folder, self._notifier = path, config, folder, notifier
        self._counters: Counter[str] = Counter()
        self._probe = GatewayProbe(config.prefix, self._counters)
        self._loop = asyncio.get_running_loop()
        self._interrupted = asyncio.Event()
        self._fault: BaseException | None = None
        self._stopping = False
        self._reloads = 0
        self._ticker, self._backoff = Timer(self._tick), Backoff(0.5, 30)
        self._dashboard: Any = None
        self._control: asyncio.Server | None = None
        self._damaged: Path | None = None

    async def run(self) -> None:
        self._loop.set_exception_handler(self._caught)
        for number in (signal.SIGTERM, signal.SIGINT):
            self._loop.add_signal_handler(number, self._stop)
        self._loop.add_signal_handler(signal.SIGHUP, self._reload)
        log.info(
            "starting",
            config=self._path,
            state=self._folder.path,
            streams=list(self._config.streams),
        )
        self._serve_dashboard()
        self._ticker.within(0)
        try:
            while not self._stopping:
                await self._run_with_store()
        finally:
            if self._dashboard:
                await asyncio.to_thread(self._dashboard.close)
            if self._control:
                self._control.close()
                (self._folder.path / control.NAME).unlink(missing_ok=True)
        log.info("stopped")

    async def _run_with_store(self) -> None:
        """One life of the gateway. Trouble with the store ends it, and never the process."""
        try:
            await self._run_gateway()
        except TooNew as error:
            self._replace_store(
                "newer", "the store is from a newer version, and is set aside untouched", error
            )
        except (Corrupt, Unwritable, sqlite3.DatabaseError, OSError) as error:
            if is_corruption(error):
                self._damaged = self._replace_store(
                    "corrupt", "the store is corrupt, and is set aside", error
                )
            else:
                self._cannot_open(error)
            self._notifier.ready()
            self._interrupted.clear()
            if not self._stopping:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._interrupted.wait(), self._backoff.next())

    async def _run_gateway(self) -> None:
        self._fault = None
        if not self._control:
            self._control = await control.serve(self._folder.path, self._probe.answer)
        identity = self._folder.identity()
        with contextlib.closing(Store(self._folder.path)) as store:
            if damaged := self._damaged:
                self._damaged = None
                log.warning(
                    "rescued what could be read of the old store",
                    messages=salvage.rescue(damaged, store),
                )
            self._probe.gateway = gateway = Gateway(self._config, identity, store, self._counters)
            try:
                self._notifier.ready()
                await self._interrupted.wait()
                if self._fault:
                    raise self._fault
                await gateway.stop()
            finally:
                self._probe.gateway = None
                gateway.close()

    def _replace_store(self, why: str, event: str, error: Exception) -> Path:
        kept = salvage.set_aside(self._folder.path, why)
        self._counters["stores_set_aside"] += 1
        log.error(event, cause=error, kept_as=kept)
        return kept

    def _cannot_open(self, error: Exception) -> None:
        if isinstance(error, PermissionError) or getattr(error, "errno", None) == errno.EISDIR:
            raise UserError(f"cannot use {self._folder.path} as state_dir: {error}")
        self._counters["store_errors"] += 1
        if (obstacle := f"the store cannot be used: {error}") != self._probe.obstacle:
            log.error(
                "cannot use the store; retrying until it works",
                folder=self._folder.path,
                cause=error,
            )
        self._probe.obstacle = obstacle

    def _caught(self, _: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """An error in a callback must not leave a gateway that looks alive and does nothing."""
        if self._probe.gateway and (error := context.get("exception")) and not self._fault:
            self._fault = error
            self._interrupted.set()

    def _tick(self) -> None:
        self._ticker.within(1)
        gateway = self._probe.gateway
        # A restart cures no full disk, so waiting for one is not a stall.
        if not (gateway and gateway.stalled):
            self._notifier.feed_watchdog()
        self._notifier.status(printable("; ".join(self._probe.current().problems)) or "ok")
        if gateway:
            gateway.tick()

    def _stop(self) -> None:
        if self._stopping:
            log.warning("stopping at once")
            os._exit(1)
        log.info("stopping")
        self._notifier.stopping()
        self._stopping = True
        self._interrupted.set()

    def _reload(self) -> None:
        self._reloads += 1
        if self._reloads == 1 and not self._stopping:
            self._notifier.reloading()
            in_thread(lambda: load_checked(self._path), self._reloaded)

    def _reloaded(self, outcome: Future[Config]) -> None:
        if self._stopping:
            return
        try:
            config = outcome.result()
            if config.state_dir != self._config.state_dir:
                raise UserError("a new state_dir needs a restart")
        except (UserError, RuntimeError, OSError) as error:
            self._counters["reloads_refused"] += 1
            log.error(
                "the new configuration is refused, and the old one keeps running", cause=error
            )
        else:
            self._adopt(config)
        self._notifier.ready()
        # The file may have changed again while it was being read.
        again, self._reloads = self._reloads > 1, 0
        if again:
            self._reload()

    def _adopt(self, config: Config) -> None:
        former, self._config, self._probe.prefix = self._config, config, config.prefix
        if self._probe.gateway:
            self._probe.gateway.configure(config)
        if config.dashboard != former.dashboard or (
            config.dashboard and config.dashboard.token_file
        ):
            self._serve_dashboard()
        self._counters["reloads"] += 1
        log.info("reloaded the configuration", streams=list(config.streams))

    def _serve_dashboard(self) -> None:
        if self._dashboard:
            self._dashboard.close()
        self._dashboard = None
        if self._config.dashboard:
            from sensorgate import dashboard

            self._dashboard = dashboard.serve(self._config.dashboard, self._probe)
