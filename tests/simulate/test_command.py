import json
import queue
import time

import numpy as np
import paho.mqtt.client as mqtt
import pytest
from typer.testing import CliRunner

from echowatch.cli.main import app
from echowatch.errors import InputError
from echowatch.settings import load_settings
from echowatch.simulate.scenarios import SCENARIOS
from echowatch.transport.wire import decode


def simulate(*arguments):
    result = CliRunner().invoke(app, ["simulate", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_recording_comes_with_its_truth(tmp_path):
    told = json.loads(simulate("sudden", "--out", tmp_path / "pipe.npz", "--json"))
    truth = {"kind": "damage", "onset": 200, "distance_m": 8.6, "percent": 1}
    assert told == {"readings": 300, "sensors": {"pipe": [truth]}}
    with np.load(tmp_path / "pipe.npz") as recording:
        assert recording["samples"].shape == (300, 3000)
        assert recording["wave_speed_m_s"] == 3240
        assert set(np.diff(recording["time"])) == {3600}
        assert recording["temperature_c"].shape == (300,)


def test_a_run_that_ends_before_the_damage_is_healthy(tmp_path):
    assert "pipe: healthy" in simulate("sudden", "--out", tmp_path / "a.npz", "--readings", 200)


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_scenario_is_listed_runs_and_has_valid_settings(name, tmp_path):
    assert name in json.loads(simulate("--json"))
    simulate(name, "--out", tmp_path, "--readings", 1)
    first = next(SCENARIOS[name].rounds(0, 0))
    assert len(list(tmp_path.rglob("*.npz"))) == sum(len(one.traces) for one in first.values())
    (tmp_path / "settings.toml").write_text(simulate(name, "--settings"))
    settings = load_settings(tmp_path / "settings.toml")
    for sensor, simulated in SCENARIOS[name].sensors.items():
        discs = simulated.settings.get("layout", {}).get("discs", [])
        assert list(map(list, settings.sensor("simulated", sensor).layout.discs)) == discs


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rust", "--out", "x.npz"], "choose from plant, healthy"),
        (["sudden"], "--broker URL, or --out"),
        (["ring", "--out", "x.npz"], "one channel, not 12"),
        (["plate", "--out", "x", "--readings", 50_000], "at most 10168 readings"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause):
        simulate(*arguments)
    assert not list(tmp_path.iterdir())


def test_a_stopped_broker_is_named(mosquitto):
    mosquitto.stop()
    with pytest.raises(InputError, match=f"cannot publish to .*{mosquitto.port}"):
        simulate("sudden", "--broker", mosquitto.url)


def test_published_readings_equal_the_recorded_ones_and_end_now(mosquitto, tmp_path):
    heard = queue.Queue()
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_subscribe = lambda *_: heard.put("subscribed")
    client.on_message = lambda _client, _data, message: heard.put(message)
    client.connect("127.0.0.1", mosquitto.port)
    client.subscribe("echowatch/v1/in/#", qos=1)
    client.loop_start()
    try:
        assert heard.get(timeout=20) == "subscribed"
        simulate("sudden", "--broker", mosquitto.url, "--out", tmp_path / "a.npz", "--readings", 5)
        messages = [heard.get(timeout=20) for _ in range(5)]
    finally:
        client.disconnect()
        client.loop_stop()
    assert {message.topic for message in messages} == {"echowatch/v1/in/simulated/pipe/msgpack"}
    sent = [decode(message.payload, "msgpack") for message in messages]
    assert 0 <= time.time() - sent[-1].time < 3700
    with np.load(tmp_path / "a.npz") as recording:
        assert np.array_equal([one.traces[0].samples for one in sent], recording["samples"])
