"""How often one sensor usually sends, learnt from the pauses between its acquisitions.

Each pause is remembered for ten times its own length, and the usual interval is the third longest
in memory. So the tiny pauses of a backlog teach nothing, nor do one or two outages, while a pause
that keeps coming back, such as the night or the wait between batch uploads, becomes usual.
"""

from dataclasses import dataclass, field

DAY_S = 86400.0
LONGEST_STEP_S = 8 * DAY_S  # A longer step between two time stamps is taken for a clock fault.
MEMORY_LENGTHS = 10
RANK = 3
KEPT_PAUSES = 16


@dataclass(slots=True)
class Rhythm:
    heard_at: float  # By the daemon's clock, and only to tell people since when.
    stamp: float | None = None  # The latest acquisition's own time.
    quiet_s: float = 0.0  # Counted only while the daemon could have heard the sensor.
    pauses: list[tuple[float, float]] = field(default_factory=list)  # Length, and time left.

    @property
    def learnt(self) -> bool:
        return len(self.pauses) >= RANK

    @property
    def usual_s(self) -> float:
        return self.pauses[RANK - 1][0] if self.learnt else DAY_S

    def hear(self, stamp: float, now: float) -> None:
        if self.stamp is not None:
            # A sensor cannot be expected more often than it measures, however fast its history
            # arrives. That is the only use of its clock.
            step_s = stamp - self.stamp
            self._learn(max(min(self.quiet_s, DAY_S), step_s if step_s <= LONGEST_STEP_S else 0))
        self.heard_at, self.stamp, self.quiet_s = now, stamp, 0.0

    def _learn(self, pause_s: float) -> None:
        if pause_s <= 0:
            return
        age_s = min(pause_s, self.usual_s)  # An outage must not erase what came before it.
        pauses = [(length_s, left_s - age_s) for length_s, left_s in self.pauses if left_s > age_s]
        pauses.append((pause_s, MEMORY_LENGTHS * pause_s))
        self.pauses = sorted(pauses, reverse=True)[:KEPT_PAUSES]
