"""Layouts that no public sample covers, written here with each format's own library."""

from datetime import UTC, datetime

import h5py
import numpy as np
import pytest
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from echowatch.acquisition import Setup
from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.formats.series import Series

RESPONSES = np.random.default_rng(0).integers(-200, 200, (3, 50)).astype(np.float64)
PATHS = [
    {"actuator": a, "sensor": s, "frequency1": f, "signal_type": "BURST5", "frequency2": []}
    for a, s, f in [(1, 2, 250e3), (1, 12, 250e3), (1, 2, 312.5e3)]
]


def struct_array(records):
    rows = [tuple(record.values()) for record in records]
    return np.array(rows, dtype=[(name, object) for name in records[0]])


def scan(definitions, responses=RESPONSES, **setup):
    setup = {"sampling_rate": 24e6, "signal_definition": definitions, **setup}
    return {"setup": setup, **{f"s{i}": samples for i, samples in enumerate(responses)}}


def save_mat_73(path, variables):
    """MATLAB's own HDF5 layout, where a struct array is a group of reference arrays."""

    def store(group, name, value):
        if isinstance(value, dict):
            node, kind = group.create_group(name), "struct"
            for key, item in value.items():
                store(node, key, item)
        elif getattr(value, "dtype", np.dtype(float)).names:
            node, kind, pool = (
                group.create_group(name),
                "struct",
                group.file.require_group("#refs#"),
            )
            for key in value.dtype.names:
                cells = [[store(pool, str(len(pool)), item).ref] for item in value[key]]
                node.create_dataset(key, data=cells, dtype=h5py.ref_dtype)
        elif isinstance(value, str):
            codes = np.uint16([[ord(letter)] for letter in value])
            node, kind = group.create_dataset(name, data=codes), "char"
        elif np.size(value) == 0:
            node, kind = group.create_dataset(name, data=np.uint64([0, 0])), "double"
            node.attrs["MATLAB_empty"] = np.uint8(1)
        else:
            node, kind = group.create_dataset(name, data=np.float64(np.atleast_2d(value))), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            store(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize(
    ("save", "definitions"),
    [(savemat, struct_array(PATHS)), (savemat, PATHS), (save_mat_73, struct_array(PATHS))],
)
@pytest.mark.parametrize(("stored_c", "expected_c"), [(21.5, 21.5), (-1000, None), (0, 0)])
def test_acellent_paths(tmp_path, save, definitions, stored_c, expected_c):
    save(path := tmp_path / "scan.mat", scan(definitions, temperature=stored_c))
    (acquisition,) = Series([path])
    assert [t.channel for t in acquisition.traces] == ["250kHz-1-2", "250kHz-1-12", "312.5kHz-1-2"]
    assert acquisition.traces[1].setup == Setup(24e6, 250e3, 5, None, -1e-5)
    assert acquisition.temperature_c == expected_c
    np.testing.assert_array_equal([trace.samples for trace in acquisition.traces], RESPONSES)


def test_acellent_small_integers_do_not_overflow(tmp_path):
    definition = PATHS[0] | {"sensor": np.uint8(255), "frequency1": np.uint16(50_000)}
    setup = {"number_pretrigger": np.uint8(240), "temperature": np.uint8([200, 100])}
    savemat(path := tmp_path / "a.mat", scan(definition, np.uint8([[250, 3]]), **setup))
    (acquisition,) = Series([path])
    (trace,) = acquisition.traces
    assert (trace.channel, acquisition.temperature_c) == ("50kHz-1-255", 150)
    assert trace.setup.start_s == pytest.approx(-6e-5)
    assert trace.samples.tolist() == [250, 3]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [(scan(PATHS, RESPONSES[:2]), "s2, is missing"), ({"data": RESPONSES}, r"\['data'\]")],
)
def test_acellent_refusals(tmp_path, variables, cause):
    savemat(path := tmp_path / "a.mat", variables)
    with pytest.raises(InputError, match=cause):
        list(Series([path]))


def save_plate(path, datenum):
    with h5py.File(path, "w") as file:
        file["pitchcatch/catch"] = RESPONSES
        file["command/pitchcatch/channels"] = np.uint8([[0, 1], [0, 2], [10, 11]])
        for name, value in {"sampling_frequency": 1e7, "signal_frequency": 4e4}.items():
            file[f"command/pitchcatch/{name}"] = [value]
        file["command/pitchcatch/signal_cycles"] = np.uint8([5])
        file["Temperature/values"] = [20.0, 21.0]
        file["timestamp"] = [datenum]


def test_open_guided_waves_in_time_order(tmp_path):
    save_plate(tmp_path / "a.h5", 737_426.75)
    save_plate(tmp_path / "b.h5", 737_426.5)
    first, second = Series([tmp_path], ReadOptions(timezone="Europe/Berlin"))
    assert first.time == datetime(2019, 1, 1, 11, tzinfo=UTC).timestamp() == second.time - 6 * 3600
    assert first.temperature_c == 20.5
    assert [trace.channel for trace in first.traces] == ["40kHz-1-2", "40kHz-1-3", "40kHz-11-12"]
    assert first.traces[0].setup == Setup(1e7, 4e4, 5, None, -6.25e-5)
    np.testing.assert_array_equal([trace.samples for trace in first.traces], RESPONSES)


def test_open_guided_waves_cut_short(tmp_path):
    save_plate(path := tmp_path / "a.h5", 737_426)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        list(Series([path]))


def read_tdms(tmp_path, *channels):
    with TdmsWriter(path := tmp_path / "a.tdms") as writer:
        writer.write_segment([ChannelObject(*channel) for channel in channels])
    return list(Series([path]))


def test_tdms_groups_at_different_times_are_readings(tmp_path):
    def shot(year):
        return {"wf_increment": 1e-6, "wf_start_time": np.datetime64(f"{year}-01-01", "us")}

    shots = ("late", "a", RESPONSES[1], shot(2021)), ("early", "a", RESPONSES[0], shot(2020))
    acquisitions = read_tdms(tmp_path, *shots)
    np.testing.assert_array_equal([a.traces[0].samples for a in acquisitions], RESPONSES[:2])
    assert [a.traces[0].channel for a in acquisitions] == ["a", "a"]


def test_tdms_groups_at_one_time_are_channels(tmp_path):
    timing = {"wf_increment": 2.0, "wf_xunit_string": "us"}
    channels = [(group, "a", RESPONSES[0], timing) for group in ("x", "y")]
    (acquisition,) = read_tdms(tmp_path, *channels, ("x", "notes", ["one", "two"]))
    assert [(t.channel, t.setup.sample_rate_hz) for t in acquisition.traces] == [
        ("x.a", 5e5),
        ("y.a", 5e5),
    ]


def test_tdms_without_an_increment_needs_a_time_channel(tmp_path):
    (acquisition,) = read_tdms(
        tmp_path, ("g", "Time", np.arange(50) / 1e3), ("g", "a", RESPONSES[0])
    )
    assert [(t.channel, t.setup.sample_rate_hz) for t in acquisition.traces] == [("a", 1000)]
    with pytest.raises(InputError, match="--sample-rate-hz"):
        read_tdms(tmp_path, ("g", "a", RESPONSES[0]))
