"""The daemon's parts, and how they start and stop."""

import asyncio
import gc
import os
import signal
import threading
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from functools import partial
from socket import socket
from typing import Any

import structlog
from sqlalchemy import Engine

from echowatch.daemon.batch import Report
from echowatch.daemon.gauges import ChannelGauges
from echowatch.daemon.http import WebServer, listen
from echowatch.daemon.leader import STANDBY, Job, Leader
from echowatch.daemon.metrics import Metrics
from echowatch.daemon.notify import Notifier
from echowatch.daemon.silence import SilenceWatch
from echowatch.daemon.tracking import track
from echowatch.daemon.tracking_faults import TakenOut
from echowatch.daemon.watchdog import feed_watchdog, tell_systemd
from echowatch.monitor.warm_up import warm_up
from echowatch.settings import Settings
from echowatch.store.database import address, cause, is_outage, open_database
from echowatch.store.lease import sole_daemon
from echowatch.store.retention import thin
from echowatch.transport.connection import tls_context
from echowatch.web import create_app

_LONGEST_STOP_S = 20.0
_WEDGED_S = 900.0
_BEHIND_S = 5.0
_RETENTION_INTERVAL_S = 3600.0

log = structlog.get_logger()


class Daemon:
    def __init__(self, settings: Settings, engine: Engine) -> None:
        self.settings, self.engine = settings, engine
        self.started = False
        self.metrics = Metrics()
        self.leader = Leader(settings, engine, self.metrics)
        self._gauges = ChannelGauges(engine, settings.sites)
        self._new_to_track = asyncio.Event()
        receivers = settings.notify.receivers
        self._notifier = Notifier(
            engine,
            self.metrics.registry,
            {name: url.get_secret_value() for name, url in receivers.items()},
            settings.http.url,
            self.leader.session.publish,
            settings.sites,
        )
        self._silence = SilenceWatch(
            engine,
            lambda: not self.leader.problem() and self.leader.inbox.age_s < _BEHIND_S,
            settings.silence.min_s,
            lambda site, sensor: settings.sensor(site, sensor).interval_s,
            settings.sites,
        )
        self._expose_state()

    async def run(self, listener: socket) -> None:
        leader = self.leader
        app = create_app(self.engine, self.settings.http, self.metrics.registry, leader.problem)
        web = WebServer(app)
        log.info("starting", database=address(self.engine), page=self.settings.http.url)
        serving = asyncio.create_task(web.serve([listener]))
        watchdog = feed_watchdog(lambda: leader.stuck_s > _WEDGED_S, leader.problem)
        feeding = asyncio.create_task(watchdog)
        try:
            # Before the lease, so that a standby is quick to take over.
            await asyncio.to_thread(warm_up)
            self.started = True
            # Each full collection would walk numba's objects, and stop ingest for 0.1 s.
            gc.collect()
            gc.freeze()
            gc.set_threshold(20_000)
            await leader.run(self._jobs(), self._committed)
        finally:
            web.should_exit = True
            feeding.cancel()
            await asyncio.wait([serving, feeding])
        log.info("stopped")

    def stop(self) -> None:
        tell_systemd("STOPPING=1")
        self.leader.stop()

    def _jobs(self) -> list[Job]:
        taken_out = TakenOut(self.metrics.faults.labels("channel").inc)
        jobs: dict[str, Job] = {
            "notify": self._notifier.run,
            "silence": self._silence.run,
            "tracking": partial(track, self.engine, self.settings, self._new_to_track, taken_out),
            "gauges": self._gauges.run,
            "retention": self._retain,
        }
        return [partial(self._keep_running, name, job) for name, job in jobs.items()]

    async def _keep_running(self, name: str, job: Job) -> None:
        """No job's failure may stop ingest."""
        while True:
            try:
                return await job()
            except Exception as error:
                if is_outage(error):
                    self.metrics.database_errors.inc()
                    log.warning("a task will start again", task=name, reason=cause(error))
                else:
                    self.metrics.faults.labels("task").inc()
                    log.exception("a task will start again", task=name)
            await asyncio.sleep(5)

    async def _retain(self) -> None:
        while self.settings.retention.after_days:
            steps = thin(self.engine, self.settings.retention, self.settings.sites)
            thinned = 0
            while (count := await asyncio.to_thread(next, steps, None)) is not None:
                thinned += count
            log.info("thinned", waveforms=thinned)
            await asyncio.sleep(_RETENTION_INTERVAL_S)

    def _committed(self, report: Report) -> None:
        for site, sensor, time_s in report.heard:
            self._silence.heard(site, sensor, time_s)
        if report.tracked:
            self._new_to_track.set()

    def _expose_state(self) -> None:
        metrics, leader = self.metrics, self.leader
        metrics.registry.register(self._gauges)
        metrics.ready.set_function(lambda: leader.problem() is None)
        metrics.standby.set_function(lambda: leader.database_problem == STANDBY)
        metrics.database_up.set_function(lambda: leader.database_problem in (None, STANDBY))
        metrics.broker_connected.set_function(lambda: leader.session.subscribed)
        metrics.backlog.set_function(lambda: len(leader.inbox))
        metrics.backlog_age.set_function(lambda: leader.inbox.age_s)


async def serve(
    settings: Settings, beside: Callable[[Daemon], Coroutine[Any, Any, None]] | None = None
) -> None:
    """Run a daemon until SIGTERM or SIGINT, or until `beside` ends."""
    tls_context(settings.broker)  # A bad certificate is a mistake to report now, not to retry.
    with ExitStack() as stack:
        engine = open_database(settings.database.get_secret_value())
        stack.callback(engine.dispose)
        daemon = Daemon(settings, engine)
        stack.enter_context(sole_daemon(engine))
        listener = stack.enter_context(listen(settings.http))
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, _stop_in_time, daemon)
        companion = asyncio.create_task(beside(daemon) if beside else asyncio.Event().wait())
        companion.add_done_callback(lambda _: daemon.stop())
        await daemon.run(listener)
        if not companion.cancel():
            companion.result()


def _stop_in_time(daemon: Daemon) -> None:
    """A stalled database can hold a thread for ever. Leaving is safe: so is a kill."""

    def give_up() -> None:
        log.error("could not stop in time; what was not committed was not acknowledged")
        os._exit(1)

    if not daemon.started:
        os._exit(0)  # The compiler cannot be interrupted, and nothing has been received.
    timer = threading.Timer(_LONGEST_STOP_S, give_up)
    timer.daemon = True
    timer.start()
    daemon.stop()
