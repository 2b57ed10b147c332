"""`echowatch send`: files to the spool, and the spool to the daemon, in one loop."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

from echowatch.errors import InputError
from echowatch.formats.folder import list_paths
from echowatch.formats.options import ReadOptions
from echowatch.formats.series import Progress
from echowatch.formats.temperature_log import TemperatureLog
from echowatch.gateway.courier import Courier, Report
from echowatch.gateway.intake import Intake
from echowatch.gateway.link import Link
from echowatch.gateway.spool import Spool, open_spool
from echowatch.gateway.watcher import Watcher
from echowatch.settings import Broker
from echowatch.transport.topics import acquisition_topic

# Named files stay where they are, but a watched instrument may overwrite or delete its own.
_READ_AHEAD_BYTES, _WATCH_SPOOL_BYTES = 32 << 20, 1 << 30
_TURN_S = 0.05


@dataclass(frozen=True)
class Route:
    broker: Broker
    site: str
    sensor: str
    spool: Path | None = None
    resend_s: float = 10.0

    def __post_init__(self) -> None:
        acquisition_topic(self.site, self.sensor)

    @property
    def spool_path(self) -> Path:
        """By default each broker has its own, so that a trial run hides no file from the plant."""
        if self.spool:
            return self.spool
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
        parts = (self.site, self.sensor, self.broker.host, str(self.broker.port))
        return Path(state, "echowatch", "+".join(quote(part, safe="") for part in parts) + ".spool")


@dataclass(frozen=True)
class Sent:
    receipts: Counter[str]
    failed_files: int
    finished: bool


class _Pump:
    def __init__(self, spool: Spool, courier: Courier, room_bytes: int) -> None:
        self.spool, self.courier, self._room_bytes = spool, courier, room_bytes
        self.steps: Iterator[None] | None = None

    @property
    def full(self) -> bool:
        return self.spool.size_bytes >= self._room_bytes

    def turn(self) -> None:
        until = time.monotonic() + _TURN_S
        while self.steps and not self.full and time.monotonic() < until:
            if next(self.steps, True):
                self.steps = None
        # Nothing is published before it is on disk, or a resend could carry another time.
        self.spool.commit()
        self.courier.step(0 if self.steps and not self.full else _TURN_S)
        until = time.monotonic() + _TURN_S
        while self.courier.busy and time.monotonic() < until:
            self.courier.step(_TURN_S / 10)


@contextmanager
def _pump(route: Route, room_bytes: int, report: Report) -> Iterator[_Pump]:
    new_link = partial(Link, route.broker, route.site, route.sensor)
    with (
        open_spool(route.spool_path) as spool,
        closing(Courier(spool, new_link, route.resend_s, report)) as courier,
    ):
        yield _Pump(spool, courier, room_bytes)
        spool.commit()


def send(
    paths: Sequence[Path],
    options: ReadOptions,
    route: Route,
    report: Report,
    timeout_s: float = 60.0,
    progress: Progress | None = None,
) -> Sent:
    """Returns once every message has its receipt, or none has come for `timeout_s`."""
    files, skipped = list_paths(paths, options.temperature_log)
    for path in skipped:
        report(f"{path}: left out, as it is not a waveform")
    log = TemperatureLog(options.temperature_log, options) if options.temperature_log else None
    if log:
        log.check_names_any(files)
    failures: list[Path] = []

    def on_failure(path: Path, reason: str) -> None:
        failures.append(path)
        report(reason)

    with _pump(route, _READ_AHEAD_BYTES, report) as pump:
        intake, courier = Intake(pump.spool, options, log, on_failure, report), pump.courier
        pump.steps = intake.steps(files)
        pump.turn()
        waiting_since = time.monotonic()
        while pump.steps or pump.spool.messages:
            if courier.refused:
                raise InputError(f"{route.broker.address}: {courier.problem}")
            if not pump.spool.messages:
                waiting_since = time.monotonic()
            if time.monotonic() - max(waiting_since, courier.last_receipt_at) > timeout_s:
                return Sent(courier.counts, len(failures), finished=False)
            pump.turn()
            if progress:
                progress(intake.files_done, len(files))
        # An interrupted run goes on where it stopped, but a finished one may be repeated.
        pump.spool.allow_again(files)
        return Sent(courier.counts, len(failures), finished=True)


def watch(
    folders: Sequence[Path],
    options: ReadOptions,
    route: Route,
    report: Report,
    settle_s: float,
    stopped: Callable[[], bool],
) -> Counter[str]:
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder, which --watch needs")
    watcher = Watcher(folders, options, settle_s, report)
    with _pump(route, _WATCH_SPOOL_BYTES, report) as pump:
        names = ", ".join(map(str, folders))
        report(f"watching {names} for {route.broker.address}, with the spool {route.spool_path}")
        look_at, was_full = 0.0, False
        while not stopped():
            if not pump.steps and (now := time.monotonic()) >= look_at:
                if files := watcher.finished_files(now):
                    intake = Intake(pump.spool, options, watcher.log, watcher.failed, report)
                    pump.steps = intake.steps(files)
                # Listing a huge folder must not take more than a tenth of the time.
                look_at = now + max(min(settle_s / 4, 1), 10 * (time.monotonic() - now))
            pump.turn()
            if pump.full and not was_full:
                report("the spool is full; new files wait in the folder")
            was_full = pump.full or (was_full and pump.spool.messages > 0)
        return pump.courier.counts
