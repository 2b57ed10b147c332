"""Guided Ultrasonics Wavemaker .xls exports: a sheet per frequency, a column per wave mode."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xlrd

from echowatch.acquisition import Acquisition, Setup, Trace
from echowatch.errors import InputError
from echowatch.formats.header import split_unit
from echowatch.formats.options import ReadOptions
from echowatch.formats.sampling import Values, even_step
from echowatch.formats.traces import as_samples, distinct, make_setup, naming, parsing

# An export has a distance axis and no clock. The G4's rate is used only where the speed that
# it implies is one that a guided wave in a metal pipe can have.
_G4_RATE_HZ = 195_312.5
_SLOWEST_M_S, _FASTEST_M_S = 2000, 5800
_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
_SECTOR_BYTES = 512


def read(path: Path, options: ReadOptions) -> list[Acquisition]:
    with naming(path), parsing("a Wavemaker .xls export"):
        # xlrd would print its remarks on standard output.
        book = xlrd.open_workbook(file_contents=path.read_bytes(), logfile=io.StringIO())
        if path.stat().st_size % _SECTOR_BYTES:
            raise InputError("cut short: the workbook ends in the middle of a sector")
        sheets = [sheet for sheet in book.sheets() if _stated(sheet.name, "kHz")]
        if not sheets:
            raise InputError(f"no sheet is named like 'V 0 24.000kHz 8.0cy': {book.sheet_names()}")
        sheets.sort(key=lambda sheet: (_stated(sheet.name, "kHz"), sheet.name))
        return [Acquisition(distinct(t for sheet in sheets for t in _traces(sheet, options)))]


def recorded_time(path: Path, options: ReadOptions) -> None:
    """An export holds no time."""


def _stated(sheet_name: str, unit: str) -> float | None:
    found = re.search(rf"(\d+(?:[.,]\d+)?) ?{unit}", sheet_name, re.IGNORECASE)
    return float(found[1].replace(",", ".")) if found else None


def _traces(sheet: Any, options: ReadOptions) -> Iterator[Trace]:
    distance_m, modes = _columns(sheet)
    frequency_khz = _stated(sheet.name, "kHz") or 0
    for direction, rows in _directions(distance_m).items():
        range_m = np.abs(distance_m[rows])
        setup = _setup(sheet.name, range_m, options)
        setup = replace(setup, frequency_hz=setup.frequency_hz or frequency_khz * 1e3)
        for mode, values in modes.items():
            name = f"{frequency_khz:g}kHz-{mode}-{direction}"
            yield Trace(name, as_samples(values[rows], name), setup)


def _columns(sheet: Any) -> tuple[Values, dict[str, Values]]:
    for row in range(sheet.nrows):
        headings = [split_unit(str(cell).lower()) for cell in sheet.row_values(row)]
        if headings and headings[0][0].startswith("dist"):
            break
    else:
        raise InputError(f"sheet {sheet.name!r} has no distance column")
    if (unit := headings[0][1]) not in _METRES:
        raise InputError(f"sheet {sheet.name!r} gives distance in {unit!r}, not {list(_METRES)}")
    modes = {
        "-".join(name.split()): _numbers(sheet, column, row + 1)
        for column, (name, _) in enumerate(headings)
        if column and name and "dac" not in name
    }
    if not modes:
        raise InputError(f"sheet {sheet.name!r} has no waveform beside its distances")
    return _numbers(sheet, 0, row + 1) * _METRES[unit], modes


def _numbers(sheet: Any, column: int, first_row: int) -> Values:
    cells, kinds = sheet.col_values(column, first_row), sheet.col_types(column, first_row)
    if kinds.count(xlrd.XL_CELL_NUMBER) < len(kinds):
        row = next(row for row, kind in enumerate(kinds) if kind != xlrd.XL_CELL_NUMBER)
        cell = xlrd.cellname(first_row + row, column)
        raise InputError(f"sheet {sheet.name!r}, cell {cell}: {cells[row]!r} is not a number")
    return np.array(cells, dtype=np.float64)


def _directions(distance_m: Values) -> dict[str, slice]:
    """Both run outwards from the ring, and each has its own row for distance 0."""
    behind, ahead = int(np.sum(distance_m <= 0)), int(np.sum(distance_m >= 0))
    first_ahead = max(len(distance_m) - ahead, behind - 1)
    last_behind = min(behind - 1, len(distance_m) - ahead)
    directions = {}
    if first_ahead < len(distance_m) - 1:
        directions["forward"] = slice(first_ahead, None)
    if last_behind > 0:
        directions["backward"] = slice(last_behind, None, -1)
    if not directions:
        raise InputError("a sheet holds no waveform")
    return directions


def _setup(sheet_name: str, range_m: Values, options: ReadOptions) -> Setup:
    step_m = even_step(range_m, f"the distance in sheet {sheet_name!r}")
    if options.sample_rate_hz:
        rate_hz = options.sample_rate_hz
    elif _SLOWEST_M_S < 2 * step_m * _G4_RATE_HZ < _FASTEST_M_S:
        rate_hz = _G4_RATE_HZ
    elif options.wave_speed_m_s:
        rate_hz = options.wave_speed_m_s / (2 * step_m)
    else:
        raise InputError(
            f"a step of {step_m * 1e3:.3g} mm does not fit the Wavemaker G4's sample rate;"
            " pass --sample-rate-hz or --wave-speed-m-s"
        )
    return make_setup(
        options,
        sample_rate_hz=rate_hz,
        cycles=_stated(sheet_name, "cy"),
        wave_speed_m_s=round(2 * step_m * rate_hz, 1),
        start_s=range_m[0] / step_m / rate_hz,
    )
