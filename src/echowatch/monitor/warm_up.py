"""Compile or load the kernels of a channel with firm echoes, before a reading needs them."""

import numpy as np

from echowatch.acquisition import Setup
from echowatch.dsp.arrays import Doubles
from echowatch.monitor.channel import Monitor
from echowatch.monitor.options import FEWEST_BASELINES, Options

_WARMING, _DAMAGE = FEWEST_BASELINES + 30, FEWEST_BASELINES + 70


def warm_up() -> None:
    """Run a small made-up channel through learning, clipping, a second look and an alarm."""
    times = np.arange(900.0)

    def echo(at: float, number: int) -> Doubles:
        lag = times - at * (1 + 8e-4 * (number > _WARMING))
        return np.asarray(np.exp(-((lag / 15) ** 2)) * np.sin(0.75 * lag))

    monitor = Monitor(Setup(8.0, 1.0, 8.0), Options(baselines=FEWEST_BASELINES))
    for number in range(_DAMAGE + 10):
        size = 0.2 if number > _DAMAGE else 5e-4 * (number > FEWEST_BASELINES + 10)
        trace = echo(150, number) + echo(750, number) + size * echo(450, number)
        trace += 1e-3 * np.sin((times + times.size * number) ** 2)
        monitor.feed(np.clip(trace, -0.5, 0.5) if number == FEWEST_BASELINES else trace)
    monitor.portrait()
