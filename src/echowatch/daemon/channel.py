"""One channel in the daemon's memory: a cache of the fold over its journal."""

import time
from dataclasses import dataclass
from typing import Any

import structlog
from sqlalchemy import Row

from echowatch.daemon.batch import Batch
from echowatch.errors import InputError
from echowatch.monitor import Monitor
from echowatch.monitor.outcome import ChannelState, Outcome
from echowatch.settings import ChannelKind, Profile, Settings
from echowatch.store.baselines import add_baseline, amend_baseline
from echowatch.store.fold import Fold
from echowatch.store.journal import Entry, read_journal
from echowatch.store.results import finite
from echowatch.store.tables import channels

SYSTEM = "echowatch"
MOST_UNSAVED_READINGS = 640
_SPREAD, _STRIDE = 256, 157  # Neighbours, such as one sensor's channels, land far apart.

log = structlog.get_logger()


@dataclass(slots=True)
class Tally:
    """The columns of a channel's row that follow its journal."""

    id: int
    readings: int = 0
    most_samples: int = 0
    last_time: float | None = None
    latest_time: float | None = None
    last_received_at: float | None = None
    temperature_c: float | None = None


@dataclass(slots=True)
class Standing:
    """The columns that follow its monitor. Model tracking keeps them for a vibration channel."""

    state: str = ChannelState.LEARNING
    reason: str | None = None
    last_verdict: str | None = None
    last_scored: int | None = None
    peak_score: float | None = None
    threshold: float | None = None


def columns(record: Tally | Standing) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__slots__}


