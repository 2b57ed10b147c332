"""What `identify` is asked, and what it finds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echowatch.dsp.modal.candidates import Band
from echowatch.dsp.modal.frozen import frequency_response
from echowatch.dsp.modal.series import Floats
from echowatch.dsp.modal.tracks import Mode
from echowatch.errors import InputError

_LIMITS = {"order": (2, 100), "dimension": (0, 16), "forgetting": (0.1, 1), "decimate": (1, 10_000)}


@dataclass(frozen=True)
class Choices:
    """Whatever is None is chosen from the record."""

    order: int | None = None
    dimension: int | None = None  # TVAR only: one less than the number of basis functions.
    forgetting: float | None = None  # With TVAR, this asks for RLS in place of least squares.
    decimate: int | None = None
    gate_s: float | None = None  # Samples before this time are left out.
    paper: bool = False  # Select the model by the paper's own rule.

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {value}")
        if self.gate_s is not None and not np.isfinite(self.gate_s):
            raise InputError(f"gate_s must be a number, not {self.gate_s}")


@dataclass(frozen=True)
class Frozen:
    """One model, with a row for each instant, and the decimated record that it describes."""

    band: Band
    coefficients: Floats
    innovation_variance: Floats
    deviations: Floats | None = None  # Of the coefficients.

    def frf(self, frequency_hz: Floats) -> NDArray[np.complex128]:
        """Scaled so that its squared size is the one-sided power per hertz."""
        drive = np.sqrt(2 * self.innovation_variance / self.band.rate_hz)[:, None]
        return np.asarray(
            drive * frequency_response(self.coefficients, frequency_hz / self.band.rate_hz)
        )


@dataclass(frozen=True)
class Identification:
    """`modes` holds the physical modes, lowest first, with a value for each time in `time_s`."""

    model: str
    time_s: Floats
    modes: list[Mode]
    start_s: float  # The time of the first sample of every band.
    bands: list[Frozen]  # From the highest sample rate down.
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def order(self) -> int:
        return int(self.bands[0].coefficients.shape[1])

    def frf(self, frequency_hz: Floats) -> NDArray[np.complex128]:
        """The frozen-time frequency response: a row per time and a column per frequency."""
        response = self.bands[0].frf(frequency_hz)
        for frozen in self.bands[1:]:
            inside = frequency_hz < frozen.band.high_hz
            response[:, inside] = frozen.frf(frequency_hz[inside])
        return response

    def psd(self, frequency_hz: Floats) -> Floats:
        """The frozen-time spectrum, one-sided, in the record's units squared per hertz."""
        return np.abs(self.frf(frequency_hz)) ** 2

    def as_json(self) -> dict[str, Any]:
        modes = [{name: each.tolist() for name, each in vars(mode).items()} for mode in self.modes]
        return {
            "model": self.model,
            "order": self.order,
            "sample_rate_hz": self.bands[0].band.rate_hz,
            **self.details,
            "time_s": self.time_s.tolist(),
            "modes": modes,
        }


@dataclass(frozen=True)
class Arrival:
    """A wave packet, such as S0 or A0, and its envelope's peak in each reading."""

    time_s: float
    peaks: Floats
    slope_per_c: float | None

    def as_json(self) -> dict[str, Any]:
        return {
            "time_s": self.time_s,
            "mean": float(self.peaks.mean()),
            "deviation": float(self.peaks.std(ddof=1)),
            "slope_per_c": self.slope_per_c,
            "peaks": self.peaks.tolist(),
        }


@dataclass(frozen=True)
class Ensemble:
    single: Identification  # Of one reading. Its order and forgetting factor serve for all.
    sample_s: Floats
    mean: Floats
    deviation: Floats
    temperatures_c: Floats | None
    arrivals: list[Arrival]
    # A row for each time of `single`, and a column for each parameter.
    parameter_mean: Floats
    parameter_deviation: Floats
    # The share of times and parameters at which the one reading's band is the wider.
    band_wider: float
    # The share of all the other readings' parameters that lie in its 95% band.
    band_covers: float

    def as_json(self) -> dict[str, Any]:
        arrays = {name: v.tolist() for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        arrivals = [arrival.as_json() for arrival in self.arrivals]
        shares = {"band_wider": self.band_wider, "band_covers": self.band_covers}
        return self.single.as_json() | {"ensemble": shares | {"arrivals": arrivals} | arrays}
