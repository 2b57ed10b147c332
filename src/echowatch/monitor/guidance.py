"""Judge from the baselines whether the stretch can serve as the temperature, or needs a guide."""

import math

import numpy as np

from echowatch.dsp.arrays import Doubles, Singles, power, to_complex
from echowatch.dsp.envelope import Band
from echowatch.monitor import baseline_fit
from echowatch.monitor.alignment import (
    STRETCH_PER_C,
    Alignment,
    last_firm_cell,
    live_cells,
    overall_stretch,
)
from echowatch.monitor.atlas import Atlas
from echowatch.monitor.guide import (
    DOMINANT,
    Guide,
    anchored_share,
    find_anchors,
    reads_temperature,
    wobble_rad,
)
from echowatch.monitor.likeness import jitter_of

_FINE_RAD, _FIRM_SHARES = 0.145, (0.3, 0.55)
_FEW_CYCLES, _FULL_BURSTS = 110, 2.0
# A turn at the end of the trace, and the part of it by which echoes may differ.
_TELLING_RAD, _APART = 0.3, 0.1
_SHORT_CYCLES = 220  # Up to here, stray modes keep their likeness over some twenty degrees.
_WIDE_C = 3.0
# An atlas needs stray modes that stand above the noise, or anchors that hold nearly all the energy.
_LEGIBLE_SIGMAS, _CLEAR = 3.0, 0.95
_BARE_SIGMAS = 2.15  # Noise alone gives 1.7.
_AUDIBLE = 0.33  # Of the energy. With less, a fit counts as lost.


def stretch_is_fine(band: Band, aligned: Alignment) -> bool:
    """Whether firm echoes pin it down."""
    live = _firm_cells(band, aligned)
    anchored = anchored_share(aligned.reference, live)
    # Stray modes that hold much of the energy pull the fit too, and lower its gain as they turn.
    firmness = np.interp(anchored, _FIRM_SHARES, (0, 1)) if _legible(band, aligned) else 1
    return bool(wobble_rad(band, aligned.reference, live) < _FINE_RAD * firmness)


def moves_as_one(band: Band, aligned: Alignment) -> bool:
    """Whether the baselines have shown that one stretch serves all the echoes."""
    turn_rad = np.quantile([abs(pose.stretch) for pose in aligned.poses], 0.9)
    turn_rad *= math.tau * band.end_cycles
    best, worst = np.quantile([pose.misfit for pose in aligned.poses], (0.1, 0.9))
    return bool(turn_rad > _TELLING_RAD and worst - best < (_APART * turn_rad) ** 2)


def _short_and_full(band: Band, aligned: Alignment) -> bool:
    """In a short trace full of echoes, as a plate's is, the modes have no time to drift apart."""
    live = _firm_cells(band, aligned)
    cells, energy = np.arange(band.cells), power(aligned.reference) * live + 1e-30
    full = np.cov(cells, aweights=energy, ddof=0) > (_FULL_BURSTS * band.burst_cells) ** 2
    unanchored = anchored_share(aligned.reference, live) < DOMINANT
    return bool(band.end_cycles < _FEW_CYCLES and full and unanchored)


def _firm_cells(band: Band, aligned: Alignment) -> Singles:
    """Heat would carry an echo at the very end out of the trace."""
    return live_cells(band, min(aligned.last_cell, last_firm_cell(band)))


def choose_guide(band: Band, aligned: Alignment) -> Guide | None:
    """None where the stretch can serve as the temperature, or there is nothing to register."""
    live, reference = live_cells(band, aligned.last_cell), aligned.reference
    (anchors, floor), anchored = find_anchors(reference, live), anchored_share(reference, live)
    if not (aligned.has_echoes or _audible(aligned, anchors, live) or _steady(aligned)):
        return None
    stretch_per_c = _stretch_per_c(band, aligned)
    fine = stretch_is_fine(band, aligned) or _short_and_full(band, aligned)
    if aligned.has_echoes and fine and reads_temperature(stretch_per_c):
        return None
    sigma = baseline_fit.noise_of(band, aligned)
    legible, bare = floor / sigma > _LEGIBLE_SIGMAS, floor / sigma < _BARE_SIGMAS
    if not bare and anchored < DOMINANT and not fine:
        # Stray modes, each slowing at its own rate, would mislead both.
        anchors, stretch_per_c = np.zeros_like(anchors), STRETCH_PER_C
    measured_c, origin_c = aligned.temperatures_c, aligned.medoid.temperature_c
    clear = anchored > _CLEAR or legible
    if measured_c is None or (clear and reads_temperature(stretch_per_c)):
        atlas = Atlas.start(band, floor, sigma, legible, _jitter(aligned, live), reference)
        return Guide(anchors, anchored, bare, 0.0, STRETCH_PER_C, atlas)
    origin_c = float(np.nanmedian(measured_c)) if origin_c is None else origin_c
    return Guide(anchors, anchored, bare, origin_c, stretch_per_c, None)


