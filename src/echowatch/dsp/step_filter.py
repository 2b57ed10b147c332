"""LSTC and the GLR together: learn each cell's dependence on temperature, and test for a step."""

from dataclasses import dataclass, replace

import numpy as np

from echowatch.dsp.arrays import Doubles, Floats
from echowatch.dsp.basis import MOST_BUMPS, Smoothness, TemperatureBasis
from echowatch.dsp.glr import OnsetBank
from echowatch.dsp.regression import Regression, fit


@dataclass(slots=True)
class StepFilter:
    basis: TemperatureBasis
    model: Regression
    bank: OnsetBank

    @classmethod
    def from_baselines(
        cls,
        temperatures_c: Doubles,
        values: Floats,
        prior: Smoothness,
        window: int = 0,
        noise: Doubles | None = None,
    ) -> StepFilter:
        """Fit rows of flat envelopes, each with a noise variance of 1 unless it is given."""
        basis = TemperatureBasis.covering(temperatures_c, prior)
        bank = OnsetBank.empty(basis.size, values.shape[1] // 2, window, values.dtype)
        scale = np.ones((len(values), 1)) if noise is None else noise[:, None] ** -0.5
        design = basis.design(temperatures_c) * scale
        return cls(basis, fit(design, values * scale.astype(values.dtype)), bank)

    def covariates_at(self, temperature_c: float) -> tuple[Doubles, Doubles] | None:
        """The covariates and their slopes. The basis grows as needed, until its limit."""
        if not abs(temperature_c) < 1e4:
            return None
        covariates, slopes, covered = self.basis.at(temperature_c)
        if covered:
            return covariates, slopes
        bumps = self.basis.missing(temperature_c)
        if self.basis.size + len(bumps) > MOST_BUMPS:
            return None
        self.basis.add(bumps)
        self.model.extend(len(bumps))
        self.bank.extend(len(bumps))
        return self.basis.at(temperature_c)[:2]

    def borrowed(self) -> StepFilter:
        """One that shares this one's arrays, but whose basis can grow without this one's."""
        return StepFilter(replace(self.basis), replace(self.model), replace(self.bank))

    def drift(self, variance: float) -> None:
        """Let the baseline take a step of a random walk."""
        self.model.covariance[0, 0] += variance / self.basis.prior.level**2

    def shift_step(self, row: int, shift: Floats) -> None:
        """As if each reading since this onset had held `shift` too. Other onsets go stale."""
        self.model.coefficients += np.outer(self.bank.absorbed[row], shift)
        self.bank.sums[row] += self.bank.evidence[row] * shift

    def accept_step(self, row: int) -> None:
        """Put an onset's step into the baseline at every temperature, as Willsky and Jones do."""
        bank, whole = self.bank, np.zeros(self.basis.size)
        whole[0] = 1 / self.basis.prior.level
        missing = whole - bank.absorbed[row]
        self.model.coefficients += np.outer(missing / bank.evidence[row], bank.sums[row])
        self.model.covariance += np.outer(missing, missing) / bank.evidence[row]
        bank.settle(row, whole)

    def update(
        self,
        covariates: Doubles,
        innovation: Floats,
        noise: float,
        reading: int,
        time: float,
        lesson: Floats | None = None,
    ) -> float:
        """Learn from a reading with this noise variance. Return the innovation's variance.

        The baseline learns from `lesson` instead, if that holds parts which must not be scored.
        """
        gain, variance = self.model.learn(
            covariates, innovation if lesson is None else lesson, noise
        )
        self.bank.update(covariates, gain, innovation, variance, reading, time)
        return variance
