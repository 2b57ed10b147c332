"""What the qualification's studies share: a watched channel, a climate, and fresh seeds."""

import zlib
from dataclasses import dataclass

import numpy as np

from echowatch.monitor import Monitor, Options, Verdict
from echowatch.monitor.alarm_rules import judge
from echowatch.monitor.layout import Layout
from echowatch.monitor.outcome import AlarmKind
from echowatch.simulate.climate import Held
from echowatch.study.plan_trials import feed

LAYOUT = Layout()


@dataclass(frozen=True)
class Recurring:
    """Like `Held`, but the process moves among a few set points, as one with a few grades does."""

    set_points: int = 4
    held: Held = Held()  # noqa: RUF009 (frozen)

    def history(self, rng):
        edges_c = np.linspace(self.held.low_c, self.held.high_c, self.set_points + 1)
        points_c = rng.uniform(edges_c[:-1], edges_c[1:])
        point = rng.integers(self.set_points)
        wall_c = points_c[point]
        while True:
            for _ in range(round(self.held.readings * rng.uniform(0.5, 1.5))):
                wall_c += 0.6 * (points_c[point] - wall_c)
                yield wall_c + self.held.ripple_c * rng.standard_normal()
            point = (point + rng.integers(1, self.set_points)) % self.set_points


class Watched:
    """A monitor and the alarm rules, as the daemon runs them."""

    def __init__(self, simulation, **options):
        [(self.name, setup)] = simulation.setups.items()
        self.monitor = Monitor(setup, Options(**options))
        self.findings, self.scored, self.baselines = {}, 0, 0

    def feed(self, acquisition):
        outcome = feed(self.monitor, acquisition)
        self.scored += outcome.verdict is Verdict.SCORED
        self.baselines += outcome.verdict is Verdict.BASELINE
        known = list(self.findings.values())
        for event in judge(LAYOUT, {self.name: self.monitor}, {self.name: outcome}, known):
            self.findings[event.finding.number] = event.finding
        return outcome

    @property
    def damage(self):
        return [f for f in self.findings.values() if f.kind is AlarmKind.DAMAGE]

    @property
    def watched_readings(self):
        return self.monitor.readings - self.baselines


def seeds(seed, study, count):
    """Each study draws its own, so that changing one leaves the others as they were."""
    rng = np.random.default_rng([seed, zlib.crc32(study.encode())])
    return rng.integers(2**32, size=count).tolist()


def smallest_sigmas(trials, sigmas, share, false_calls):
    """The size at which this share of trials pass the threshold for these false calls.

    A score's root grows in proportion to the echo, so each trial's own size can be interpolated.
    """
    goal, needed = np.sqrt(trials.threshold_for(false_calls)), []
    for roots in np.sqrt(trials.peaks):
        # Small echoes hide in the noise's own peaks; the last size that fails is what counts.
        roots = np.minimum.accumulate(roots[::-1])[::-1]
        needed.append(np.interp(goal, roots, sigmas, right=np.inf))
    return float(np.quantile(needed, share, method="inverted_cdf"))
