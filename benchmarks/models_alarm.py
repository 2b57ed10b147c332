"""How soon a vibration channel alarms on lost stiffness, and whether heating alone ever does."""

from itertools import count, islice

import numpy as np

from benchmarks.figures import Figure, main
from echowatch.monitor.options import Options
from echowatch.monitor.vibration import ModalMonitor
from echowatch.monitor.vibration_alarms import judge_modes
from echowatch.simulate.beam_records import CHANNEL, beam_acquisitions

BASELINES = 50


def watch(acquisitions):
    """The first finding, or None, and the highest score as a share of the threshold."""
    monitor, highest = ModalMonitor(Options(baselines=BASELINES)), 0.0
    for acquisition in acquisitions:
        (trace,) = acquisition.traces
        outcome = monitor.feed(
            trace.samples, trace.setup, acquisition.time, acquisition.temperature_c
        )
        highest = max(highest, (outcome.peak_score or 0) / (outcome.threshold or 1))
        if events := judge_modes(CHANNEL, outcome, []):
            return events[0].finding, highest
    return None, highest


def _hours(readings):
    return islice(count(0.0, 3600.0), readings)


def measure(quick: bool = False) -> list[Figure]:
    beams, readings, onset = (1, 100, 60) if quick else (5, 300, 80)
    healthy = [watch(beam_acquisitions(_hours(readings), seed=seed)) for seed in range(beams)]
    false = sum(finding is not None for finding, _ in healthy)
    highest = max(share for _, share in healthy)
    value = f"{false} (highest score {highest:.0%} of the threshold)"
    figures = [
        Figure(f"alarms on {beams} healthy beams of {readings} readings", value, "0", not false)
    ]
    for loss in (0.03,) if quick else (0.03, 0.01):
        records = (
            beam_acquisitions(_hours(onset + 150), onset, loss, seed=100 + s) for s in range(beams)
        )
        found = [
            finding for finding, _ in map(watch, records) if finding and finding.reading >= onset
        ]
        delays = np.array([finding.reading - onset + 1 for finding in found])
        value = f"{len(found)} of {beams}" + (
            f", in {delays.min()}-{delays.max()} readings" if found else ""
        )
        target, met = ("all", len(found) == beams) if loss == 0.03 else ("", None)
        figures.append(Figure(f"{loss:.0%} loss of stiffness found", value, target, met))
    return figures


if __name__ == "__main__":
    main(measure)
