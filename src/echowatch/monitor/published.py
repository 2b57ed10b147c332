"""The GLR paper's methods: stretch alone, a fixed polynomial (classic) or OBS, and equation 5."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from echowatch.dsp.arrays import Doubles, Singles, largest, power
from echowatch.dsp.cycles import Expected, register
from echowatch.dsp.envelope import Band
from echowatch.dsp.glr import OnsetBank
from echowatch.dsp.registration import Pose, plain_problem, register_stretch
from echowatch.dsp.regression import combine
from echowatch.monitor.alignment import (
    STRETCH_PER_C,
    Alignment,
    align,
    last_cell,
    live_cells,
    overall_stretch,
)
from echowatch.monitor.outcome import Verdict
from echowatch.monitor.reading import Evidence, Indicated, Reading, Scored
from echowatch.monitor.thermometer import Coverage

THRESHOLD = 30.0
WINDOW = 100
HIGHEST_ORDER = 16
_MOST_VARIANCE = 100.0  # Of a prediction, in noise variances.
_NOTHING = np.zeros(0)
_MARGIN_C = 0.05  # Half a step of the paper's thermometer.


def fit_polynomial(position: Doubles, values: Singles, order: int) -> tuple[Doubles, Doubles]:
    """Return Chebyshev coefficients over -1 to 1, and the residuals."""
    design = chebvander(position, order)
    coefficients = np.linalg.pinv(design) @ values
    return coefficients, values - design @ coefficients


def highest_order(position: Doubles) -> int:
    """The highest order that the baselines hold in check all over their range, gaps included."""
    most = min(HIGHEST_ORDER, position.size // 4, np.unique(position).size - 1)
    upper = np.linalg.qr(chebvander(position, most)).R
    grid = chebvander(np.linspace(position.min(), position.max(), 200), most)
    variances = np.cumsum(np.linalg.solve(upper.T, grid.T) ** 2, axis=0).max(axis=1)
    return max(int(np.sum(variances < _MOST_VARIANCE)) - 1, 0)


def best_order(position: Doubles, values: Singles) -> int:
    """The order that Akaike's criterion, corrected for few baselines, prefers over all cells."""
    count = len(values)
    highest = highest_order(position)
    explained = np.sum((np.linalg.qr(chebvander(position, highest))[0].T @ values) ** 2, axis=1)
    left = np.maximum(np.sum(values.astype(np.float64) ** 2) - np.cumsum(explained), 1e-300)
    terms = np.arange(1, highest + 2)
    return int(np.argmin(count * np.log(left) + 2 * terms * count / (count - terms - 1)))


@dataclass
class Stretcher:
    """Registration by stretch alone, against one fixed reference."""

    reference: Singles
    has_echoes: bool
    last_cell: int
    stretch: float = 0.0

    def apply(self, band: Band, envelope: Singles) -> Singles:
        if not self.has_echoes:
            return envelope
        problem = plain_problem(self.reference, band.geometry, live_cells(band, self.last_cell))
        pose = register(envelope, problem, Expected(Pose(self.stretch)), (self.stretch, 0.0)).pose
        start = overall_stretch(band, self.reference, pose)
        self.stretch, registered = register_stretch(envelope, problem, start)
        return registered


@dataclass
class Stretched:
    """The baselines as the paper prepares them, with their temperatures scaled to +-1."""

    stretcher: Stretcher
    values: Singles
    position: Doubles
    low_c: float
    high_c: float
    by_thermometer: bool

    @classmethod
    def prepare(cls, band: Band, aligned: Alignment) -> Stretched:
        stretcher = Stretcher(aligned.reference, aligned.has_echoes, aligned.last_cell)
        rows, wave_c = [], []
        for reading, pose in zip(aligned.readings, aligned.poses, strict=True):
            stretcher.stretch = overall_stretch(band, aligned.reference, pose)
            rows.append(stretcher.apply(band, reading.values))
            wave_c.append(stretcher.stretch / STRETCH_PER_C)
        measured_c = aligned.temperatures_c
        covariate_c = np.array(wave_c) if measured_c is None else measured_c
        known = np.isfinite(covariate_c)
        values = np.array(rows)[known] * np.tile(live_cells(band, aligned.last_cell), 2)
        low_c, high_c = np.nanmin(covariate_c) - _MARGIN_C, np.nanmax(covariate_c) + _MARGIN_C
        position = (2 * covariate_c[known] - low_c - high_c) / (high_c - low_c)
        return cls(stretcher, values, position, float(low_c), float(high_c), measured_c is not None)


