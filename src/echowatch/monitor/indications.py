"""Turn scores into tracked indications: one for each defect, and none for its ghosts."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from echowatch.dsp.arrays import Flags, Floats, power
from echowatch.monitor.ghosts import best_row, raise_allowance, strongest_new
from echowatch.monitor.outcome import Axis, Indication
from echowatch.monitor.reading import Evidence, Indicated, Reading, Scored
from echowatch.monitor.shadow import allow_for_shadow, shadow_of
from echowatch.monitor.sizing import Sizer

MOST_TRACKS = 16
# An indication is reviewed at every reading while it is young, and then only now and then.
YOUNG_READINGS, REVIEW_READINGS = 32, 8
_LARGE_SIGMAS, _LARGE_GROWTH, _WELL_MEASURED = 5.0, 0.1, 400.0
_SIGNIFICANT = 0.3  # Of the largest change in the trace.


@dataclass(slots=True)
class Track:
    number: int
    position: float  # In cells.
    first_reading: int
    onset_reading: int
    onset_time: float
    widespread: bool
    score: float
    sizer: Sizer
    shading: float = 0.0  # The part that other echoes lose, for each unit of its amplitude.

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


@dataclass(slots=True)
class Tracker(Indicated):
    reach: int  # Cells on each side of an indication that belong to it.
    tracks: list[Track]

    @classmethod
    def empty(cls, cells: int, burst_cells: int) -> Tracker:
        return cls(np.zeros(cells, bool), np.zeros(cells, np.float32), 0.0, burst_cells + 1, [])

    def measure(self, reading: Reading, scored: Scored, evidence: Evidence) -> bool:
        """Update the indications' sizes. Return whether they are due a closer look."""
        known, jumped, self.largest_sigmas = len(self.tracks), False, 0.0
        for track in self.tracks:
            before = track.sizer.echo
            track.sizer.update(scored, evidence)
            jumped |= abs(track.sizer.echo - before) > _LARGE_GROWTH * abs(before)
            self.largest_sigmas = max(self.largest_sigmas, abs(track.sizer.echo))
        young = known and reading.number - self.tracks[-1].first_reading < YOUNG_READINGS
        return bool(young or jumped or reading.number % REVIEW_READINGS == 0)

    def shade(self, evidence: Evidence, baseline: Floats) -> None:
        """Allow for each indication's shadow on the echoes at the present temperature."""
        bank = evidence.bank
        for track in self.tracks:
            cell = track.sizer.cell
            row = _best_onset(evidence, cell)
            sums, known = bank.sums[row], max(bank.evidence.item(row), 1e-20)
            shadow = shadow_of(sums, known, baseline, evidence.weights, self.masked, cell)
            if shadow:
                # No shadow takes more from the highest echo than the defect itself returns.
                own = math.hypot(*sums[cell :: evidence.score.size].tolist()) / known
                track.shading = max(track.shading, shadow / max(own, shadow * evidence.peak))
            if track.shading:
                allow_for_shadow(self.allowance, baseline, track.shading * track.amplitude)

    def review(
        self, reading: Reading, evidence: Evidence, threshold: float, accepted: int | None = None
    ) -> int:
        """Follow the known indications and open new ones.

        `accepted` is a cell whose new step is in the baseline, and so can gather no more evidence.
        Return the onset of a large step that the baseline should accept, or -1.
        """
        for track in self.tracks:
            self._follow(track, evidence, threshold)
        while len(self.tracks) < MOST_TRACKS:
            cell = self.strongest_new(evidence, threshold)
            if cell < 0 and accepted is not None:
                cell = accepted
            if cell < 0:
                break
            accepted = None
            self._open(reading, evidence, threshold, cell, _best_onset(evidence, cell))
        self.largest_sigmas = max((abs(track.sizer.echo) for track in self.tracks), default=0.0)
        return self._large_step(evidence)

    def _follow(self, track: Track, evidence: Evidence, threshold: float) -> None:
        near = round(track.position)
        low = max(near - self.reach // 2, 0)
        high = evidence.score.size if track.widespread else near + self.reach // 2 + 1
        cell = low + int(evidence.score[low:high].argmax())
        track.score, row = float(evidence.score[cell]), _best_onset(evidence, cell)
        moved = track.score > max(threshold, 1.5 * evidence.score[track.sizer.cell])
        # A later onset may be a new temperature's, whose step says nothing of size.
        if moved and evidence.bank.labels[row, 0] <= track.first_reading:
            track.sizer = Sizer.start(evidence, cell, row)
        if track.score > threshold and not track.widespread:
            track.position = _between_cells(evidence.score, cell)
            self._mask(cell)
        if track.widespread:
            # When it changes again, what shows in front is its doing unless that is larger still.
            bank, latest = evidence.bank, _best_onset(evidence, cell, evidence.bank.settled)
            behind = (power(bank.sums[latest]) * (evidence.weights > 0))[near:].max(initial=0.0)
            clear = behind * evidence.weights.max() > 2 * threshold * bank.evidence[latest]
            size = math.sqrt(behind) / bank.evidence[latest] if clear else 0.0
            self.allowance[:near] = self.allowance[:near].clip(min=max(size, track.amplitude))
        self._allow(track, evidence, cell, row)

    def strongest_new(self, evidence: Evidence, threshold: float) -> int:
        """The cell of the highest score that no known indication accounts for, or -1."""
        return strongest_new(
            evidence.bank.sums, evidence.bank.evidence, evidence.discounts, evidence.score,
            self.masked, self.allowance, evidence.leeway, threshold,
            any(track.shading for track in self.tracks),
        )  # fmt: skip

    def _large_step(self, evidence: Evidence) -> int:
        bank = evidence.bank
        for track in self.tracks:
            cell = track.sizer.cell
            row = _best_onset(evidence, cell, bank.settled)
            step = math.hypot(*bank.sums[row, cell :: evidence.score.size].tolist())
            sigmas = step / max(bank.evidence[row], 1e-20) / track.sizer.sigma
            large = sigmas > max(_LARGE_SIGMAS, _LARGE_GROWTH * abs(track.sizer.echo))
            if (
                large
                and row >= bank.settled
                and sigmas**2 * bank.evidence[row] > 2 * _WELL_MEASURED
            ):
                return row
        return -1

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
        behind = size * (score > threshold) * (size > evidence.brightness * evidence.peak)
        behind[: strongest + self.reach] = 0
        if evidence.brightness[strongest] > _SIGNIFICANT and behind.max() > size[strongest]:
            # This is a new echo, whose shadow on those behind passes for a rise of one in front.
            strongest = int(behind.argmax())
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
        raise_allowance(
            self.allowance, bank.sums[row], bank.evidence[row], evidence.weights,
            evidence.brightness, cell, track.amplitude, self.reach,
        )  # fmt: skip


def _best_onset(evidence: Evidence, cell: int, first: int = 0) -> int:
    return best_row(evidence.bank.sums, evidence.bank.evidence, evidence.discounts, cell, first)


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
