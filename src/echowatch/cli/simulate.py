"""The simulator's command."""

import json
import time
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from echowatch.cli.options import Config
from echowatch.errors import InputError

if TYPE_CHECKING:
    from echowatch.acquisition import Acquisition
    from echowatch.settings import Broker
    from echowatch.simulate.scenarios import Scenario

Rounds = Iterable[dict[str, "Acquisition"]]

MOST_RECORDED_BYTES = 2**31

app = typer.Typer()


@app.command()
def simulate(
    scenario: Annotated[str | None, typer.Argument(help="Leave it out to list them.")] = None,
    broker: Annotated[str | None, typer.Option(metavar="URL", help="Publish here.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write a .npz file, or a folder with one per channel.")
    ] = None,
    readings: Annotated[
        int | None, typer.Option(min=1, max=250_000, help="[default: the scenario's]")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    site: Annotated[str, typer.Option(help="The site to publish as.")] = "simulated",
    rate: Annotated[float, typer.Option(min=0.001, help="Readings to publish a second.")] = 50.0,
    settings: Annotated[
        bool, typer.Option("--settings", help="Print the sensors' settings as TOML instead.")
    ] = False,
    config: Config = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the truth as JSON.")] = False,
) -> None:
    """Simulate sensors, and print the ground truth."""
    from echowatch.simulate.scenarios import INTERVAL_S, SCENARIOS, scenario_named
    from echowatch.simulate.simulation import START_TIME

    if scenario is None:
        summaries = {name: each.summary for name, each in SCENARIOS.items()}
        lines = (f"{name:14}{summary}" for name, summary in summaries.items())
        print(json.dumps(summaries) if as_json else "\n".join(lines))
        return
    chosen = scenario_named(scenario)
    if settings:
        print(_settings_toml(chosen, site))
        return
    if broker is None and out is None:
        raise InputError("say where the readings go: --broker URL, or --out FILE")
    count = readings or chosen.readings
    # Published readings end in the past hour, so that none comes from the future.
    start_time = (time.time() // INTERVAL_S - count + 1) * INTERVAL_S if broker else START_TIME
    if out is not None:
        _record(islice(chosen.rounds(seed, start_time), count), count, out)
    if broker is not None:
        import asyncio

        from echowatch.settings import load_settings

        target = load_settings(config, broker=broker).broker
        asyncio.run(_publish(islice(chosen.rounds(seed, start_time), count), target, site, rate))
    _print_truth(chosen, count, as_json)


def _record(rounds: Rounds, count: int, out: Path) -> None:
    import numpy as np

    from echowatch.formats.recording import Recording, write_recording

    first = next(rounds := iter(rounds))
    traces = [trace for acquisition in first.values() for trace in acquisition.traces]
    one_file = out.suffix.lower() == ".npz"
    if one_file and len(traces) > 1:
        raise InputError(f"a recording holds one channel, not {len(traces)}; give --out a folder")
    if count > (most := MOST_RECORDED_BYTES // sum(trace.samples.nbytes for trace in traces)):
        raise InputError(f"--out can hold at most {most} readings of this scenario (2 GiB)")
    every = list(chain([first], rounds))
    for sensor in first:
        series = [acquisitions[sensor] for acquisitions in every]
        times = np.array([acquisition.time for acquisition in series])
        temperatures_c = np.array([acquisition.temperature_c for acquisition in series], float)
        known_c = None if np.isnan(temperatures_c).all() else temperatures_c
        for index, trace in enumerate(series[0].traces):
            folder = out / sensor if len(first) > 1 else out
            path = out if one_file else folder / f"{trace.channel}.npz"
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"cannot make {path.parent}: {error.strerror}") from None
            samples = np.array([acquisition.traces[index].samples for acquisition in series])
            write_recording(path, Recording(trace.channel, samples, trace.setup, times, known_c))


async def _publish(rounds: Rounds, broker: Broker, site: str, rate: float) -> None:
    import asyncio

    import aiomqtt

    from echowatch.transport.connection import client_options
    from echowatch.transport.topics import acquisition_topic
    from echowatch.transport.wire import encode

    try:
        async with aiomqtt.Client(**client_options(broker)) as client:
            for acquisitions in rounds:
                due = time.monotonic() + 1 / rate
                for sensor, acquisition in acquisitions.items():
                    topic = acquisition_topic(site, sensor, "msgpack")
                    await client.publish(topic, encode(acquisition, "msgpack"), qos=1)
                await asyncio.sleep(due - time.monotonic())
    except aiomqtt.MqttError as error:
        raise InputError(f"cannot publish to {broker.address}: {error}") from None


def _print_truth(scenario: Scenario, count: int, as_json: bool) -> None:
    truth = {
        name: [change for change in sensor.truth if change["onset"] < count]
        for name, sensor in scenario.sensors.items()
    }
    if as_json:
        print(json.dumps({"readings": count, "sensors": truth}))
        return
    print(f"Readings per sensor: {count}. The truth:")
    for name, changes in truth.items():
        print(f"  {name}: {'; '.join(map(_described, changes)) or 'healthy'}")


def _described(change: Mapping[str, Any]) -> str:
    rest = [f"{name} {value}" for name, value in change.items() if name not in ("kind", "onset")]
    return ", ".join([f"{change['kind']} from reading {change['onset']}", *rest])


def _settings_toml(scenario: Scenario, site: str) -> str:
    lines = []
    for name, sensor in scenario.sensors.items():
        lines += ["", f"[sensors.{json.dumps(f'{site}/{name}')}]"]
        for key, value in sensor.settings.items():
            parts = (
                {f".{k}": v for k, v in value.items()} if isinstance(value, dict) else {"": value}
            )
            lines += [f"{key}{suffix} = {_toml(part)}" for suffix, part in parts.items()]
    return "\n".join(lines[1:])


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list) and isinstance(value[0], dict):
        return "[\n" + "".join(f"  {_toml(item)},\n" for item in value) + "]"
    return json.dumps(value)
