"""Compile or load every kernel before the first reading needs it."""

import numpy as np

from echowatch.acquisition import Setup
from echowatch.monitor.channel import Monitor
from echowatch.monitor.options import FEWEST_BASELINES, Options


def warm_up() -> None:
    """Run a small made-up channel through learning, clipping and an alarm."""
    times = np.arange(600.0)

    def echo(at: float) -> np.typing.NDArray[np.float64]:
        return np.exp(-(((times - at) / 15) ** 2)) * np.sin(0.75 * (times - at))

    monitor = Monitor(Setup(8.0, 1.0, 8.0), Options(baselines=FEWEST_BASELINES))
    for number in range(2 * FEWEST_BASELINES):
        trace = echo(150) + echo(450) + 1e-3 * np.sin((times + 600 * number) ** 2)
        trace += 0.2 * echo(300) * (number > FEWEST_BASELINES + 1)
        monitor.feed(np.clip(trace, -0.5, 0.5) if number == FEWEST_BASELINES else trace)
