"""One figure with a row for each method: scores by defect size, ROC curves and delays."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from echowatch.errors import InputError
from echowatch.study.plan import Answer, Floats, Trials

_LOWEST_SCORE = 0.5  # A run with nothing scored has 0, which a logarithmic axis cannot show.


def write_plot(answer: Answer, path: Path) -> None:
    try:
        draw(answer).savefig(path, dpi=110)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def draw(answer: Answer) -> Figure:
    rows, sigmas = len(answer.methods), answer.question.sigmas
    figure = Figure(figsize=(14, 0.4 + 3.8 * rows), layout="constrained")
    figure.suptitle(answer.subject, parse_math=False, wrap=True)
    colours = colormaps["viridis"](np.linspace(0.85, 0, len(sigmas)))
    grid = figure.subplots(rows, 3, squeeze=False)
    for (scores, roc, delays), trials in zip(grid, answer.methods, strict=True):
        _scores(scores, trials, sigmas, colours)
        _roc(roc, trials, colours)
        _delays(delays, trials, answer, colours)
        for axes in (roc, delays):
            axes.set_ylim(-0.02, 1.02)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.grid(alpha=0.3)
    labels = [f"{size:g} sigma" for size in sigmas]
    figure.legend(grid[0, 2].lines, labels, loc="outside lower center", ncols=len(sigmas))
    return figure


def _scores(axes: Axes, trials: Trials, sigmas: tuple[float, ...], colours: Floats) -> None:
    groups = [peaks.clip(min=_LOWEST_SCORE) for peaks in (trials.healthy_peaks, *trials.peaks.T)]
    drawn = axes.boxplot(groups, whis=(0, 100), patch_artist=True, medianprops={"color": "C1"})
    for box, colour in zip(drawn["boxes"], ["0.8", *colours], strict=True):
        box.set_facecolor(colour)
    axes.set_xticks(range(1, len(groups) + 1), ["healthy", *(f"{size:g}" for size in sigmas)])
    axes.axhline(trials.threshold, color="C3", ls="--", label=f"threshold {trials.threshold:g}")
    axes.legend()
    axes.set(title=f"{trials.method}: scores", yscale="log", xlabel="echo, in noise sigmas")
    axes.set_ylabel("highest score in a section")


def _roc(axes: Axes, trials: Trials, colours: Floats) -> None:
    false_calls, detections = trials.roc()
    for detection, colour in zip(detections.T, colours, strict=True):
        axes.plot(false_calls, detection, color=colour)
    axes.plot(false_calls, false_calls, color="0.6", ls=":", label="guessing")
    axes.legend(loc="lower right")
    axes.set(title=f"{trials.method}: ROC curves", xscale="log", ylabel="defects called")
    axes.set_xlabel("healthy sections called")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))


def _delays(axes: Axes, trials: Trials, answer: Answer, colours: Floats) -> None:
    readings = np.arange(answer.question.readings + 1)
    for delays, colour in zip(trials.delays.T, colours, strict=True):
        found = np.searchsorted(np.sort(delays), readings, side="right") / delays.size
        axes.step(readings, found, where="post", color=colour)
    axes.set(title=f"{trials.method}: alarms at its threshold", ylabel="defects found")
    axes.set_xlabel("readings since the defect appeared")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
