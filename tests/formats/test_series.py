import subprocess
import sys

import numpy as np
import pytest

from echowatch.acquisition import Setup
from echowatch.errors import InputError
from echowatch.formats.recording import Recording, read_recording, write_recording
from echowatch.formats.series import Series, group_paths


def shot(path, number, date=""):
    path.write_text(f"{date}time,a\n0,{number}\n0.001,{number}\n")
    return path


def recording(path, channel, numbers, **fields):
    samples = np.repeat(numbers, 4).reshape(-1, 4)
    np.savez(path, samples=samples, sample_rate_hz=1, channel=channel, **fields)


def numbers(paths):
    return [[trace.samples[0] for trace in acquisition.traces] for acquisition in Series(paths)]


def test_a_folder_is_in_natural_order_without_its_clutter(tmp_path):
    for number in (10, 2, 1):
        shot(tmp_path / f"{'Shot' if number == 2 else 'shot'}{number}.csv", number)
    for name in ("._shot1.csv", "README.txt", "photo.png", "~$shot1.xls"):
        (tmp_path / name).write_text("not a waveform")
    assert numbers([tmp_path]) == [[1], [2], [10]]


def test_text_of_an_unusual_kind_is_kept_only_if_it_is_a_waveform(tmp_path):
    for number in (1, 2):
        recording(tmp_path / f"{number}.npz", "a", [number])
    shot(tmp_path / "3.csv", 3)
    (tmp_path / "labels.txt").write_text("reading damaged\n0 0\n1 1\n")
    (tmp_path / "oven.tsv").write_text("time (s)\ttemp\n0\t20\n60\t21\n")
    assert numbers([tmp_path]) == [[1], [2], [3]]
    assert [path.name for path in Series([tmp_path]).skipped] == ["labels.txt", "oven.tsv"]


def test_recorded_times_win_only_if_every_file_has_one(tmp_path):
    shot(tmp_path / "1.csv", 1, "Date,2027-01-02 10:00\n")
    shot(tmp_path / "2.csv", 2, "Date,2027-01-01 10:00\n")
    assert numbers([tmp_path]) == [[2], [1]]
    shot(tmp_path / "3.csv", 3)
    assert numbers([tmp_path]) == [[1], [2], [3]]


def test_named_files_keep_the_users_order_but_not_the_shells(tmp_path):
    one, two, ten = (shot(tmp_path / f"s{number}.csv", number) for number in (1, 2, 10))
    assert numbers([two, ten, one]) == [[2], [10], [1]]
    assert numbers([one, ten, two]) == [[1], [2], [10]]
    assert group_paths([one, tmp_path, two]) == [[tmp_path], [one, two]]


def test_files_are_read_one_at_a_time_with_progress(tmp_path):
    shot(tmp_path / "1.csv", 1)
    (tmp_path / "2.csv").write_text("time,a\n")
    seen = []
    acquisitions = iter(Series([tmp_path], progress=lambda *counts: seen.append(counts)))
    assert next(acquisitions).traces[0].samples[0] == 1
    with pytest.raises(InputError, match=r"2\.csv"):
        next(acquisitions)
    assert seen == [(1, 2)]


def test_recordings_join_by_number(tmp_path):
    recording(tmp_path / "a1.npz", "a", [0, 1])
    recording(tmp_path / "a2.npz", "a", [2])
    recording(tmp_path / "b.npz", "b", [10, 11, 12, 13])
    assert numbers([tmp_path]) == [[0, 10], [1, 11], [2, 12], [13]]


def test_recordings_join_by_time_and_keep_their_own_order_and_temperatures(tmp_path):
    recording(tmp_path / "a.npz", "a", [0, 1, 2, 3], time=[5, 6, 1, 8], temperature_c=[1, 1, 1, 1])
    recording(tmp_path / "b.npz", "b", [11, 13], time=[6, 8], temperature_c=[1, 2])
    assert numbers([tmp_path]) == [[0], [1, 11], [2], [3], [13]]


def test_a_recording_survives_a_round_trip(tmp_path):
    samples = np.float32([[1, 2], [3, np.nan]])
    setup = Setup(2e5, 23_500, 8, 3240, -1e-5)
    write_recording(tmp_path / "r", Recording("å", samples, setup, None, np.array([np.nan, 20])))
    back = read_recording(tmp_path / "r")
    assert (back.channel, back.setup) == ("å", setup)
    np.testing.assert_array_equal(back.samples, samples)
    assert [(a.time, a.temperature_c) for a in back.acquisitions()] == [(None, None), (None, 20)]
    assert [path.name for path in tmp_path.iterdir()] == ["r"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"samples": None}, "needs 'samples'"),
        ({"sample_rate_hz": None}, "--sample-rate-hz"),
        ({"sample_rate_hz": 0}, "above zero"),
        ({"samples": np.array([{}, {}])}, "plain array"),
        ({"samples": np.ones((2, 3), complex)}, "real numbers"),
        ({"samples": np.ones((2, 3, 4))}, "readings x samples"),
        ({"samples": np.ones((0, 3))}, "empty"),
        ({"time": [1, 2, 3]}, "3 values for 2 readings"),
    ],
)
def test_a_bad_recording(tmp_path, fields, cause):
    fields = {"samples": np.ones((2, 3)), "sample_rate_hz": 1} | fields
    np.savez(tmp_path / "r.npz", **{k: v for k, v in fields.items() if v is not None})
    with pytest.raises(InputError, match=cause):
        read_recording(tmp_path / "r.npz")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("", "no files of a known"), ("a.wfm", "unknown kind"), ("b.csv", "No such")],
)
def test_paths_that_give_nothing(tmp_path, name, cause):
    (tmp_path / "a.wfm").touch()
    with pytest.raises(InputError, match=cause):
        list(Series([tmp_path / name]))


def test_a_recording_loads_no_other_formats_library(tmp_path):
    recording(tmp_path / "a.npz", "a", [1])
    script = """if True:
        import pathlib, sys
        from echowatch.formats.series import Series
        list(Series([pathlib.Path(sys.argv[1])]))
        print({"scipy", "h5py", "xlrd", "nptdms", "dateutil"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "set()\n"
