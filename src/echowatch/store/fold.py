"""A monitor under one profile, fed from the journal or live, and its checkpoints."""

from dataclasses import asdict, replace

from sqlalchemy import Connection, bindparam, select

from echowatch.acquisition import Setup
from echowatch.monitor import Monitor
from echowatch.monitor.layout import Layout
from echowatch.monitor.options import Options
from echowatch.monitor.outcome import Outcome
from echowatch.settings import Profile
from echowatch.store.bulk import replace_row
from echowatch.store.journal import Entry
from echowatch.store.portraits import save_portrait
from echowatch.store.snapshots import pack_snapshot, unpack_snapshot
from echowatch.store.tables import checkpoints

_CHECKPOINT = (
    select(checkpoints)
    .filter_by(baseline_id=bindparam("baseline_id"))
    .execution_options(binary_results=True)
)


class Fold:
    """The monitor takes its set-up from the first reading that has a workable one."""

    def __init__(self, channel: str, layout: Layout, profile: Profile, first_reading: int) -> None:
        self._channel, self._layout = channel, layout
        self.profile = profile
        self.first_reading = self.next_reading = first_reading
        self.monitor: Monitor | None = None
        self._setup: Setup | None = None
        self._gate_s: float | None = None  # As the layout had it when the monitor was made.

    def feed(self, entry: Entry) -> Outcome:
        """Raises InputError if this would be the first reading, and its set-up cannot work."""
        setup = self.profile.setup_for(entry.setup)
        self.next_reading = entry.reading + 1
        if self.monitor is None:
            self._gate_s = self._layout.options_for(
                self._channel, setup, self.profile.options
            ).gate_s
            self.monitor, self._setup = Monitor(setup, self._options), setup
            self.first_reading = entry.reading
        return self.monitor.feed(entry.samples, entry.time, entry.temperature_c, setup)

    def save(self, connection: Connection, baseline_id: int) -> None:
        """Write a checkpoint, and the portrait that goes with it."""
        assert self.monitor and self._setup
        state = pack_snapshot(
            {
                "setup": asdict(self._setup),
                "gate_s": self._gate_s,
                "monitor": self.monitor.snapshot(),
            }
        )
        row = {"baseline_id": baseline_id, "next_reading": self.next_reading, "state": state}
        replace_row(connection, checkpoints, row)
        if portrait := self.monitor.portrait():
            save_portrait(connection, baseline_id, portrait)

    def load(self, connection: Connection, baseline_id: int) -> None:
        """Jump to the baseline's checkpoint, if it has one. Raises InputError if it is unusable."""
        if row := connection.execute(_CHECKPOINT, {"baseline_id": baseline_id}).first():
            state = unpack_snapshot(row.state)
            setup, self._gate_s = Setup(**state["setup"]), state["gate_s"]
            self.monitor = Monitor.restore(setup, self._options, state["monitor"])
            self._setup, self.next_reading = setup, row.next_reading

    def retune(self, profile: Profile) -> None:
        """Carry on under a profile that learns the same things."""
        self.profile = profile
        if self.monitor and self._setup:
            self.monitor = Monitor.restore(self._setup, self._options, self.monitor.snapshot())

    @property
    def _options(self) -> Options:
        return replace(self.profile.options, gate_s=self._gate_s)
