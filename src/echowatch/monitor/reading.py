"""The records that pass between the stages of a channel monitor."""

from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Singles
from echowatch.dsp.glr import OnsetBank
from echowatch.dsp.regression import Regression


@dataclass(slots=True)
class Reading:
    """A reading that has passed the gate. `values` is its envelope, once the band is known."""

    number: int
    time: float
    temperature_c: float | None
    values: Singles


@dataclass(slots=True)
class Indicated:
    """What a detector must know of the open indications. Its arrays change in place."""

    masked: Flags  # Their cells.
    allowance: Singles  # The change at each cell that they can account for.
    largest_sigmas: float


@dataclass(slots=True)
class Scored:
    """What a detector made of a reading. `noise` is its variance, relative to the baselines'."""

    covariates: Doubles
    residual: Singles
    noise: float
    stretch: float
    gain: float
    uncertainty: float = 0.0  # Of the baseline at this temperature.


@dataclass(slots=True)
class Evidence:
    """A detector's accumulated case for a step at each cell."""

    bank: OnsetBank
    model: Regression | None  # None if the baseline does not learn.
    discounts: Doubles  # Per onset.
    weights: Singles  # One over the residual's variance per component; zero where not monitored.
    variance: Singles  # The noise, before registration takes its share.
    brightness: Singles  # The baseline's envelope, as a part of its highest echo.
    peak: float  # That echo.
    score: Singles
    leeway: Singles  # The step that the channel's own error could cause.

    def step_from(self, time: float) -> tuple[Singles, Singles]:
        """Cells that are not monitored have no step, and an infinite error."""
        bank, live = self.bank, self.weights > 0
        row = np.abs(bank.labels[: bank.count, 1] - time).argmin()
        step = bank.sums[row] * np.tile(live, 2) / bank.evidence[row]
        error = np.sqrt(self.variance * self.discounts[row] / bank.evidence[row])
        return step.astype(np.float32), np.where(live, error, np.inf).astype(np.float32)

    def steps(self) -> Singles:
        """At each cell, the step from the onset that scores highest there."""
        if not self.bank.count:
            return np.zeros(2 * self.score.size, np.float32)
        rows = np.tile(self.bank.best_onsets(self.discounts), 2)
        steps = self.bank.sums[rows, np.arange(rows.size)] / self.bank.evidence[rows]
        return np.asarray(steps * np.tile(self.weights > 0, 2), np.float32)
