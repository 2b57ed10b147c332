"""Register a reading against what the baseline predicts for it, and subtract that prediction."""

from dataclasses import dataclass, field

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, divide, dot, power
from echowatch.dsp.cycles import Expected, likeliest
from echowatch.dsp.envelope import Band
from echowatch.dsp.projection import blank, free, project_out
from echowatch.dsp.registration import Pose, directions_of
from echowatch.dsp.step_filter import StepFilter
from echowatch.dsp.warp import shape, warp
from echowatch.monitor.alignment import STRETCH_PER_C
from echowatch.monitor.guide import Guide
from echowatch.monitor.noise import Surprise
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.prediction import LOST, Fixed, Learnt, fit_by_stretch, subtract
from echowatch.monitor.reading import Reading

FAMILIAR = 1.0  # At a temperature that is known, the baseline is surer than one reading.
_LEAP, _STEADY_C = 0.03, 5.0  # From one reading to the next: a part of the gain, and a warming.
_WELL_KNOWN = 0.3  # Against a baseline with more uncertainty, the gain reads low.
_GONE = 0.3  # Of the echoes.
_FRONT_BURSTS, _UNCHANGED = 2, 0.1  # The shortest front that counts, and the part it may miss.


@dataclass(slots=True)
class Compensated:
    """`residual` is scored. The baseline learns from it too, unless there is a `lesson`.

    `blur` is the variance that doubt about the covariate adds, in noise variances.
    """

    residual: Singles
    covariates: Doubles
    uncertainty: float
    pose: Pose
    covariate_c: float
    covered: bool = True  # If not, the basis must grow first.
    blur: float = 0.0
    lesson: Singles | None = None
    registered: Singles | None = None
    told_c: float | None = None  # The temperature that a guided fit started from.

    @property
    def familiar(self) -> bool:
        return self.uncertainty < FAMILIAR


@dataclass(slots=True)
class Assessed:
    fit: Compensated
    noise: float
    surprise: Surprise
    odd: bool


def packed(learnt: StepFilter) -> Learnt:
    basis, model = learnt.basis, learnt.model
    return basis.bumps, basis.prior.packed, model.coefficients, model.covariance


