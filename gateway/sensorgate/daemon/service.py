"""The process: signals, systemd, reloads, and replacing a store that cannot be used."""

import asyncio
import contextlib
import errno
import gc
import os
import signal
import sqlite3
from collections import Counter
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from sensorgate.config import Config
from sensorgate.contracts.errors import UserError, printable
from sensorgate.daemon import allocator
from sensorgate.daemon.admin import control, loader
from sensorgate.daemon.admin.probe import GatewayProbe
from sensorgate.daemon.admin.systemd import Notifier
from sensorgate.daemon.gateway import Gateway
from sensorgate.daemon.store import salvage
from sensorgate.daemon.store.database import Store
from sensorgate.daemon.store.errors import Corrupt, RolledBack, TooNew, Unwritable, is_corruption
from sensorgate.daemon.store.folder import StateFolder
from sensorgate.daemon.waiting import Backoff, Timer, in_thread
from sensorgate.mqtt.security import check_access

FIRST_WAIT = 0.5  # seconds before the store is tried again
LONGEST_WAIT = 30.0
LARGE_BLOCK = 1 << 18  # bytes; more than a read from a socket
GIVE_BACK_EVERY = 5  # ticks
log = structlog.get_logger()


def serve(path: Path, centre: bool = False) -> None:
    """Run a gateway or a centre until it is stopped. Raises UserError if it cannot start."""
    os.umask(0o077)
    allocator.keep_little(LARGE_BLOCK)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    notifier = Notifier()
    config = _load_checked(path, centre)
    folder = StateFolder(config.state_dir)
    log.info("starting", config=path, state=folder.path, streams=list(config.streams))

    async def main() -> None:
        await Service(path, config, folder, notifier).run()

    gc.freeze()
    asyncio.run(main())
    log.info("stopped")


def _load_checked(path: Path, centre: bool) -> Config:
    config = loader.load(path)
    if config.gateways and not centre:
        raise UserError(f"{path} has `gateways`, so run it with `sensorgate collect`")
    if centre and not config.gateways:
        raise UserError(f"{path} has no `gateways`, so run it with `sensorgate run`")
    for broker in (config.source, config.upstream):
        if broker.url:
            check_access(broker)
    if config.dashboard:
        config.dashboard.token()
    return config


class Service:
    def __init__(self, path: Path, config: Config, folder: StateFolder, notifier: Notifier) -> None:
        self._path = path
        self._config = config
        self._folder = folder
        self._notifier = notifier
        self._counters: Counter[str] = Counter()
        self._probe = GatewayProbe(config.prefix, self._counters)
        self._interrupted = asyncio.Event()
        self._fault: BaseException | None = None
        self._stopping = False
        self._reloads_asked = 0
        self._ticks = 0
        self._ticker = Timer(self._tick)
        self._backoff = Backoff(FIRST_WAIT, LONGEST_WAIT)
        self._dashboard: Any = None
        self._control: asyncio.Server | None = None

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self._caught)
        loop.add_signal_handler(signal.SIGTERM, self._stop)
        loop.add_signal_handler(signal.SIGINT, self._stop)
        loop.add_signal_handler(signal.SIGHUP, self._reload)
        self._serve_dashboard()
        self._ticker.within(0)
        try:
            while not self._stopping:
                await self._live_once()
        finally:
            if self._dashboard:
                await asyncio.to_thread(self._dashboard.close)
            if self._control:
                self._control.close()
                (self._folder.path / control.NAME).unlink(missing_ok=True)

    async def _live_once(self) -> None:
        """One life of the gateway. Trouble with the store ends it, and never the process."""
        try:
            await self._run_or_replace_store()
        except (Unwritable, sqlite3.DatabaseError, OSError) as error:
            self._cannot_open(error)
        if not self._stopping:
            self._notifier.ready()
            self._interrupted.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._interrupted.wait(), self._backoff.next())

    async def _run_or_replace_store(self) -> None:
        try:
            await self._run_gateway()
        except TooNew as error:
            kept = salvage.set_aside(self._folder.path, "newer")
            self._counters["stores_set_aside"] += 1
            log.error(
                "the store is from a newer version, and is set aside untouched",
                cause=error,
                kept_as=kept,
            )
        except (Corrupt, sqlite3.DatabaseError) as error:
            if not is_corruption(error):
                raise
            await self._rescue_store(error)

    async def _run_gateway(self) -> None:
        self._fault = None
        if not self._control:
            self._control = await control.serve(self._folder.path, self._probe.answer)
        identity = self._folder.identity()
        with contextlib.closing(Store(self._folder.path)) as store:
            gateway = Gateway(self._config, identity, store, self._counters)
            self._probe.gateway = gateway
            try:
                self._notifier.ready()
                await self._interrupted.wait()
                if self._fault:
                    raise self._fault
                await gateway.stop()
            finally:
                self._probe.gateway = None
                gateway.close()

    async def _rescue_store(self, error: Exception) -> None:
        log.error("the store is corrupt, and is set aside", cause=error)
        self._probe.obstacle = "it is rescuing what it can of a damaged store"
        self._notifier.ready()  # a large store takes longer than systemd waits for a start
        kept, messages = await asyncio.to_thread(salvage.rescue, self._folder.path)
        self._counters["stores_set_aside"] += 1
        self._counters["stores_rolled_back"] += isinstance(error, RolledBack)
        log.warning("rescued what could be read of the old store", messages=messages, kept_as=kept)

    def _cannot_open(self, error: Exception) -> None:
        if isinstance(error, PermissionError) or getattr(error, "errno", None) == errno.EISDIR:
            raise UserError(f"cannot use {self._folder.path} as state_dir: {error}")
        self._counters["store_errors"] += 1
        obstacle = f"the store cannot be used: {error}"
        if obstacle != self._probe.obstacle:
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
        self._ticks += 1
        if not self._ticks % GIVE_BACK_EVERY:
            allocator.give_back()
        gateway = self._probe.gateway
        # A restart cures no full disk, so waiting for one is not a stall.
        if not (gateway and gateway.stalled):
            self._notifier.feed_watchdog()
        if gateway:
            gateway.tick()
        if self._notifier.active:
            self._notifier.status(printable("; ".join(self._probe.current().problems)) or "ok")

    def _stop(self) -> None:
        if self._stopping:
            log.warning("stopping at once")
            os._exit(1)
        log.info("stopping")
        self._notifier.stopping()
        self._stopping = True
        self._interrupted.set()

    def _reload(self) -> None:
        self._reloads_asked += 1
        if self._reloads_asked == 1 and not self._stopping:
            self._notifier.reloading()
            centre = bool(self._config.gateways)
            in_thread(partial(_load_checked, self._path, centre), self._reloaded)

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
        asked_again = self._reloads_asked > 1
        self._reloads_asked = 0
        if asked_again:
            self._reload()

    def _adopt(self, config: Config) -> None:
        former = self._config
        self._config = config
        self._probe.prefix = config.prefix
        if self._probe.gateway:
            self._probe.gateway.configure(config)
        token_may_differ = config.dashboard and config.dashboard.token_file
        if config.dashboard != former.dashboard or token_may_differ:
            self._serve_dashboard()
        self._counters["reloads"] += 1
        log.info("reloaded the configuration", streams=list(config.streams))

    def _serve_dashboard(self) -> None:
        if self._dashboard:
            self._dashboard.close()
        self._dashboard = None
        if self._config.dashboard:
            from sensorgate import dashboard

            installation = dashboard.Installation(self._path, lambda: self._config)
            self._dashboard = dashboard.serve(self._config.dashboard, self._probe, installation)
