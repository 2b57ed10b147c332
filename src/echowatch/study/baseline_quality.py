"""How well a polynomial in temperature fits the baselines, judged as the GLR paper does."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from echowatch.acquisition import Samples, Setup
from echowatch.dsp.envelope import Band
from echowatch.monitor.alignment import align, live_cells
from echowatch.monitor.intake import Intake
from echowatch.monitor.options import Options
from echowatch.monitor.published import Stretched, best_order, fit_polynomial, highest_order
from echowatch.monitor.reading import Reading

SIGNIFICANCE = 0.01


@dataclass(frozen=True)
class OrderFit:
    order: int
    residual_deviation: float
    rejections: int  # Cells whose residuals fail the Shapiro-Wilk test of normality.


@dataclass(frozen=True)
class BaselineQuality:
    """With normal residuals, about SIGNIFICANCE of the cells are rejected by chance."""

    cells: int
    chosen_order: int
    fits: list[OrderFit]


class BaselineSurvey:
    """Takes a channel's baselines one by one. `quality` is set once it has them all."""

    def __init__(self, setup: Setup, options: Options) -> None:
        self._intake, self._wanted = Intake.start(setup, options.gate_s), options.baselines
        self.quality: BaselineQuality | None = None

    def add(self, samples: Samples, temperature_c: float | None, setup: Setup) -> None:
        reading = self._intake.admit(samples, 0, 0.0, temperature_c, setup)
        if isinstance(reading, Reading):
            baselines = self._intake.collect(reading, self._wanted)
            if baselines and self._intake.band:
                self.quality = _assess(self._intake.band, baselines)


def _assess(band: Band, baselines: list[Reading]) -> BaselineQuality:
    aligned = align(band, baselines)
    base = Stretched.prepare(band, aligned)
    # An envelope's real part is the waveform sampled once per cell.
    waveforms = base.values[:, np.flatnonzero(live_cells(band, aligned.last_cell))]
    fits = []
    for order in range(highest_order(base.position) + 1):
        rest = fit_polynomial(base.position, waveforms, order)[1]
        varying = rest[:, np.ptp(rest, axis=0) > 0]
        chances = stats.shapiro(varying / varying.std(axis=0), axis=0).pvalue
        deviation = np.sqrt(np.mean(rest**2) * len(rest) / (len(rest) - order - 1))
        fits.append(OrderFit(order, float(deviation), int(np.sum(chances < SIGNIFICANCE))))
    return BaselineQuality(waveforms.shape[1], best_order(base.position, base.values), fits)
