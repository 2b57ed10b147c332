"""Band-pass a trace and keep its complex envelope, at about eight cells per burst."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from echowatch.dsp.arrays import Doubles, Floats, Singles, to_flat
from echowatch.dsp.compile import kernel

CELLS_PER_BURST = 8
# A shorter burst's band would reach zero frequency and overlap its mirror image.
FEWEST_CYCLES = 4.0


@dataclass(frozen=True)
class Band:
    """A channel's pass band and its grid of cells, which starts at sample `first`."""

    sample_rate_hz: float
    frequency_hz: float
    cycles: float
    start_s: float
    first: int
    samples: int

    @cached_property
    def burst_s(self) -> float:
        return max(self.cycles, FEWEST_CYCLES) / self.frequency_hz

    @cached_property
    def stride(self) -> int:
        return max(1, int(self.burst_s * self.sample_rate_hz / CELLS_PER_BURST))

    @cached_property
    def cells(self) -> int:
        return max(0, -((self.first - self.samples) // self.stride))

    @cached_property
    def step_s(self) -> float:
        return self.stride / self.sample_rate_hz

    @cached_property
    def first_s(self) -> float:
        return self.start_s + self.first / self.sample_rate_hz

    @cached_property
    def burst_cells(self) -> int:
        return round(self.burst_s / self.step_s)

    @property
    def end_cycles(self) -> float:
        """The carrier's cycles from the transmission to the end of the trace."""
        return self.frequency_hz * (abs(self.first_s) + self.cells * self.step_s)

    @cached_property
    def geometry(self) -> tuple[float, float]:
        """The first cell's time in cells, and the carrier's turn per cell in radians."""
        return self.first_s / self.step_s, 2 * math.pi * self.frequency_hz * self.step_s

    @cached_property
    def _filter(self) -> tuple[Singles, int, Singles, Singles]:
        return _design(self)

    def envelope(self, samples: Singles) -> Singles:
        """An echo that peaks at 1 has an envelope that peaks at 1."""
        return _demodulate(samples[self.first :], *self._filter, self.stride)

    def pulse(self, offsets_cells: Floats) -> Floats:
        """The envelope of a Hann-windowed burst."""
        position = np.clip(offsets_cells * self.step_s / self.burst_s, -0.5, 0.5)
        return np.asarray(np.cos(np.pi * position) ** 2)


@lru_cache(maxsize=256)
def _design(band: Band) -> tuple[Singles, int, Singles, Singles]:
    # Flat over the burst's main lobe (2 / burst), and 80 dB down from 6 / burst.
    half = round(0.625 * band.burst_s * band.sample_rate_hz)
    lag_s = np.arange(-half, half + 1) / band.sample_rate_hz
    window = np.kaiser(lag_s.size, 7.5)
    low_pass = np.sinc(8 * lag_s / band.burst_s) * window
    taps = 2 * low_pass / low_pass.sum() * np.exp(-2j * np.pi * band.frequency_hz * lag_s)
    taps -= taps.sum() * window / window.sum()  # An offset may dwarf the echoes.
    padded = np.zeros((2, -(-taps.size // 32) * 32), np.float32)  # Whole vectors, no remainder.
    padded[:, : taps.size] = taps.real, taps.imag
    times_s = band.first_s + band.step_s * np.arange(band.cells)
    carrier = to_flat(np.exp(-2j * np.pi * band.frequency_hz * times_s))
    # An echo that the gate cut off sharply would not move with the rest of the trace.
    fade = np.hanning(2 * round(band.burst_s * band.sample_rate_hz / 2))
    return padded, half, carrier.astype(np.float32), fade[: fade.size // 2].astype(np.float32)


@kernel
def _demodulate(
    samples: Singles, taps: Singles, half: int, carrier: Singles, fade: Singles, stride: int
) -> Singles:
    cells, length = carrier.size // 2, taps.shape[1]
    padded = np.zeros(samples.size + length + 3 * stride, np.float32)
    middle, offset = padded[half:], np.float32(0)
    for i in range(samples.size):
        offset += samples[i] - samples[0]
    offset = samples[0] + offset / np.float32(samples.size)
    for i in range(samples.size):
        middle[i] = samples[i] - offset
    for i in range(min(fade.size, samples.size)):
        middle[i] *= fade[i]
    real, imag = np.empty(cells + 3, np.float32), np.empty(cells + 3, np.float32)
    # Four cells at a time, which share the loads of the taps.
    for cell in range(0, cells, 4):
        start, step = np.uint64(cell * stride), np.uint64(stride)
        r0 = r1 = r2 = r3 = i0 = i1 = i2 = i3 = np.float32(0)
        for k in range(length):
            at, x, y = start + np.uint64(k), taps[0, k], taps[1, k]
            a, b = padded[at], padded[at + step]
            c, d = padded[at + step + step], padded[at + step + step + step]
            r0, r1, r2, r3 = r0 + x * a, r1 + x * b, r2 + x * c, r3 + x * d
            i0, i1, i2, i3 = i0 + y * a, i1 + y * b, i2 + y * c, i3 + y * d
        real[cell], real[cell + 1], real[cell + 2], real[cell + 3] = r0, r1, r2, r3
        imag[cell], imag[cell + 1], imag[cell + 2], imag[cell + 3] = i0, i1, i2, i3
    envelope = np.empty(2 * cells, np.float32)
    envelope_imag, carrier_imag = envelope[cells:], carrier[cells:]
    for i in range(cells):
        envelope[i] = real[i] * carrier[i] - imag[i] * carrier_imag[i]
        envelope_imag[i] = real[i] * carrier_imag[i] + imag[i] * carrier[i]
    return envelope


def find_burst(traces: Floats, sample_rate_hz: float) -> tuple[float, float]:
    """Estimate the centre frequency and the cycles of the burst from several traces."""
    samples = traces.shape[1]
    centred = traces - traces.mean(axis=1, keepdims=True, dtype=np.float64)
    spectrum: Doubles = np.median(np.abs(np.fft.rfft(centred)) ** 2, axis=0)
    spectrum[:16] = 0  # Too few cycles in the whole trace to be a burst's carrier.
    # Echoes interfere, so look for the fullest band of +-25% before measuring within it.
    bins = np.arange(spectrum.size)
    total = np.concatenate([[0], np.cumsum(np.maximum(spectrum - np.median(spectrum), 0))])
    centre = float(np.argmax(total[np.minimum(bins * 5 // 4, bins.size)] - total[bins * 3 // 4]))
    weights = np.diff(total) * (np.abs(bins - centre) < 0.6 * centre)
    if not weights.any():
        return sample_rate_hz / 8, 8.0
    centre = float(np.average(bins, weights=weights))
    width = math.sqrt(np.average((bins - centre) ** 2, weights=weights))
    # A Hann burst's spectrum has a deviation of 1 / (sqrt(3) x its length).
    cycles = centre / max(math.sqrt(3) * width, centre / 20)
    return centre * sample_rate_hz / samples, cycles
