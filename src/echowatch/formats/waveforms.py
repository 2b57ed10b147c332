"""Tells a table's time and index columns from its channels, and makes the traces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echowatch.acquisition import Trace
from echowatch.errors import InputError
from echowatch.formats.header import (
    INDEX_NAME,
    SHORT_TIME_NAME,
    TIME_NAME,
    Facts,
    Heading,
    seconds_per,
)
from echowatch.formats.options import ReadOptions
from echowatch.formats.sampling import UnevenError, Values, delay_s, fit_step, rate_hz
from echowatch.formats.traces import as_samples, make_setup

_NO_FACTS = Facts()


@dataclass(frozen=True, slots=True)
class _Clock:
    rate_hz: float | None
    start_s: float


def traces_from_columns(
    columns: Sequence[Values],
    headings: Sequence[Heading],
    options: ReadOptions,
    facts: Facts = _NO_FACTS,
) -> list[Trace]:
    """A channel is timed by the nearest time column to its left, or else by the first one."""
    axes = [i for i, heading in enumerate(headings) if is_axis(heading, columns[i], len(columns))]
    clocks = {i: _clock(headings[i], columns[i], facts, options) for i in axes}
    timed = [i for i in axes if clocks[i].rate_hz]
    if facts.steps_differ and not timed and not options.sample_rate_hz:
        raise InputError("its header gives the channels different steps; save it with time columns")
    stated = _Clock(facts.step_s and rate_hz(facts.step_s), facts.start_s or 0.0)
    traces: list[Trace] = []
    for index, (heading, values) in enumerate(zip(headings, columns, strict=True)):
        if index not in clocks:
            axis = max((i for i in timed if i < index), default=next(iter(timed or axes), -1))
            name = heading.name or f"ch{len(traces) + 1}"
            traces.append(_trace(name, values, clocks.get(axis, stated), options))
    if not traces:
        raise InputError("it has a time column but no column of samples")
    return traces


def is_axis(heading: Heading, values: Values, columns: int) -> bool:
    word = heading.word
    if word is None:
        return False
    if TIME_NAME.fullmatch(word) or heading.unit.lower() == "sequence":
        return True
    named = (
        seconds_per(heading.unit) or SHORT_TIME_NAME.fullmatch(word) or INDEX_NAME.fullmatch(word)
    )
    return bool(named) and columns > 1 and _mostly_rises(values)


def _mostly_rises(values: Values) -> bool:
    """Lenient, so that a time column with a flaw is reported instead of read as a channel."""
    rises = np.count_nonzero(values[1:] > values[:-1])
    falls = np.count_nonzero(values[1:] < values[:-1])
    return bool(rises > 20 * falls and rises > len(values) // 1000)


def _clock(heading: Heading, axis: Values, facts: Facts, options: ReadOptions) -> _Clock:
    unit_s = seconds_per(heading.unit)
    axis = np.asarray(axis, dtype=np.float64)
    lead, axis = _trimmed(axis)
    try:
        step, tolerance = fit_step(axis, f"the {heading.name or 'time'!r} column")
    except UnevenError as error:
        if options.sample_rate_hz:
            return _Clock(None, float(axis[0]) * (unit_s or 0) if axis.size else 0.0)
        raise InputError(f"{error}; to read it as evenly spaced, pass --sample-rate-hz") from error
    first = float(axis[0]) - lead * step
    counts_rows = step == 1 and (not unit_s or (facts.step_s or unit_s) != unit_s)
    if counts_rows:
        offset_s = first * facts.step_s if facts.step_s and facts.start_s is not None else 0
        return _Clock(facts.step_s and rate_hz(facts.step_s), (facts.start_s or 0) + offset_s)
    unit_s = unit_s or _implied_unit_s(heading, step, facts)
    if unit_s is None:
        if options.sample_rate_hz or facts.step_s:
            return _Clock(facts.step_s and rate_hz(facts.step_s), 0.0)
        unit = f"the unknown unit {heading.unit[:20]!r}" if heading.unit else "no unit"
        raise InputError(f"its time column has {unit}; name one, or pass --sample-rate-hz")
    if facts.step_s and abs(facts.step_s / (step * unit_s) - 1) <= tolerance:
        return _Clock(rate_hz(facts.step_s), first * unit_s)
    return _Clock(rate_hz(step * unit_s, tolerance), first * unit_s)


def _implied_unit_s(heading: Heading, step: float, facts: Facts) -> float | None:
    """Instruments leave out the unit only for seconds, unless the stated step shows another."""
    for unit_s in (1.0, 1e-3, 1e-6, 1e-9):
        if facts.step_s and math.isclose(step * unit_s, facts.step_s, rel_tol=0.01):
            return unit_s
    return 1.0 if not heading.unit and step < 0.1 else None


def _trimmed(values: Values) -> tuple[int, Values]:
    """Drop the empty cells at either end, and say how many came first."""
    if not (math.isnan(values[0]) or math.isnan(values[-1])):
        return 0, values
    known = np.flatnonzero(~np.isnan(values))
    return (int(known[0]), values[known[0] : known[-1] + 1]) if known.size else (0, values)


def _trace(name: str, values: Values, clock: _Clock, options: ReadOptions) -> Trace:
    lead, values = _trimmed(values)
    rate = options.sample_rate_hz or clock.rate_hz
    start_s = delay_s(clock.start_s + (lead / rate if rate else 0))
    setup = make_setup(options, sample_rate_hz=rate, start_s=start_s)
    return Trace(name, as_samples(values, name), setup)
