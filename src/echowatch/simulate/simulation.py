"""A structure, a climate and an instrument together: a seeded stream of acquisitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count as count_from
from typing import Protocol

import numpy as np
from numpy.random import Generator

from echowatch.acquisition import Acquisition, Samples, Setup, Trace
from echowatch.simulate.climate import Climate, Held
from echowatch.simulate.conditions import PLANT, Conditions, Fault, FaultKind
from echowatch.simulate.instrument import Flags, Instrument, Readings
from echowatch.simulate.spectra import Channel, Floats

BLOCK_READINGS = 32
START_TIME = 1_767_225_600.0  # 2026-01-01T00:00:00Z


class Structure(Protocol):
    def channels(self, rng: Generator) -> list[Channel]: ...


@dataclass(frozen=True)
class Block:
    """Consecutive readings, a row each. The last three fields are ground truth."""

    readings: Readings
    time: Floats
    temperature_c: Floats | None
    samples: dict[str, Samples]
    true_temperature_c: Floats
    interfered: Flags
    repeated: Flags


@dataclass(frozen=True)
class Simulation:
    """One sensor's life. A longer run of the same simulation begins with the same readings."""

    structure: Structure
    climate: Climate = Held()  # noqa: RUF009 (frozen)
    conditions: Conditions = PLANT
    faults: Sequence[Fault] = ()
    seed: int = 0
    start_time: float = START_TIME
    interval_s: float = 3600.0

    @property
    def setups(self) -> dict[str, Setup]:
        channels = self.structure.channels(np.random.default_rng(self.seed))
        return {channel.name: channel.band.setup for channel in channels}

    def acquisitions(self, count: int | None = None) -> Iterator[Acquisition]:
        """The first `count` acquisitions, or all for ever."""
        setups = self.setups
        for block in self.blocks(count):
            for row, reading in enumerate(block.readings.tolist()):
                yield Acquisition(
                    tuple(Trace(name, block.samples[name][row], setups[name]) for name in setups),
                    float(block.time[row]),
                    None if block.temperature_c is None else float(block.temperature_c[row]),
                    reading,
                )

    def record(self, count: int) -> Block:
        """The first `count` readings in one block."""
        blocks = list(self.blocks(count))

        def joined(field: str) -> np.ndarray:
            return np.concatenate([getattr(block, field) for block in blocks])

        return Block(
            joined("readings"),
            joined("time"),
            joined("temperature_c") if self.conditions.thermometer else None,
            {n: np.concatenate([block.samples[n] for block in blocks]) for n in blocks[0].samples},
            joined("true_temperature_c"),
            joined("interfered"),
            joined("repeated"),
        )

    def blocks(self, count: int | None = None) -> Iterator[Block]:
        structure_rng, climate_rng, thermometer_rng, rng = np.random.default_rng(self.seed).spawn(4)
        instruments = {
            channel.name: Instrument(channel, self.conditions, self.faults, rng.spawn(1)[0])
            for channel in self.structure.channels(structure_rng)
        }
        history = self.climate.history(climate_rng)
        thermometer = _Thermometer(self.conditions, self.faults, thermometer_rng)
        starts = count_from(0, BLOCK_READINGS) if count is None else range(0, count, BLOCK_READINGS)
        for first in starts:
            readings = np.arange(first, first + BLOCK_READINGS, dtype=np.int64)
            true_c = np.fromiter(history, np.float64, BLOCK_READINGS)
            interfered = rng.random(BLOCK_READINGS) < self.conditions.interference_rate
            repeated = (rng.random(BLOCK_READINGS) < self.conditions.repeat_rate) & (readings > 0)
            rows = slice(None if count is None else count - first)
            yield Block(
                readings[rows],
                self.start_time + self.interval_s * readings[rows],
                thermometer.read(readings, true_c)[rows] if self.conditions.thermometer else None,
                {
                    name: instrument.record(readings, true_c, interfered, repeated)[rows]
                    for name, instrument in instruments.items()
                },
                true_c[rows],
                interfered[rows],
                repeated[rows],
            )


class _Thermometer:
    def __init__(self, conditions: Conditions, faults: Sequence[Fault], rng: Generator) -> None:
        self._error_c, self._faults, self._rng = conditions.thermometer_error_c, faults, rng
        self._stuck_c: dict[Fault, float] = {}

    def read(self, readings: Readings, true_c: Floats) -> Floats:
        shown_c = self._rng.normal(true_c, self._error_c)
        for fault in self._faults:
            progress = fault.progress(readings)
            if fault.kind is FaultKind.THERMOMETER_OFFSET:
                shown_c += fault.offset_c * progress
            elif fault.kind is FaultKind.THERMOMETER_STUCK and progress.any():
                shown_c[progress > 0] = self._stuck_c.setdefault(fault, shown_c[progress > 0][0])
        return shown_c