class LiveChannel:
    """Call `begin` or `resume` before anything else."""

    def __init__(self, settings: Settings, site: str, sensor: str, name: str, row_id: int) -> None:
        self.label = f"{site}/{sensor}/{name}"
        self.profile = settings.profile(site, sensor, name)
        self.tally, self.standing = Tally(row_id), Standing()
        self._name, self._layout = name, settings.sensor(site, sensor).layout
        self.highest_time: float | None = None  # Anything later cannot be a duplicate.
        self.saved_at_s = time.monotonic()
        self._baseline_id = 0
        self._first_reading = self._saved_reading = 0
        self._learnt_reading: int | None = None
        self._fold: Fold | None = None  # None for a vibration channel, and one that is taken out.

    def adopt(self, row: Row[Any]) -> None:
        """Take over what a row of `channels_of` says."""
        self.tally = Tally(*(getattr(row, name) for name in Tally.__slots__))
        self.standing = Standing(*(getattr(row, name) for name in Standing.__slots__))
        self.highest_time = row.highest_time
        self._baseline_id, self._first_reading = row.baseline_id, row.first_reading
        self._learnt_reading = row.learnt_reading

    @property
    def monitor(self) -> Monitor | None:
        return self._fold.monitor if self._fold else None

    @property
    def unsaved_readings(self) -> int:
        """How many a restart would fold again. Learning counts only if it drags on."""
        if self._fold is None or self._fold.monitor is None:
            return 0
        count = self._fold.next_reading - self._saved_reading
        return 0 if self._learnt_reading is None and count < MOST_UNSAVED_READINGS else count

    @property
    def overdue(self) -> bool:
        """Each channel has its own limit, so that a fleet in step is not saved all at once."""
        return self.unsaved_readings >= MOST_UNSAVED_READINGS - self.tally.id * _STRIDE % _SPREAD

    def begin(self, batch: Batch, baseline_id: int) -> None:
        """Learn afresh, from the next reading."""
        self._first_reading, self._learnt_reading = self.tally.readings, None
        self.standing = Standing()
        self._fold = self._new_fold(self.profile)
        self._use(batch, baseline_id)

    def resume(self, batch: Batch, stored: Profile) -> None:
        """Get back to where the journal ends, under the profile that is configured now."""
        progress = self._progress
        why = None if stored == self.profile else f"Changed {self.profile.changes_from(stored)}."
        if self.profile.learns_like(stored):
            self._fold = self._new_fold(stored)
            if problem := self._load_checkpoint(batch):
                why = f"Folded again, because {problem}."
        else:
            self._fold, self.standing = self._new_fold(self.profile), Standing()
            self._learnt_reading = None
        self._catch_up(batch)
        if why:
            log.warning("new baseline version", channel=self.label, why=why)
            if self._fold:
                self._fold.retune(self.profile)
            self._use(batch, add_baseline(batch.connection, self.tally.id, SYSTEM, why))
        elif self._progress != progress:
            self._use(batch, self._baseline_id)

    def feed(self, batch: Batch, entry: Entry) -> Outcome | None:
        if self._fold is None:
            return None
        progress = self._progress
        if (outcome := self._step(entry)) is None:
            return None
        ids = self.tally.id, self._baseline_id, entry.reading
        batch.results.add(*ids, entry.temperature_c, outcome)
        if self._progress != progress:
            self._use(batch, self._baseline_id)
        return outcome

    def save(self, batch: Batch) -> None:
        if self._fold:
            self._fold.save(batch.connection, self._baseline_id)
            self._saved_reading, self.saved_at_s = self._fold.next_reading, time.monotonic()

    def take_out(self, reason: str) -> None:
        self._fold = None
        self.standing = Standing(ChannelState.NOT_MONITORED, reason)

    @property
    def _progress(self) -> tuple[int, int | None]:
        return self._first_reading, self._learnt_reading

    def _new_fold(self, profile: Profile) -> Fold | None:
        vibration = profile.kind is ChannelKind.VIBRATION
        return None if vibration else Fold(self._name, self._layout, profile, self._first_reading)

    def _use(self, batch: Batch, baseline_id: int) -> None:
        """Make it the channel's baseline, and record how far its learning has come."""
        self._baseline_id, self._saved_reading = baseline_id, self._first_reading
        amend_baseline(
            batch.connection,
            baseline_id,
            first_reading=self._first_reading,
            learnt_reading=self._learnt_reading,
            profile=self.profile,
        )
        row = {"baseline_id": baseline_id, "kind": self.profile.kind, **columns(self.standing)}
        batch.connection.execute(channels.update().filter_by(id=self.tally.id), row)
        if self._learnt_reading is not None:
            self.save(batch)

    def _load_checkpoint(self, batch: Batch) -> str | None:
        """Returns what is wrong with it, if anything."""
        if self._fold is None:
            return None
        try:
            self._fold.load(batch.connection, self._baseline_id)
        except InputError as error:
            batch.report.faults["checkpoint"] += 1
            self._learnt_reading = None
            return str(error)
        self._saved_reading = self._fold.next_reading
        if monitor := self.monitor:
            self.standing.state, self.standing.reason = monitor.state, monitor.reason
        return None

    def _catch_up(self, batch: Batch) -> None:
        if self._fold:
            span = self._fold.next_reading, self.tally.readings
            for entry in read_journal(batch.connection, self.tally.id, *span):
                self._step(entry)

    def _step(self, entry: Entry) -> Outcome | None:
        assert self._fold
        try:
            outcome = self._fold.feed(entry)
        except InputError as error:
            if self._fold.monitor:
                raise
            # The baseline's start stays put: the cause may be a setting that is then corrected.
            self.standing = Standing(ChannelState.NOT_MONITORED, str(error))
            return None
        self._first_reading, standing = self._fold.first_reading, self.standing
        standing.state, standing.reason = outcome.state, outcome.reason
        standing.last_verdict, standing.threshold = outcome.verdict, finite(outcome.threshold)
        if outcome.peak_score is not None:
            standing.last_scored, standing.peak_score = entry.reading, finite(outcome.peak_score)
        if self._learnt_reading is None and self.monitor and self.monitor.axis:
            self._learnt_reading = entry.reading
        return outcome
