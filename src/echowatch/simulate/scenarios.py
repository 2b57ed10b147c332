"""Named scenarios: what each simulated sensor sends, what is true of it, and its settings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from typing import Any

from echowatch.acquisition import Acquisition
from echowatch.errors import InputError
from echowatch.simulate.climate import Climate, Commissioned, Daily, Held, Random
from echowatch.simulate.conditions import HARSH, LABORATORY, PLANT, Conditions, Fault, FaultKind
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.plate import Debond, Plate, Scatterer
from echowatch.simulate.ring import WELDS_M, Ring
from echowatch.simulate.simulation import Simulation

INTERVAL_S = 3600.0


@dataclass(frozen=True)
class Sensor:
    """`settings` is what belongs under this sensor in the daemon's configuration."""

    stream: Callable[[int, float], Iterator[Acquisition]]  # From a seed and a start time.
    truth: Sequence[Mapping[str, Any]] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Scenario:
    summary: str
    readings: int
    sensors: Mapping[str, Sensor]

    def rounds(self, seed: int, start_time: float) -> Iterator[dict[str, Acquisition]]:
        """An acquisition from each sensor, hour after hour."""
        streams = [
            sensor.stream(seed * len(self.sensors) + index, start_time)
            for index, sensor in enumerate(self.sensors.values())
        ]
        for acquisitions in zip(*streams, strict=False):
            yield dict(zip(self.sensors, acquisitions, strict=True))


def scenario_named(name: str) -> Scenario:
    if name.lower() not in SCENARIOS:
        raise InputError(f"there is no scenario {name!r}; choose from {', '.join(SCENARIOS)}")
    return SCENARIOS[name.lower()]


def _sensor(
    structure: Pipe | Ring | Plate,
    climate: Climate = Held(),  # noqa: B008
    conditions: Conditions = PLANT,
    faults: Sequence[Fault] = (),
) -> Sensor:
    def stream(seed: int, start_time: float) -> Iterator[Acquisition]:
        simulation = Simulation(
            structure, climate, conditions, faults, seed, start_time, INTERVAL_S
        )
        return simulation.acquisitions()

    body = structure.pipe if isinstance(structure, Ring) else structure
    truth = [_truth(change) for change in (*body.defects, *faults)]
    return Sensor(stream, truth, {"layout": _layout(body)})


def _truth(change: Defect | Scatterer | Debond | Fault) -> dict[str, Any]:
    """The kind, the onset and whatever else differs from the default."""
    stated = {
        name: value
        for name, value in asdict(change).items()
        if name == "onset" or value != getattr(type(change), name, None)
    }
    return {"kind": "debond" if isinstance(change, Debond) else "damage", **stated}


def _layout(body: Pipe | Plate) -> dict[str, Any]:
    if isinstance(body, Plate):
        discs = [list(disc) for disc in body.discs]
        return {"discs": discs, "group_speed_m_s": round(body.group_speed_m_s)}
    welds = enumerate(body.welds_m, 1)
    return {"landmarks": [{"name": f"weld W{n}", "distance_m": at_m} for n, at_m in welds]}


def _beam(damage_from: int | None) -> Sensor:
    def stream(seed: int, start_time: float) -> Iterator[Acquisition]:
        from echowatch.simulate.beam_records import beam_acquisitions  # It loads numba.

        return beam_acquisitions(count(start_time, INTERVAL_S), damage_from, 0.03, seed=seed)

    truth = [{"kind": "damage", "onset": damage_from, "stiffness_loss": 0.03}]
    return Sensor(stream, truth if damage_from else (), {"kind": "vibration"})


def _heated_beam(seed: int, start_time: float) -> Iterator[Acquisition]:
    from echowatch.simulate.beam_records import heated_beam

    for reading, time in enumerate(count(start_time, INTERVAL_S)):
        yield replace(heated_beam(seed=seed + 1000 * reading), time=time, sequence=reading)


def _pipe(summary: str, readings: int, *defects: Defect, **how: Any) -> Scenario:
    return Scenario(summary, readings, {"pipe": _sensor(Pipe(defects), **how)})


