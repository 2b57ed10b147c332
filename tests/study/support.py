import json

from typer.testing import CliRunner

from echowatch.cli.main import app
from echowatch.formats.recording import Recording, write_recording
from echowatch.simulate.climate import Random
from echowatch.simulate.pipe import Pipe
from echowatch.simulate.simulation import Simulation


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_json(*arguments):
    return json.loads(run(*arguments, "--json"))


def record(path, readings, *defects, climate=None, seed=0, **how):
    """A 12 m pipe, as a recording whose channel is named after the file."""
    pipe = Pipe(defects, welds_m=(3.0, 7.0, 10.5), stray_echoes=30, samples=1500)
    simulation = Simulation(pipe, climate or Random(45, 65), seed=seed, **how)
    block, setup = simulation.record(readings), simulation.setups["forward"]
    samples = block.samples["forward"]
    write_recording(path, Recording(path.stem, samples, setup, block.time, block.temperature_c))
    return path