def thermometer_lenience(band: Band, aligned: Alignment, guide: Guide | None) -> float:
    """1 where the waveform tells the temperature to half a degree, and more where it is coarser."""
    if guide:
        reads = guide.atlas and guide.atlas.legible and band.end_cycles > _SHORT_CYCLES
        return 1.0 if reads else math.inf
    wobble = wobble_rad(band, aligned.reference, live_cells(band, aligned.last_cell))
    error_c = wobble / (STRETCH_PER_C * math.tau * band.end_cycles)
    # A trace that is full of echoes has no anchors to judge by.
    return max(1.0, 2 * error_c) if wobble < _FINE_RAD else 1.0


def can_go_unguided(band: Band, aligned: Alignment, guide: Guide) -> bool:
    """Whether one reference can stand in for the atlas, as it can for a short trace."""
    if not guide.atlas or not aligned.has_echoes or band.end_cycles > _SHORT_CYCLES:
        return False
    # It cannot follow a lone echo that clearly moves, since stretch and delay are then alike.
    lone = (
        guide.anchored > DOMINANT and np.ptp(np.flatnonzero(guide.anchors)) < 2 * band.burst_cells
    )
    return not (lone and _stretches(band, aligned).std() > _WIDE_C * STRETCH_PER_C)


def _jitter(aligned: Alignment, live: Singles) -> float:
    """In cells. Temperature moves echoes too, but not back and forth."""
    envelopes = np.array([reading.values for reading in aligned.readings])
    in_time = jitter_of(envelopes, live)
    if (measured_c := aligned.temperatures_c) is None:
        return in_time
    return min(in_time, jitter_of(envelopes[np.argsort(measured_c, kind="stable")], live))


def _legible(band: Band, aligned: Alignment) -> bool:
    floor = find_anchors(aligned.reference, live_cells(band, aligned.last_cell))[1]
    return floor / baseline_fit.noise_of(band, aligned) > _LEGIBLE_SIGMAS


def _audible(aligned: Alignment, anchors: Singles, live: Singles) -> bool:
    """Whether most baselines share the anchors, though noise outweighs them in a plain fit."""
    energies = power(aligned.registered)
    return bool(np.median(energies @ anchors / (energies @ live + 1e-30)) > _AUDIBLE)


def _steady(aligned: Alignment) -> bool:
    """Whether each baseline shares its echoes with another, though no one reference fits all."""
    traces = np.array([to_complex(row) for row in aligned.registered], np.complex128)
    traces /= np.linalg.norm(traces, axis=1, keepdims=True) + 1e-300
    alike = np.abs(traces @ traces.conj().T) - np.eye(len(traces))
    return bool(np.median(alike.max(axis=1)) > 0.8)


def _stretches(band: Band, aligned: Alignment) -> Doubles:
    return np.array([overall_stretch(band, aligned.reference, pose) for pose in aligned.poses])


def _stretch_per_c(band: Band, aligned: Alignment) -> float:
    """The slope over the baselines, or steel's if they span only a few degrees."""
    measured_c = aligned.temperatures_c
    if measured_c is None or not aligned.has_echoes:
        return STRETCH_PER_C
    known = np.isfinite(measured_c)
    warming_c, stretches = measured_c[known], _stretches(band, aligned)[known]
    warming_c, stretches = warming_c - np.median(warming_c), stretches - np.median(stretches)
    # A failed thermometer explains next to none of the trace, or far less than the stretch does.
    rows = aligned.registered[known]
    by_thermometer, by_stretch, by_nothing = (
        _unexplained(rows, one) for one in (warming_c, stretches, 0 * warming_c)
    )
    if by_thermometer > min(1.5 * by_stretch, 0.85 * by_nothing):
        return STRETCH_PER_C
    far = np.abs(warming_c) > max(2, np.quantile(np.abs(warming_c), 0.9) / 2)
    return float(np.median([*(stretches[far] / warming_c[far]), *[STRETCH_PER_C] * 3]))


def _unexplained(rows: Singles, covariate: Doubles) -> float:
    """The usual power that a parabola in the covariate leaves of a row."""
    design = np.vander(covariate / (np.abs(covariate).max() + 1e-30), 3)
    rest = rows - design @ (np.linalg.pinv(design) @ rows)
    return float(np.median(np.sum(rest**2, axis=1)))
