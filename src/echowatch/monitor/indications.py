"""Turn scores into tracked indications: one for each defect, and none for its ghosts."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Doubles, Flags, Floats, Singles, power
from echowatch.dsp.compile import kernel
from echowatch.monitor.outcome import Axis, Indication
from echowatch.monitor.reading import Evidence, Reading, Scored
from echowatch.monitor.sizing import Sizer

MOST_TRACKS = 16
# The most that a defect can add elsewhere, as parts of its own echo. Behind it lie its shadow on
# other echoes and its reverberations; in front, only what it leaks through registration.
_BEHIND, _BEHIND_ECHO, _NEARBY, _IN_FRONT, _IN_FRONT_ECHO = 0.1, 1.0, 0.06, 0.005, 0.5
_SWING = 2.5  # A ghost can turn with temperature, and so move by twice its size.
_GHOST_SCORE = 11.0
# Shadows unsettle registration, which can show at any large echo, and at any later time.
_BRIGHT, _AT_ECHOES = 0.15, 0.4
_LARGE_SIGMAS, _LARGE_GROWTH, _WELL_MEASURED = 5.0, 0.1, 400.0
_SIGNIFICANT = 0.3  # Of the largest change in the trace.


@dataclass
class Track:
    number: int
    position: float  # In cells.
    first_reading: int
    onset_reading: int
    onset_time: float
    widespread: bool
    score: float
    sizer: Sizer

    @property
    def amplitude(self) -> float:
        return abs(self.sizer.echo) * self.sizer.sigma

    def describe(self, axis: Axis, readings_per_year: float) -> Indication:
        arrival_s, sizer = axis.start_s + axis.step_s * self.position, self.sizer
        sigmas, margin = abs(sizer.echo), 1.96 * sizer.error
        return Indication(
            number=self.number,
            arrival_s=arrival_s,
            distance_m=axis.distance_m(arrival_s),
            score=self.score,
            first_reading=self.first_reading,
            onset_reading=self.onset_reading,
            onset_time=self.onset_time,
            amplitude=self.amplitude,
            amplitude_low=max(sigmas - margin, 0.0) * sizer.sigma,
            amplitude_high=(sigmas + margin) * sizer.sigma,
            sigmas=sigmas,
            phase_rad=cmath.phase(sizer.echo),
            growth_per_year=sizer.growth_per_reading * sizer.sigma * readings_per_year,
            cross_section_percent=None,
            widespread=self.widespread,
        )


@dataclass
class Tracker:
    """`allowance` is the change at each cell that the known indications can account for."""

    reach: int  # Cells on each side of an indication that belong to it.
    tracks: list[Track]
    masked: Flags
    allowance: Singles

    @classmethod
    def empty(cls, cells: int, burst_cells: int) -> "Tracker":
        return cls(burst_cells + 1, [], np.zeros(cells, bool), np.zeros(cells, np.float32))

    def follow(self, scored: Scored, evidence: Evidence, threshold: float) -> None:
        """Update the known indications."""
        bank = evidence.bank
        for track in self.tracks:
            near = round(track.position)
            low = max(near - self.reach // 2, 0)
            high = evidence.score.size if track.widespread else near + self.reach // 2 + 1
            cell = low + int(evidence.score[low:high].argmax())
            track.score = float(evidence.score[cell])
            row = _best_row(bank.sums, bank.evidence, evidence.discounts, cell, 0)
            lead = track.score - 1.5 * evidence.score[track.sizer.cell]
            # Later, the best onset may be a new temperature's, whose step says nothing of size.
            if lead > 0 and bank.labels[row, 0] <= track.first_reading:
                track.sizer = Sizer.start(evidence, cell, row)
            else:
                track.sizer.update(scored, evidence)
            if track.score > threshold and not track.widespread:
                track.position = _between_cells(evidence.score, cell)
                self._mask(cell)
            if track.widespread:
                self.allowance[:near] = self.allowance[:near].clip(min=track.amplitude)
            self._allow(track, evidence, cell, row)

    def discover(self, reading: Reading, evidence: Evidence, threshold: float) -> None:
        """Open an indication for each change that the known ones do not account for."""
        bank = evidence.bank
        while len(self.tracks) < MOST_TRACKS:
            cell = _strongest_new(
                bank.sums, bank.evidence, evidence.discounts, evidence.score, self.masked,
                self.allowance, threshold,
            )  # fmt: skip
            if cell < 0:
                return
            row = _best_row(bank.sums, bank.evidence, evidence.discounts, cell, 0)
            self._open(reading, evidence, threshold, cell, row)

    def large_step(self, evidence: Evidence) -> int | None:
        """The onset of a large and well-measured step at an indication, if it has had one."""
        bank = evidence.bank
        for track in self.tracks:
            cell = track.sizer.cell
            row = _best_row(bank.sums, bank.evidence, evidence.discounts, cell, bank.settled)
            step = math.hypot(*bank.sums[row, cell :: evidence.score.size].tolist())
            sigmas = step / max(bank.evidence[row], 1e-20) / track.sizer.sigma
            large = sigmas > max(_LARGE_SIGMAS, _LARGE_GROWTH * abs(track.sizer.echo))
            if (
                large
                and row >= bank.settled
                and sigmas**2 * bank.evidence[row] > 2 * _WELL_MEASURED
            ):
                return row
        return None

    def rebase(self, evidence: Evidence) -> None:
        """Take note that the channel's baseline has been changed."""
        for track in self.tracks:
            track.sizer.rebase(evidence)

    def _open(
        self, reading: Reading, evidence: Evidence, threshold: float, strongest: int, row: int
    ) -> None:
        bank = evidence.bank
        size = np.sqrt(power(bank.sums[row])) / bank.evidence[row] * (evidence.weights > 0)
        score = size**2 * evidence.weights * bank.evidence[row] / 2
        size[self.masked | (size <= self.allowance)] = 0
        changed = (score > 4) & (size > 0.1 * size[strongest])
        changed[max(strongest - self.reach, 0) : strongest + self.reach + 1] = False
        widespread = bool(changed.sum() > 0.2 * np.count_nonzero(evidence.weights))

        cell = strongest
        if widespread or evidence.brightness[strongest] > _SIGNIFICANT:
            # A defect changes what lies behind it, sometimes by more than its own echo.
            clear = score > (threshold / 2 if widespread else threshold)
            clear &= size > _SIGNIFICANT * (size * clear).max()
            cell = min(strongest, _first_peak(size, clear, self.reach // 3))
        self._mask(cell)
        if widespread:
            self.allowance[cell:] = np.inf
            self.allowance[:cell] = self.allowance[:cell].clip(min=size[strongest])
            for track in self.tracks:
                if score[track.sizer.cell] > threshold and track.position < cell + 2 * self.reach:
                    track.widespread = True
                    return
        number, time = bank.labels[row].tolist()
        self.tracks.append(
            Track(
                len(self.tracks), _between_cells(score, cell), reading.number, int(number), time,
                widespread, float(evidence.score[strongest]),
                Sizer.start(evidence, strongest if widespread else cell, row),
            )
        )  # fmt: skip
        self._allow(self.tracks[-1], evidence, cell, row)

    def _mask(self, cell: int) -> None:
        self.masked[max(cell - self.reach, 0) : cell + self.reach + 1] = True

    def _allow(self, track: Track, evidence: Evidence, cell: int, row: int) -> None:
        bank = evidence.bank
        _raise_allowance(
            self.allowance, bank.sums[row], bank.evidence[row], evidence.weights,
            evidence.brightness, cell, track.amplitude, self.reach,
        )  # fmt: skip


def _first_peak(size: Floats, clear: Flags, width: int) -> int:
    cell = int(clear.argmax()) if clear.any() else size.size - 1
    while ahead := int(size[cell : cell + width + 1].argmax()):
        cell += ahead
    return cell


def _between_cells(score: Floats, cell: int) -> float:
    """The top of a parabola through a peak and its neighbours."""
    if not 0 < cell < score.size - 1:
        return float(cell)
    before, top, after = score[cell - 1 : cell + 2].tolist()
    bend = before - 2 * top + after
    return float(cell + min(max((before - after) / (2 * bend), -0.5), 0.5) if bend < 0 else cell)


@kernel
def _best_row(sums: Singles, evidence: Doubles, discounts: Doubles, cell: int, first: int) -> int:
    best, top, cells = 0, -1.0, sums.shape[1] // 2
    for row in range(first, discounts.size):
        strength = float(sums[row, cell]) ** 2 + float(sums[row, cells + cell]) ** 2
        strength /= max(evidence[row] * discounts[row], 1e-20)
        if strength > top:
            best, top = row, strength
    return best


@kernel
def _strongest_new(
    sums: Singles,
    evidence: Doubles,
    discounts: Doubles,
    score: Singles,
    masked: Flags,
    allowance: Singles,
    threshold: float,
) -> int:
    """The highest peak over the threshold that is larger than its allowance, or -1."""
    best, top = -1, threshold
    for cell in range(score.size):
        if score[cell] < top or masked[cell] or allowance[cell] == np.inf:
            continue
        if score[cell] < max(score[max(cell - 1, 0)], score[min(cell + 1, score.size - 1)]):
            continue
        row = _best_row(sums, evidence, discounts, cell, 0)
        if (
            np.hypot(sums[row, cell], sums[row, score.size + cell])
            > allowance[cell] * evidence[row]
        ):
            best, top = cell, score[cell]
    return best


@kernel
def _raise_allowance(
    allowance: Singles,
    sums: Singles,
    evidence: float,
    weights: Singles,
    brightness: Singles,
    source: int,
    own: float,
    reach: int,
) -> None:
    """Put down to a defect what changed along with it, as far as it could have caused that."""
    cells = weights.size
    for cell in range(cells):
        if brightness[cell] > _BRIGHT:
            allowance[cell] = max(allowance[cell], _AT_ECHOES * brightness[cell] * own)
        strength = sums[cell] * sums[cell] + sums[cells + cell] * sums[cells + cell]
        if strength * weights[cell] < 2 * _GHOST_SCORE * evidence:
            continue
        if cell > source:
            most = _BEHIND + _BEHIND_ECHO * brightness[cell]
        else:
            most = _IN_FRONT + _IN_FRONT_ECHO * brightness[cell]
            most += _NEARBY * (source - cell < 2 * reach)
        ghost = np.float32(_SWING * min(np.sqrt(strength) / evidence, most * own))
        for near in range(max(cell - 2, 0), min(cell + 3, cells)):
            allowance[near] = max(allowance[near], ghost)
