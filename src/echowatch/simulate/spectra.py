"""Waveforms as spectra, in which a delay, a dispersion or a filter is exact and cheap."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray
from scipy import fft

from echowatch.acquisition import Samples, Setup
from echowatch.errors import InputError
from echowatch.simulate.conditions import Onset

Floats = NDArray[np.float64]
Spectra = NDArray[np.complex64]

# A polynomial per panel follows 0.8 rad of phase per degree to within a part in 100,000.
PANEL_C = 8.0
PANEL_NODES = chebyshev.chebpts1(12)


def turn(phase_rad: NDArray[np.floating]) -> Spectra:
    """exp(i phase), several times faster through single-precision sines."""
    if phase_rad.dtype != np.float32:
        phase_rad = (phase_rad - 2 * np.pi * np.rint(phase_rad / (2 * np.pi))).astype(np.float32)
    result = np.empty(phase_rad.shape, np.complex64)
    result.real, result.imag = np.cos(phase_rad), np.sin(phase_rad)
    return result


class Band:
    """The frequency bins that a transducer passes, and its Hann toneburst in them."""

    def __init__(self, setup: Setup, samples: int, span_s: float) -> None:
        """Whatever arrives later than `span_s` wraps round into the trace."""
        sample_rate_hz, frequency_hz, cycles = (
            setup.sample_rate_hz,
            setup.frequency_hz,
            setup.cycles,
        )
        if not (frequency_hz and cycles and sample_rate_hz >= 3.5 * frequency_hz):
            raise InputError("a simulated burst needs cycles, and 3.5 samples or more in each")
        self.setup, self.samples = setup, samples
        self.sample_rate_hz, self.frequency_hz = sample_rate_hz, frequency_hz
        self.burst_s = cycles / frequency_hz
        self.length = fft.next_fast_len(int((span_s + 2 * self.burst_s) * sample_rate_hz), True)
        step_hz = sample_rate_hz / self.length
        self.bins = slice(int(0.25 * frequency_hz / step_hz), int(1.75 * frequency_hz / step_hz))
        self.hz: Floats = np.arange(self.bins.start, self.bins.stop, dtype=np.float64) * step_hz
        self.omega = 2 * np.pi * self.hz
        self.detuning = self.hz / frequency_hz - 1
        lobes = self.detuning * cycles
        burst = np.sinc(lobes) + (np.sinc(lobes - 1) + np.sinc(lobes + 1)) / 2
        burst *= np.exp(-((self.detuning / 0.6) ** 8))
        burst *= self.length / (2 * burst.sum())  # Its envelope peaks at 1.
        self.burst = burst * np.exp(1j * self.omega * setup.start_s)

    def noise_shape(self) -> NDArray[np.float32]:
        """Scales unit normals to noise of deviation 1 behind a fourth-order Butterworth filter.

        The pass band is 20-27 kHz for 8 cycles at 23.5 kHz, and in proportion for other bursts.
        """
        half_width_hz = 3500 / 23500 * 8 / self.burst_s
        low_hz, high_hz = self.frequency_hz - half_width_hz, self.frequency_hz + half_width_hz
        power = 1 / (1 + ((self.hz**2 - low_hz * high_hz) / (self.hz * 2 * half_width_hz)) ** 8)
        return np.asarray(np.sqrt(power / power.sum()) * self.length / 2, np.float32)

    def transducer(self, warming_c: Floats) -> NDArray[np.complex128]:
        """The burst as sent and received: heat lowers the gain and the resonance, and adds lag."""
        per_degree = -0.002 - 0.005j - (0.002 + 0.003j) * self.detuning
        return np.asarray(self.burst * np.exp(np.outer(warming_c, per_degree)))

    def traces(self, spectra: Spectra) -> Samples:
        whole = np.zeros((len(spectra), self.length // 2 + 1), np.complex64)
        whole[:, self.bins] = spectra
        return np.ascontiguousarray(fft.irfft(whole, self.length)[:, : self.samples])


class Response:
    """A spectrum as a function of temperature, interpolated from a few exact evaluations."""

    def __init__(self, exact: Callable[[Floats], NDArray[np.complexfloating]]) -> None:
        self.exact = exact
        self._panels: dict[int, NDArray[np.float32]] = {}

    def __call__(self, temperatures_c: Floats) -> Spectra:
        panels, within = np.divmod(temperatures_c / PANEL_C, 1)
        angles = np.outer(np.arccos(2 * within - 1), np.arange(len(PANEL_NODES)))
        basis = np.cos(angles).astype(np.float32)
        tables = {panel: self._coefficients(panel) for panel in set(panels.astype(int).tolist())}
        pairs = np.empty((len(panels), next(iter(tables.values())).shape[1]), np.float32)
        for panel, table in tables.items():
            pairs[panels == panel] = basis[panels == panel] @ table
        return pairs.view(np.complex64)

    def _coefficients(self, panel: int) -> NDArray[np.float32]:
        if panel not in self._panels:
            values = self.exact(PANEL_C * (panel + (PANEL_NODES + 1) / 2))
            fit = np.linalg.inv(chebyshev.chebvander(PANEL_NODES, len(PANEL_NODES) - 1))
            self._panels[panel] = (fit @ values).astype(np.complex64).view(np.float32)
        return self._panels[panel]


@dataclass(frozen=True)
class Channel:
    """What one channel would record with a perfect instrument, and its noise deviation."""

    name: str
    band: Band
    noise: float
    healthy: Response
    changes: list[tuple[Onset, Response]] = field(default_factory=list)

    def spectra(self, readings: NDArray[np.int64], temperatures_c: Floats) -> Spectra:
        spectra = self.healthy(temperatures_c)
        for onset, change in self.changes:
            progress = onset.progress(readings).astype(np.float32)
            if progress.any():
                spectra += progress[:, None] * change(temperatures_c)
        return spectra
