"""How soon a vibration channel alarms on lost stiffness, and whether anything else does."""

from collections import Counter
from dataclasses import replace
from itertools import count, islice

import numpy as np

from benchmarks.figures import Figure, main
from echowatch.monitor.options import Options
from echowatch.monitor.vibration import ModalMonitor
from echowatch.monitor.vibration_alarms import judge_modes
from echowatch.simulate.beam_records import CHANNEL, beam_acquisitions

BASELINES = 50
# What each reads, from the true temperature and the last one before the fault.
THERMOMETERS = {
    "stuck but for its last digit": lambda true_c, last_c: last_c + true_c % 0.1,
    "15 C high": lambda true_c, _: true_c + 15,
    "15 C low": lambda true_c, _: true_c - 15,
    "40 C low": lambda true_c, _: true_c - 40,
}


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


def _first_alarm(thermometer, onset, seed):
    sent = list(beam_acquisitions(_hours(onset + 70), seed=seed))
    last_c = sent[onset - 1].temperature_c
    wrong = [replace(a, temperature_c=thermometer(a.temperature_c, last_c)) for a in sent[onset:]]
    finding, _ = watch(sent[:onset] + wrong)
    if finding is None:
        return "none"
    return finding.kind + (" in doubt" if "thermometer may be" in finding.detail else "")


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
    for fault, thermometer in () if quick else THERMOMETERS.items():
        kinds = Counter(_first_alarm(thermometer, onset, 200 + s) for s in range(beams))
        value = ", ".join(f"{times} {kind}" for kind, times in kinds.items())
        name = f"first alarm with a thermometer {fault}"
        figures.append(Figure(name, value, "no plain damage", "damage" not in kinds))
    return figures


if __name__ == "__main__":
    main(measure)
