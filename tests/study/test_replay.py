import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from echowatch.errors import InputError
from echowatch.formats.recording import read_recording, write_recording
from echowatch.monitor import Monitor
from echowatch.simulate.climate import Random
from echowatch.simulate.conditions import LABORATORY
from echowatch.simulate.pipe import Defect
from tests.study.support import record, run, run_json


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    path = tmp_path_factory.mktemp("replay") / "line.npz"
    return record(path, 200, Defect(160, distance_m=5.2, sigmas=20), conditions=LABORATORY)


@pytest.mark.parametrize("method", ["default", "classic", "obs"])
def test_the_json_holds_a_score_for_each_reading_and_one_located_alarm(damaged, method):
    [channel] = run_json("replay", damaged, "--method", method, "--threshold", 60)["channels"]
    assert (channel["channel"], channel["readings"], channel["threshold"]) == ("line", 200, 60)
    peaks = channel["peak_score"]
    assert len(peaks) == 200
    assert peaks[:100] == [None] * 100
    assert sum(peak is not None for peak in peaks) > 85
    [alarm] = channel["alarms"]
    assert alarm["kind"] == "damage"
    assert 160 <= alarm["reading"] <= 163
    assert alarm["onset_reading"] == pytest.approx(160, abs=1)
    assert peaks[alarm["reading"]] > 60
    assert alarm["distance_m"] == pytest.approx(5.2, abs=0.15)
    assert alarm["amplitude"] == pytest.approx(20 * 0.0004, rel=0.2)


def test_the_scores_are_the_monitors_own(damaged):
    recording = read_recording(damaged)
    monitor = Monitor(recording.setup)
    rows = zip(recording.samples, recording.time, recording.temperature_c, strict=True)
    expected = [monitor.feed(*row).peak_score for row in rows]
    assert run_json("replay", damaged)["channels"][0]["peak_score"] == expected


def test_a_bad_reading_keeps_its_number_and_has_no_score(damaged, tmp_path):
    recording = read_recording(damaged)
    samples = recording.samples.copy()
    samples[130, 700] = np.nan
    write_recording(tmp_path / "line.npz", replace(recording, samples=samples))
    [channel] = run_json("replay", tmp_path / "line.npz")["channels"]
    assert channel["peak_score"][130] is None
    assert channel["verdicts"]["not_finite"] == 1
    assert [160 <= alarm["reading"] <= 163 for alarm in channel["alarms"]] == [True]


def test_a_looser_budget_lowers_the_threshold(damaged):
    strict, loose = (
        run_json("replay", damaged, "--false-alarms-per-year", budget)["channels"][0]["threshold"]
        for budget in (0.01, 10)
    )
    assert strict > loose + 3


def test_the_summary_says_what_was_found_and_when_nothing_could_be(damaged):
    assert "ALARM damage at 5." in run("replay", damaged)
    unfinished = run("replay", damaged, "--baselines", 500)
    assert "200 of 500 baselines" in unfinished
    assert "No alarm" not in unfinished


def test_recordings_of_other_channels_are_replayed_apart(damaged, tmp_path):
    sound = record(tmp_path / "sound.npz", 130, seed=1)
    channels = run_json("replay", damaged, sound)["channels"]
    assert {c["channel"]: len(c["alarms"]) for c in channels} == {"line": 1, "sound": 0}
    [only] = run_json("replay", damaged, sound, "--channel", "sound")["channels"]
    assert only == channels[1]


def test_baseline_quality_falls_to_the_noise_as_the_order_rises(tmp_path):
    path = record(tmp_path / "wide.npz", 100, climate=Random(30, 90), conditions=LABORATORY)
    quality = run_json("replay", path, "--baseline-quality")["channels"][0]["baseline_quality"]
    constant, chosen = quality["fits"][0], quality["fits"][quality["chosen_order"]]
    assert 3 <= chosen["order"] <= 12
    assert chosen["residual_deviation"] == pytest.approx(0.0004, rel=0.1)
    assert constant["residual_deviation"] > 5 * chosen["residual_deviation"]
    assert chosen["rejections"] <= 0.05 * quality["cells"] < constant["rejections"]
    assert "<- the classic method's" in run("replay", path, "--baseline-quality")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--channel", "other"], "no channel is named 'other'; there are line"),
        (["--baselines", 3], "baselines must be from"),
        (["--threshold", 0], "threshold must be above 0"),
        (["--report", "no/such/folder/report.html"], "there is no folder"),
        (["--sensor", "site/ring"], "--sensor must be one of those configured"),
    ],
)
def test_a_bad_option_is_named(damaged, arguments, message):
    with pytest.raises(InputError, match=message):
        run("replay", damaged, *arguments)


def test_a_file_cut_short_is_named_on_standard_error_with_no_traceback(damaged, tmp_path):
    (tmp_path / "cut.npz").write_bytes(damaged.read_bytes()[:5000])
    command = [sys.executable, "-m", "echowatch", "replay", tmp_path / "cut.npz", "--json"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert "cut.npz" in result.stderr
    assert "Traceback" not in result.stderr


def test_the_real_pipe_is_quiet_until_it_is_cut_and_then_alarms_at_once(shared_data):
    path = shared_data / "pipe/18kHz-torsional-forward.npz"
    [channel] = run_json("replay", path, "--baselines", 120)["channels"]
    peaks = [peak or 0 for peak in channel["peak_score"]]
    assert max(peaks[207:212]) >= 10 * max(peaks[:207]) > 0
    first = min(alarm["reading"] for alarm in channel["alarms"] if alarm["kind"] == "damage")
    assert 207 <= first <= 211


def test_channels_of_one_name_in_two_folders_are_told_apart(damaged, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("east", "west"):
        (tmp_path / folder).mkdir()
    record(tmp_path / "east/line.npz", 110)
    (tmp_path / "west/line.npz").write_bytes(damaged.read_bytes())
    channels = run_json("replay", "east", "west", "--report", "both.html")["channels"]
    alarms = {channel["channel"]: len(channel["alarms"]) for channel in channels}
    assert alarms == {"east/line": 0, "west/line": 1}


def test_a_vibration_channel_is_not_scored_as_a_guided_wave(damaged, tmp_path):
    (tmp_path / "site.toml").write_text('[sensors."north/beam"]\nkind = "vibration"\n')
    with pytest.raises(InputError, match="line is configured as vibration"):
        run("replay", damaged, "--config", tmp_path / "site.toml")
