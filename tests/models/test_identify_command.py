import json

import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.models_plate import PATH, plate_readings
from benchmarks.models_unseen import resonator
from echowatch.cli.main import app
from echowatch.errors import InputError
from echowatch.formats.recording import Recording, write_recording
from echowatch.study.identify import Choices, identify


def run(*arguments):
    return (
        CliRunner().invoke(app, ["identify", *map(str, arguments)], catch_exceptions=False).stdout
    )


@pytest.fixture
def vibration(tmp_path):
    rng = np.random.default_rng(0)
    rows = [resonator(np.full(4000, hz / 500), 0.01, rng) for hz in (40, 60)]
    np.savez(
        tmp_path / "deck.npz", samples=rows, sample_rate_hz=500, channel="Deck $1_$", start_s=2
    )
    return tmp_path / "deck.npz"


@pytest.mark.parametrize("model", ["tar", "tvar"])
def test_json_has_a_value_for_each_time(vibration, model):
    found = json.loads(run(vibration, "--model", model, "--json", "--reading", 1))
    (mode,) = found["modes"]
    assert found["order"] >= 2
    assert len(found["time_s"]) == len(mode["frequency_hz"]) == len(mode["damping"])
    assert (found["time_s"][0], found["time_s"][-1]) == pytest.approx((2, 10), abs=0.1)
    assert np.median(mode["frequency_hz"]) == pytest.approx(60, rel=0.01)


def test_the_summary_and_plot_name_the_channel(vibration, tmp_path):
    text = run(vibration, "--model", "tvar", "--channel", "deck $1_$", "--plot", tmp_path / "a.PNG")
    assert text.startswith("Deck $1_$, reading 0")
    assert "random decrement" in text
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")


def test_an_ensemble_is_summarised_and_drawn(tmp_path):
    rows, setup, temperatures_c = plate_readings(4)
    write_recording(tmp_path / "p.npz", Recording(PATH, rows, setup, None, temperatures_c))
    options = "--model", "tar", "--ensemble", "--arrival-s", 29e-6
    assert "Envelope peak at 29.0 us" in run(
        tmp_path / "p.npz", *options, "--plot", tmp_path / "p.svg"
    )
    assert "Envelope peaks" in (tmp_path / "p.svg").read_text()
    assert len(json.loads(run(tmp_path / "p.npz", *options, "--json"))["ensemble"]["arrivals"]) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--channel", "hull"], "there are: Deck"),
        (["--reading", 2], "the last is 1"),
        (["--order", 1], "order must be from 2"),
        (["--forgetting", "nan"], "forgetting must be from"),
        (["--dimension", 2], "belongs to the tvar model"),
        (["--gate-s", 100], "there are 0"),
        (["--decimate", 1000], "there are 4"),
        (["--ensemble"], "at least 3 readings"),
        (["--plot", "figure.doc"], "must end in"),
    ],
)
def test_bad_options_name_their_cause(vibration, options, message):
    with pytest.raises(InputError, match=message):
        run(vibration, "--model", "tar", *options)


def test_a_gap_in_the_record_is_refused():
    with pytest.raises(InputError, match="sample 70 is not"):
        identify(np.where(np.arange(100) == 70, np.nan, 1), 1.0)


@pytest.mark.parametrize("model", ["tar", "tvar"])
@pytest.mark.parametrize("choices", [Choices(), Choices(paper=True)])
@pytest.mark.parametrize(
    "samples",
    [np.zeros(48), np.full(500, 3.3), np.eye(500)[200], np.arange(500)],
    ids=["zeros", "constant", "impulse", "ramp"],
)
def test_degenerate_records_give_finite_json_and_no_modes(samples, choices, model):
    found = identify(samples, 1.0, model, choices).as_json()
    assert json.loads(json.dumps(found, allow_nan=False))["modes"] == []