def _faulty(summary: str, kind: FaultKind, growth_readings: int = 1) -> Scenario:
    return _pipe(summary, 400, faults=[Fault(250, growth_readings, kind=kind)])


# A tenth of the instrument's rate holds the same band in a tenth of the space.
_PLATE = Plate(samples=800, sample_rate_hz=2.4e6)
_SIX_DISCS = ((0.1, 0.1), (0.3, 0.07), (0.5, 0.12), (0.5, 0.4), (0.3, 0.43), (0.1, 0.38))
_BOTH_WAYS = Ring(Pipe(welds_m=WELDS_M), frequencies_hz=[24_000.0], modes=["torsional"])


def _plate(summary: str, defect: Scatterer | Debond) -> Scenario:
    plate = replace(_PLATE, defects=[defect])
    return Scenario(summary, 250, {"plate": _sensor(plate, Daily(10, 50))})


def _ring(onset: int, frequencies_hz: Sequence[float], climate: Climate) -> Sensor:
    defect = Defect(onset, distance_m=-8.6, percent=0.5, clock_hour=4)
    return _sensor(Ring(Pipe([defect], WELDS_M), frequencies_hz), climate)


_DEMO_SENSORS = {
    "crude-line": _ring(160, [24_000.0], Daily(45, 65)),
    "steam-line": _sensor(_BOTH_WAYS, Held(50, 80)),
    "road-crossing": _sensor(
        replace(_BOTH_WAYS, pipe=Pipe(welds_m=WELDS_M, reference_c=20)), Daily()
    ),
    "tank-panel": _sensor(
        replace(_PLATE, discs=_SIX_DISCS, defects=[Scatterer(400, x_m=0.36, y_m=0.2, percent=2)]),
        Daily(),
    ),
}

SCENARIOS = {
    "plant": Scenario("the demo: three rings and a plate", 500, _DEMO_SENSORS),
    "healthy": _pipe("a pipe with drift, jitter and interference, and no damage", 2000),
    "sudden": _pipe("a 1% echo appears", 300, Defect(200, distance_m=8.6, percent=1)),
    "faint": _pipe("an echo as small as the noise", 1000, Defect(800, distance_m=14, sigmas=1)),
    "growing": _pipe("slow corrosion", 2500, Defect(500, 1500, distance_m=14, sigmas=3)),
    "two-defects": _pipe(
        "one on a weld, then one on plain pipe",
        600,
        Defect(200, distance_m=11, percent=2, shadows=True),
        Defect(400, distance_m=19.5, percent=0.5),
    ),
    "seasons": _pipe("commissioned over 9 C, then a healthy year", 8766, climate=Commissioned()),
    "harsh": _pipe(
        "no thermometer, repeats, correlated noise and wander",
        600,
        Defect(400, distance_m=8.6, percent=1),
        conditions=HARSH,
    ),
    "laboratory": _pipe(
        "random temperatures and no drift, as published",
        200,
        Defect(100, distance_m=2.5, sigmas=1.5),
        climate=Random(),
        conditions=LABORATORY,
    ),
    "dead": _faulty("the sensor sends zeros", FaultKind.DEAD),
    "frozen": _faulty("the instrument repeats one trace", FaultKind.FROZEN),
    "clipped": _faulty("the amplifier saturates", FaultKind.CLIPPED),
    "coupling": _faulty("the ring works loose", FaultKind.COUPLING, growth_readings=50),
    "thermometer": _faulty("the thermometer reads 8 C high", FaultKind.THERMOMETER_OFFSET),
    "ring": Scenario(
        "twelve channels of one ring, and a defect behind it",
        250,
        {"ring": _ring(200, [18_000.0, 24_000.0], Held(35, 75))},
    ),
    "plate": _plate("twelve discs and a pit", Scatterer(200, x_m=0.36, y_m=0.2, percent=2)),
    "debond": _plate("one of twelve discs comes loose", Debond(200, disc=3)),
    "beam": Scenario("30 s of a beam as it is heated", 1, {"beam": Sensor(_heated_beam)}),
    "beam-healthy": Scenario("a vibrating beam, hour by hour", 300, {"beam": _beam(None)}),
    "beam-damage": Scenario("the same, losing 3% of its stiffness", 300, {"beam": _beam(200)}),
}
