"""A plot as data. static/plots.js draws it, and each `style` is a colour in static/style.css."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Style = Literal["signal", "faint", "band", "limit", "bars", "damage", "fault", "landmark"]


@dataclass(frozen=True, slots=True)
class Scale:
    """Plots whose x scales have the same label zoom together."""

    label: str
    unit: str = ""
    kind: Literal["linear", "log", "time"] = "linear"
    low: float | None = None
    high: float | None = None
    ticks: Sequence[tuple[float, str]] = ()


@dataclass(frozen=True, slots=True)
class Series:
    """A line, or with `floor` the band between two. NaN leaves a gap."""

    label: str
    values: ArrayLike
    style: Style = "signal"
    floor: ArrayLike | None = None


@dataclass(frozen=True, slots=True)
class Mark:
    """A labelled vertical rule, or with `y` a point."""

    label: str
    x: float
    style: Style = "landmark"
    y: float | None = None


@dataclass(frozen=True, slots=True)
class Plot:
    """`heat[row, column]` fills the frame from the bottom left; 1 is the threshold."""

    title: str
    note: str
    x: Scale
    y: Scale
    xs: ArrayLike
    series: Sequence[Series] = ()
    marks: Sequence[Mark] = ()
    heat: NDArray[np.floating[Any]] | None = None
    heat_key: tuple[str, ...] = ("0", "threshold", "100 times")  # At 0, 1 and 100.
    shape: Literal["wide", "half", "tall", "true"] = "wide"  # "true" has equal x and y scales.

    def as_json(self) -> dict[str, Any]:
        return {
            "x": asdict(self.x),
            "y": asdict(self.y),
            "xs": _pack(self.xs, "<f8"),
            "series": [_series(series) for series in self.series],
            "marks": [asdict(mark) for mark in self.marks],
            "heat": None if self.heat is None else _heat(self.heat),
            "shape": self.shape,
        }


def _series(series: Series) -> dict[str, Any]:
    floor = None if series.floor is None else _pack(series.floor, "<f4")
    values = _pack(series.values, "<f4")
    return {"label": series.label, "style": series.style, "values": values, "floor": floor}


def _heat(ratio: NDArray[np.floating[Any]]) -> dict[str, Any]:
    """One byte each: 0-127 is linear up to the threshold, and 128-255 spans two decades above."""
    ratio = np.nan_to_num(ratio)
    above = 128 + 63.5 * np.log10(np.clip(ratio, 1, 100))
    levels = np.where(ratio < 1, 128 * np.clip(ratio, 0, 1), above)
    return {"columns": ratio.shape[1], "levels": _pack(levels, "u1")}


def _pack(values: ArrayLike, dtype: str) -> str:
    # Unlike a JSON list, this carries NaN, and costs the daemon no Python loop.
    return b64encode(np.asarray(values, dtype=np.float64).astype(dtype).tobytes()).decode()
