"""The published chain, as a competent user would write it in NumPy and SciPy."""

import numpy as np
from numpy.polynomial import chebyshev
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar

ORDER = 12
WINDOW = 100
STRETCHES = np.linspace(-0.01, 0.01, 21)


class WindowedGlr:
    """Equation 5 at every sample, over the last WINDOW residuals."""

    def __init__(self, samples, sigma):
        self.sums = np.zeros((WINDOW, samples), np.float32)  # A ring of sums, one for each onset.
        self.sigma, self.count = sigma, 0

    def score(self, residual):
        self.sums[self.count % WINDOW] = 0
        self.sums += residual.astype(np.float32)
        lengths = (self.count - np.arange(WINDOW, dtype=np.float32)) % WINDOW + 1
        self.count += 1
        scores = self.sums**2
        scores /= lengths[:, None]
        return scores.max(axis=0) / (2 * self.sigma**2)


class PublishedChain:
    """BSS by a spline search, a polynomial in temperature at each sample, and the GLR."""

    def __init__(self, baselines, temperatures_c):
        self.reference = baselines[np.argmin(np.abs(temperatures_c - np.median(temperatures_c)))]
        self.times = np.arange(self.reference.size)
        self.range_c = min(temperatures_c), max(temperatures_c)
        stretched = np.array([self.stretched(trace) for trace in baselines])
        design = self.covariates(temperatures_c)
        self.coefficients = np.linalg.lstsq(design, stretched)[0]
        sigma = np.std(stretched - design @ self.coefficients)
        self.glr = WindowedGlr(self.times.size, sigma)

    def covariates(self, temperatures_c):
        return chebyshev.chebvander(np.interp(temperatures_c, self.range_c, (-1, 1)), ORDER)

    def stretched(self, trace):
        spline = CubicSpline(self.times, trace)

        def at(stretch):
            return spline(np.minimum(self.times * (1 + stretch), self.times[-1]))

        def misfit(stretch):
            return np.sum((at(stretch) - self.reference) ** 2)

        best, step = min(STRETCHES, key=misfit), STRETCHES[1] - STRETCHES[0]
        bounds = best - step, best + step
        return at(minimize_scalar(misfit, bounds=bounds, options={"xatol": 1e-7}).x)

    def feed(self, trace, temperature_c):
        """Returns the residual and the score, a value for each sample."""
        residual = self.stretched(trace) - self.covariates(temperature_c)[0] @ self.coefficients
        return residual, self.glr.score(residual)
