"""LSTC and the GLR together: learn each cell's dependence on temperature, and test for a step."""

from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Floats
from echowatch.dsp.basis import MOST_BUMPS, TemperatureBasis
from echowatch.dsp.glr import OnsetBank
from echowatch.dsp.regression import Regression, fit


@dataclass
class StepFilter:
    """`prior` is the variance, in noise variances, that each bump of the basis starts with."""

    basis: TemperatureBasis
    prior: float
    model: Regression
    bank: OnsetBank

    @classmethod
    def from_baselines(
        cls,
        temperatures_c: Doubles,
        values: Floats,
        width_c: float,
        prior: float,
        window: int = 0,
    ) -> "StepFilter":
        """Fit rows of flat envelopes."""
        basis = TemperatureBasis.covering(temperatures_c, width_c)
        design = basis.design(temperatures_c)
        priors = np.full(basis.size, prior)
        priors[0] *= 100
        bank = OnsetBank.empty(basis.size, values.shape[1] // 2, window, values.dtype)
        return cls(basis, prior, fit(design, values, priors), bank)

    def cover(self, temperature_c: float) -> bool:
        """Grow the basis to reach a temperature, unless it has reached its limit."""
        centres_c = self.basis.missing(temperature_c)
        if self.basis.centres_c.size + len(centres_c) > MOST_BUMPS:
            return False
        self.basis.add(centres_c)
        self.model.extend(np.full(len(centres_c), self.prior))
        self.bank.extend(len(centres_c))
        return True

    def update(
        self, covariates: Doubles, innovation: Floats, noise: float, reading: int, time: float
    ) -> float:
        """Learn from a reading with this noise variance. Return the innovation's variance."""
        gain, variance = self.model.learn(covariates, innovation, noise)
        self.bank.update(covariates, gain, innovation, variance, reading, time)
        return variance
