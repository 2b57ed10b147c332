"""Whether the record holds energy at a pole's frequency, at that pole's instant.

A high-order model can cancel a frequency for the whole record at no cost, so it keeps a pole
where a mode once was, or will be. A spectrogram is too coarse to track modes, but it shows that.
"""

import numpy as np
from numpy.typing import NDArray

from echowatch.dsp.modal.series import Floats, spectrogram

_WINDOWS = 16
_SHORTEST_WINDOW = 48
_SILENCE = 1e-8  # Below this share of the highest power lie only leakage and rounding.
_NEAR_ITS_BEST = 0.05
_ABOVE_ITS_SURROUNDINGS = 8.0
_SURROUNDINGS = np.arange(-24, 25, 2)
_ABOVE_THE_NOISE = 5.0
_PEAK = 30.0
_NEAR_THE_TOP = 0.03
_ABOVE_THE_FLOOR = 300.0


class Presence:
    """Each answer has the shape of `frequency`: a row per instant, in cycles per sample."""

    def __init__(self, samples: Floats, at_sample: Floats, frequency: Floats) -> None:
        window = min(len(samples), max(len(samples) // _WINDOWS, _SHORTEST_WINDOW))
        self._top = 1 << (window - 1).bit_length()
        centres, self._power = spectrogram(samples, window, 4 * _WINDOWS, self._top + 1)
        self._power = np.maximum(self._power, _SILENCE * self._power.max())
        column = np.interp(at_sample, centres, np.arange(len(centres)))
        self._column = np.rint(column).astype(int)[:, None]
        self._row = np.rint(np.minimum(np.nan_to_num(frequency), 0.5) * 2 * self._top).astype(int)

    def sounding(self) -> NDArray[np.bool_]:
        """The power is near the most at that frequency, or stands out at that time."""
        here = self._beside(np.array([-2, 0, 2])).max(axis=0)
        surroundings = np.median(self._beside(_SURROUNDINGS), axis=0)
        best = self._power.max(axis=0)[self._row]
        clear = (here > _NEAR_ITS_BEST * best) | (here > _ABOVE_ITS_SURROUNDINGS * surroundings)
        return np.asarray(clear & (here > _SILENCE * self._power.max()))

    def power(self) -> Floats:
        return np.asarray(self._power[self._column, self._row])

    def above_noise(self) -> NDArray[np.bool_]:
        """Noise alone often passes at one frequency, so the instant must hold a peak too."""
        top, floor = self._power.max(axis=1), np.median(self._power, axis=1)
        peaked = (top > _PEAK * floor)[self._column]
        return np.asarray(peaked & (self.power() > _ABOVE_THE_NOISE * floor[self._column]))

    def comes_and_goes(self) -> bool:
        top = self._power.max(axis=1)
        return bool(top.max() > _PEAK * np.quantile(top, 0.1))

    def in_burst(self) -> NDArray[np.bool_]:
        """The frequency lies in the main lobe of something far louder than the noise."""
        top, floor = self._power.max(axis=1), np.median(self._power, axis=1)
        loud = (top > _ABOVE_THE_FLOOR * floor)[self._column]
        return np.asarray(loud & (self.power() > _NEAR_THE_TOP * top[self._column]))

    def _beside(self, offsets: NDArray[np.int_]) -> Floats:
        rows = np.clip(self._row + offsets[:, None, None], 0, self._top)
        return np.asarray(self._power[self._column, rows])
