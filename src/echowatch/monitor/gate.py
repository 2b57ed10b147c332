"""The quality gate: whether a raw trace is fit to be used at all."""

import math
from dataclasses import dataclass, field

from echowatch.acquisition import Samples, Setup
from echowatch.dsp.envelope import Band
from echowatch.dsp.survey import rail_visits, survey
from echowatch.errors import InputError
from echowatch.monitor.outcome import Verdict

FEWEST_CELLS = 24
MOST_CELLS = 16_384
USUAL_CYCLES = 8.0
# With fewer, an echo's mirror image enters the band, and moves against it with temperature.
FEWEST_SAMPLES_PER_CYCLE = 3
_REMEMBERED = 8


def check_setup(setup: Setup) -> None:
    for name in ("sample_rate_hz", "frequency_hz", "cycles", "wave_speed_m_s"):
        value = getattr(setup, name)
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"{name} must be a positive number, not {value}")
    if not math.isfinite(setup.start_s):
        raise InputError(f"start_s must be a number, not {setup.start_s}")
    least_hz = FEWEST_SAMPLES_PER_CYCLE * (setup.frequency_hz or 0)
    if setup.sample_rate_hz < least_hz:
        raise InputError(
            f"a burst at {setup.frequency_hz:g} Hz needs a sample rate of at least "
            f"{least_hz:g} Hz, not {setup.sample_rate_hz:g} Hz"
        )


def first_sample(setup: Setup, gate_s: float | None) -> int:
    """Where the trace starts to count. By default, that is when the transmitter has finished."""
    if gate_s is None:
        cycles = setup.cycles or USUAL_CYCLES
        gate_s = cycles / setup.frequency_hz / 2 if setup.frequency_hz else 0.0
    return max(0, math.ceil(min((gate_s - setup.start_s) * setup.sample_rate_hz, 2.0**40)))


def unusable(band: Band) -> str | None:
    """Why traces on this grid cannot be monitored, if they cannot."""
    if band.cells < FEWEST_CELLS:
        return "the trace is shorter than three bursts after the gate"
    if band.cells + abs(band.geometry[0]) > MOST_CELLS:
        return f"the trace ends more than {MOST_CELLS // 8} bursts after the transmission"
    return None


def same_setup(known: Setup, other: Setup) -> bool:
    """Wave speed only labels distances, and what a reading leaves out is taken as unchanged."""
    pairs = (
        (known.sample_rate_hz, other.sample_rate_hz),
        (known.frequency_hz, other.frequency_hz),
        (known.cycles, other.cycles),
    )
    return abs(known.start_s - other.start_s) * known.sample_rate_hz <= 1 and all(
        a is None or b is None or math.isclose(a, b, rel_tol=1e-5) for a, b in pairs
    )


@dataclass(slots=True)
class Gate:
    """Remembers recent traces, since a frozen instrument repeats one with new times."""

    fingerprints: list[int] = field(default_factory=list)
    low: int = 0
    high: int = 0
    railed: int = 0  # Traces in a row that have reached an extreme of the one before.

    def refuse(self, samples: Samples, first: int) -> Verdict | None:
        finite, flat, ties, fingerprint, low, high = survey(samples, first)
        if not finite:
            return Verdict.NOT_FINITE
        if flat:
            return Verdict.FLAT
        if fingerprint in self.fingerprints:
            return Verdict.REPEAT
        self.fingerprints = [fingerprint, *self.fingerprints[: _REMEMBERED - 1]]
        self.railed = self.railed + 1 if low == self.low or high == self.high else 0
        self.low, self.high = low, high
        # At a steady temperature, one sound trace in 10,000 repeats an extreme by chance.
        if (ties > 2 or self.railed > 1) and _clipped(samples[first:], ties):
            return Verdict.CLIPPED
        return None


def _clipped(samples: Samples, ties: int) -> bool:
    # A sound trace visits each extreme once, unless a coarse converter makes its peaks tie.
    visits, steps = rail_visits(samples)
    if steps > 100_000:  # So fine that no extreme keeps coming, in one trace or in a row of them.
        return True
    if steps > 4000:
        return ties > 3
    return (visits >= 7 and steps >= 100) or (visits >= 7 and ties > samples.size / 5)
