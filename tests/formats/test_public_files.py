"""Real instruments' files, against values taken from them by other means."""

import json

import numpy as np
import pytest
from scipy.io import loadmat
from typer.testing import CliRunner

from echowatch.cli.files import app
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.formats.recording import read_recording
from echowatch.formats.series import Series

# file: rate, lines above the numbers, separator, column of each channel
TABLES = {
    "formats/scope/DS1054Z-A.csv": (2e9, 2, ",", {"CH1": 1, "CH2": 2, "CH3": 3, "CH4": 4}),
    "formats/scope/DS1102E-B.csv": (5e7, 2, ",", {"CH1": 1}),
    "formats/scope/keysight.csv": (2e6, 2, ",", {"1": 1, "D0-D7": 2}),
    "formats/scope/tektronix-tds.csv": (25e3, 0, ",", {"CH1": 4}),
    "formats/scope/picoscope.txt": (5e6, 3, "\t", {"Channel A": 1, "Channel B": 2, "Channel C": 3}),
    "formats/labview/data_set_1_downsampled_by_64.lvm": (
        800,
        23,
        "\t",
        {"Voltage": 1, "Force": 2, "Acceleratio": 3},
    ),
    "beam/dropbear-10steps.txt": (5000, 9, "\t", {"Low G Accel": 0, "Accel": 1, "PinLoc": 2}),
}
BINARY = [
    "formats/acellent/test1.mat",
    "formats/tdms/raw1.tdms",
    "formats/tdms/big_endian.tdms",
    "formats/wavemaker/Window-1.G4-288-1622-V-0-waveform.xls",
    "pipe/24kHz-torsional-forward.npz",
]


@pytest.mark.parametrize("name", TABLES)
def test_text(shared_data, name):
    rate_hz, above, separator, columns = TABLES[name]
    rows = [line.split(separator) for line in (shared_data / name).read_text().splitlines()[above:]]
    (acquisition,) = Series([shared_data / name])
    assert [trace.channel for trace in acquisition.traces] == list(columns)
    for trace, column in zip(acquisition.traces, columns.values(), strict=True):
        assert trace.setup.sample_rate_hz == rate_hz
        expected = np.float32([float(row[column]) for row in rows if row[column]])
        np.testing.assert_array_equal(trace.samples, expected)


def test_wavemaker_shots_equal_their_readings_in_the_pipe_recordings(shared_data):
    labels = np.loadtxt(shared_data / "pipe/labels.txt", dtype=int)
    readings = [labels[labels[:, 1] == shot, 0].item() for shot in (1622, 1623, 1626)]
    shots = [{t.channel: t for t in a.traces} for a in Series([shared_data / "formats/wavemaker"])]
    recordings = [read_recording(path) for path in (shared_data / "pipe").glob("*.npz")]
    assert len(recordings) == 9 and [len(shot) for shot in shots] == [20] * 3
    for recording in recordings:
        for shot, reading in zip(shots, readings, strict=True):
            assert shot[recording.channel].setup == recording.setup
            np.testing.assert_array_equal(
                shot[recording.channel].samples, recording.samples[reading]
            )


def test_another_rate_leaves_wavemaker_distances_as_they_are(shared_data):
    (shot,) = Series([shared_data / BINARY[3]], ReadOptions(sample_rate_hz=2e5))
    assert shot.traces[0].setup.wave_speed_m_s / 2e5 / 2 == pytest.approx(0.0079782, rel=2e-5)


@pytest.mark.parametrize("name", ["test1.mat", "test6.mat"])
def test_acellent_time_zero_is_the_centre_of_the_drive(shared_data, name):
    raw = loadmat(path := shared_data / "formats/acellent" / name, squeeze_me=True)
    ((trace,),) = (acquisition.traces for acquisition in Series([path]))
    np.testing.assert_array_equal(trace.samples, raw["s0"])
    assert (trace.channel, trace.setup.sample_rate_hz, trace.setup.cycles) == (
        "300kHz-1-2",
        48e6,
        5,
    )
    energy = (raw["a0"] - np.median(raw["a0"])) ** 2
    centre = np.average(np.arange(4000), weights=np.where(energy > energy.max() / 100, energy, 0))
    assert -trace.setup.start_s * 48e6 == pytest.approx(centre, abs=5)


@pytest.mark.parametrize(
    ("name", "channels", "samples", "rate_hz", "first_max"),
    [("raw1.tdms", 7, 2000, 50_000, 0.41475), ("big_endian.tdms", 2, 3500, 1000, 6)],
)
def test_inspect_tdms(shared_data, name, channels, samples, rate_hz, first_max):
    result = CliRunner().invoke(app, ["inspect", f"{shared_data}/formats/tdms/{name}", "--json"])
    found = json.loads(result.stdout)["channels"]
    assert [(c["readings"], c["samples"], c["sample_rate_hz"]) for c in found] == [
        (1, samples, rate_hz)
    ] * channels
    assert found[0]["max"] == pytest.approx(first_max, rel=1e-4)


def test_inspect_says_what_it_left_out(shared_data):
    output = CliRunner().invoke(app, ["inspect", str(shared_data / "pipe")]).stdout
    assert output.count(" 236 ") == 9 and "left out: labels.txt" in output


@pytest.mark.parametrize("name", [*BINARY, "formats/scope/tektronix-tds.csv"])
def test_a_file_cut_short_is_an_error(shared_data, tmp_path, name, capsys):
    whole, path = (shared_data / name).read_bytes(), tmp_path / name.rpartition("/")[2]
    size = len(whole)
    for kept in (1, 100, 128, 1024, size // 3, size // 1024 * 512, size - 512, size - 29, size - 4):
        path.write_bytes(whole[:kept])
        with pytest.raises(InputError, match=path.name):
            list(Series([path]))
    assert not capsys.readouterr().out