@dataclass
class PublishedDetector:
    """`rows` holds the classic method's polynomial coefficients, or the baselines for OBS."""

    band: Band
    stretcher: Stretcher
    optimal_baseline: bool
    rows: Singles
    low_c: float
    high_c: float
    by_thermometer: bool
    variance: float
    bank: OnsetBank
    expected: Singles
    coverage: Coverage
    score: Singles

    @classmethod
    def from_baselines(
        cls, band: Band, baselines: list[Reading], optimal_baseline: bool
    ) -> PublishedDetector:
        aligned = align(band, baselines)
        base = Stretched.prepare(band, aligned)
        components = 2 * float(live_cells(band, aligned.last_cell).sum())
        if optimal_baseline:
            rows = base.values
            nearest = [np.partition(((rows - row) ** 2).sum(axis=1), 1)[1] for row in rows]
            variance = float(np.mean(nearest)) / components / 2
        else:
            order = best_order(base.position, base.values)
            coefficients, rest = fit_polynomial(base.position, base.values, order)
            rows = coefficients.astype(np.float32)
            variance = float(np.sum(rest**2)) / components / (len(rest) - order - 1)
        coverage = Coverage(0, np.zeros(0))
        for reading in aligned.readings:
            if reading.temperature_c is not None:
                coverage.add(reading.temperature_c)
        return cls(
            band, base.stretcher, optimal_baseline, rows, base.low_c, base.high_c,
            base.by_thermometer, max(variance, 1e-30), OnsetBank.empty(0, band.cells, WINDOW),
            base.values[-1], coverage, np.zeros(band.cells, np.float32),
        )  # fmt: skip

    def observe(self, reading: Reading, _indicated: Indicated) -> Scored | Verdict:
        band = self.band
        registered = self.stretcher.apply(band, reading.values)
        stretch = self.stretcher.stretch
        covariate_c = reading.temperature_c if self.by_thermometer else stretch / STRETCH_PER_C
        if covariate_c is None or not self.low_c <= covariate_c <= self.high_c:
            return Verdict.OUT_OF_RANGE
        self.stretcher.last_cell = min(self.stretcher.last_cell, last_cell(band, stretch))
        registered = registered * np.tile(live_cells(band, self.stretcher.last_cell), 2)
        if self.optimal_baseline:  # Equation 7.
            self.expected = self.rows[np.argmin(((self.rows - registered) ** 2).sum(axis=1))]
        else:
            position = (2 * covariate_c - self.low_c - self.high_c) / (self.high_c - self.low_c)
            orders = np.arange(len(self.rows))
            self.expected = combine(np.cos(orders * np.arccos(np.clip(position, -1, 1))), self.rows)
        residual = registered - self.expected
        self.bank.update(_NOTHING, _NOTHING, residual, 1.0, reading.number, reading.time)
        self.score = self.bank.scores(self._weights(), np.ones(self.bank.count))
        return Scored(_NOTHING, residual, 1.0, stretch, 1.0)

    @property
    def peak_score(self) -> float:
        return largest(self.score)

    def _weights(self) -> Singles:
        return live_cells(self.band, self.stretcher.last_cell) / np.float32(self.variance)

    def evidence(self) -> Evidence:
        weights, discounts = self._weights(), np.ones(self.bank.count)
        size = np.sqrt(power(self.stretcher.reference)) * (weights > 0) * self.stretcher.has_echoes
        brightness = (size / max(size.max(), 1e-30)).astype(np.float32)
        variance = np.full(weights.size, self.variance, np.float32)
        profile = (weights, variance, brightness, float(size.max()))
        return Evidence(self.bank, None, discounts, *profile, self.score, np.zeros_like(weights))

    def coverage_c(self) -> tuple[Doubles, Doubles]:
        return self.coverage.centres_c, self.coverage.counts

    def baseline(self) -> Singles:
        return self.expected

    def step_variance(self, readings: int) -> float:
        return 1 / min(readings, WINDOW)
