"""A plan's answer, for a program and for a person."""

from collections.abc import Iterator
from typing import Any

from echowatch.study.plan import FALSE_CALLS, RELIABLE, Answer, Trials


def as_json(answer: Answer) -> dict[str, Any]:
    question = answer.question
    return {
        "subject": answer.subject,
        "baselines": question.options.baselines,
        "readings": question.readings,
        "trials": question.trials,
        "seed": question.seed,
        "noise": answer.noise,
        "methods": [_method_json(answer, trials) for trials in answer.methods],
    }


def _method_json(answer: Answer, trials: Trials) -> dict[str, Any]:
    false_calls, detections = trials.roc()
    found, median, slow = trials.found.tolist(), trials.delay(0.5), trials.delay(RELIABLE)
    return {
        "method": trials.method,
        "threshold": trials.threshold,
        "healthy_readings": trials.healthy_readings,
        "scored_readings": trials.scored_readings,
        "false_alarms": trials.false_alarms,
        "smallest_sigmas": answer.smallest_sigmas(trials),
        "roc_false_calls": false_calls.tolist(),
        "defects": [
            {
                "sigmas": sigmas,
                "amplitude": sigmas * answer.noise,
                "found": found[column],
                "median_delay": median[column],
                "delay_95": slow[column],
                "peak_score": trials.peaks[:, column].tolist(),
                "roc_detection": detections[:, column].tolist(),
            }
            for column, sigmas in enumerate(answer.question.sigmas)
        ],
    }


def summary(answer: Answer) -> Iterator[str]:
    question = answer.question
    yield answer.subject.replace(". ", ".\n")
    yield (
        f"{question.trials:,} trials with {question.options.baselines} baselines."
        f" One sigma of noise is {answer.noise:.3g}."
    )
    for trials in answer.methods:
        yield ""
        yield from _verdict(answer, trials)
        yield from _table(answer, trials)


def _verdict(answer: Answer, trials: Trials) -> Iterator[str]:
    smallest = answer.smallest_sigmas(trials)
    what = f"an echo of {smallest:g} sigma" if smallest else "none of these sizes"
    yield (
        f"{trials.method}: finds {what} within {answer.question.readings:,} readings"
        f" in {RELIABLE:.0%} of trials or more." + ("" if smallest else " Try larger --sigmas.")
    )
    yield (
        f"  At its threshold of {trials.threshold:g}, false alarms: {trials.false_alarms:,} in"
        f" {trials.healthy_readings:,} healthy readings,"
        f" {trials.scored_readings / trials.healthy_readings:.0%} of them scored."
    )


def _table(answer: Answer, trials: Trials) -> Iterator[str]:
    on_the_curve = f"found at {FALSE_CALLS:.0%} false calls"
    yield f"  sigmas  amplitude  found  median delay  95% delay  {on_the_curve}"
    columns = trials.found, trials.delay(0.5), trials.delay(RELIABLE), trials.detection(FALSE_CALLS)
    for sigmas, found, median, slow, detected in zip(answer.question.sigmas, *columns, strict=True):
        yield (
            f"  {sigmas:6g}  {sigmas * answer.noise:9.3g}  {found:5.0%}"
            f"  {median or '-':>12}  {slow or '-':>9}  {detected:23.0%}"
        )