@dataclass(slots=True)
class Compensator:
    """With no guide, the stretch is the covariate: it is a finer thermometer than any probe."""

    band: Band
    reference: Singles
    patterns: Singles  # Ways in which the baselines varied, other than with temperature.
    taps: Singles
    guide: Guide | None
    spread: float  # Cells per independent cell.
    energy: float  # Of the baselines; zero if they hold no steady echo.
    last_step_rad: float
    pose: Pose
    covariate_c: float
    echoless: bool = False  # Only a reading that registers shows that the echoes are back.
    fixed: Fixed = field(init=False)

    def __post_init__(self) -> None:
        geometry = self.band.geometry
        probes = directions_of(self.reference, geometry)
        self.fixed = probes, self.patterns, self.taps, geometry, self.spread, self.last_step_rad

    def accept(self, compensated: Compensated) -> None:
        stretch, delay, gain, misfit = compensated.pose
        if self.guide and compensated.uncertainty > _WELL_KNOWN:
            gain = self.pose.gain  # Or it would ratchet down.
        # It rises slowly, so that one poor fit does not excuse the next from a search.
        self.pose = Pose(stretch, delay, gain, min(misfit, self.pose.misfit + 0.005, 0.3))
        self.covariate_c, self.echoless = compensated.covariate_c, False

    def by_stretch(
        self,
        learnt: StepFilter,
        envelope: Singles,
        weights: Singles,
        guess_c: float,
        against_leap: float,
    ) -> Compensated | Verdict:
        """Each rival cycle is judged against the baseline at its own temperature."""

        def fit_from(stretch: float, delay: float) -> Compensated:
            pose, covariate_c, covered, residual, covariates, uncertainty = fit_by_stretch(
                packed(learnt),
                self.fixed,
                envelope,
                weights,
                stretch / STRETCH_PER_C,
                delay,
                self.pose.gain,
            )
            return Compensated(residual, covariates, uncertainty, Pose(*pose), covariate_c, covered)

        stretch, (_, delay, gain, misfit) = STRETCH_PER_C * guess_c, self.pose
        expected = Expected(Pose(stretch, delay, gain, misfit), against_leap)
        sought = envelope, self.reference, weights, self.fixed[3]
        fit = likeliest(fit_from(stretch, delay), fit_from, expected, sought)
        while fit.pose.misfit < LOST:
            if fit.covered:
                return fit
            if not learnt.covariates_at(fit.covariate_c):
                return Verdict.OUT_OF_RANGE
            fit = fit_from(*fit.pose.place)
        return self.unregistered(learnt, envelope, weights)

    def still(
        self, learnt: StepFilter, reading: Reading, weights: Singles
    ) -> Compensated | Verdict:
        """A trace with no steady echo has nothing to register."""
        covariate_c = self.covariate_c if reading.temperature_c is None else reading.temperature_c
        if not (covered := learnt.covariates_at(covariate_c)):
            return Verdict.OUT_OF_RANGE
        covariates, patterns, model = covered[0], self.patterns, learnt.model
        residual = shape(reading.values, self.taps) - self.reference - model.predict(covariates)
        _, residual = project_out(
            residual, patterns, patterns, weights, free(len(patterns)), np.inf
        )
        blank(residual, weights)
        return Compensated(residual, covariates, model.uncertainty(covariates), Pose(), covariate_c)

    def gain_step(self, fit: Compensated) -> float:
        """By what part its size differs from the last reading's."""
        return abs(abs(fit.pose.gain / self.pose.gain) - 1)

    def gain_leaps(self, fit: Compensated) -> bool:
        """Whether the gain has changed suddenly, where temperature cannot be the cause."""
        return (
            self.gain_step(fit) > _LEAP
            and abs(fit.covariate_c - self.covariate_c) < _STEADY_C
            and fit.uncertainty < _WELL_KNOWN
        )

    def faint(self, envelope: Singles) -> bool:
        return dot(envelope, envelope) < _GONE * self.energy

    def front_holds(self, learnt: StepFilter, envelope: Singles, weights: Singles) -> bool:
        """Damage leaves the trace in front of it as it was. A failed sensor or trigger does not."""
        echoes = self.echoes_at(learnt, self.covariate_c)
        both = np.array([echoes, self.at_last_gain(envelope, self.pose.place) - echoes], np.float64)
        seen, missed = np.cumsum(power(both)[:, weights > 0], axis=1)
        return bool((missed < _UNCHANGED * seen)[_FRONT_BURSTS * self.band.burst_cells :].any())

    def unregistered(
        self, learnt: StepFilter, envelope: Singles, weights: Singles
    ) -> Compensated | Verdict:
        """Interference, or a great change: either way, keep the last pose and judge later."""
        registered = self.at_last_gain(envelope, self.pose.place)
        echoes = self.echoes_at(learnt, self.covariate_c)
        probes = self.probes(learnt)
        echoes = echoes * np.tile(weights > 0, 2)
        gone = dot(registered, echoes) < _GONE * dot(echoes, echoes)
        gone = gone and not self.front_holds(learnt, envelope, weights)
        if gone or self.echoless or self.faint(envelope):
            return Verdict.NO_ECHO
        _, residual, covariates, uncertainty = subtract(
            packed(learnt), self.fixed, probes, registered, weights, self.covariate_c
        )
        return Compensated(residual, covariates, uncertainty, self.pose, self.covariate_c)

    def probes(self, learnt: StepFilter) -> Singles:
        """The directions of a pose. Where stray modes count, they are this temperature's."""
        if not self.guide or self.guide.bare:
            return self.fixed[0]
        return directions_of(self.echoes_at(learnt, self.covariate_c), self.band.geometry)

    def place_at(self, covariate_c: float) -> tuple[float, float]:
        """The last stretch and delay, carried to another temperature."""
        if self.guide:
            moved = self.guide.stretch_at(covariate_c) - self.guide.stretch_at(self.covariate_c)
        else:
            moved = STRETCH_PER_C * (covariate_c - self.covariate_c)
        return self.pose.stretch + moved, self.pose.delay

    def at_last_gain(self, envelope: Singles, place: tuple[float, float]) -> Singles:
        return divide(shape(warp(envelope, self.band.geometry, *place), self.taps), self.pose.gain)

    def echoes_at(self, learnt: StepFilter, covariate_c: float) -> Singles:
        """Without firm echoes, the mean of the baselines may be unlike any one of them."""
        change = learnt.model.predict(learnt.basis.at(covariate_c)[0])
        return (self.reference + change).astype(np.float32)
