"""Reading each format, against the library that parses it; and streaming a large folder."""

import io
import os
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import xlrd
from nptdms import ChannelObject, TdmsFile, TdmsWriter
from pymatreader import read_mat
from scipy.io import savemat

from benchmarks.figures import Figure, main
from echowatch.acquisition import Setup
from echowatch.formats.recording import Recording, write_recording
from echowatch.formats.series import Series

SHARED = Path(os.environ.get("ECHOWATCH_SHARED", Path(__file__).parents[2] / "shared")) / "data"
TARGET = 1.5

Case = tuple[str, Path, Callable[[Path], object]]


def _npz(path):
    with np.load(path) as arrays:
        return dict(arrays)


def _xls(path):
    book = xlrd.open_workbook(path, logfile=io.StringIO())
    return [np.array(s.col_values(column, 2)) for s in book.sheets() for column in range(3)]


def _hdf5(path):
    settings = ("channels", "sampling_frequency", "signal_frequency", "signal_cycles")
    names = ["pitchcatch/catch", "Temperature/values", "timestamp"]
    with h5py.File(path) as file:
        return [file[name][()] for name in names + [f"command/pitchcatch/{s}" for s in settings]]


def _tdms(path):
    return [channel[:] for group in TdmsFile.read(path).groups() for channel in group.channels()]


def _text(above, separator, columns=None, load=np.loadtxt):
    """NumPy is told the layout that echowatch has to find."""
    skip = {"skiprows" if load is np.loadtxt else "skip_header": above}
    return partial(load, delimiter=separator, usecols=columns, **skip)


def _write_table(path, rows, noise):
    table = np.column_stack([np.arange(rows) * 1e-6, noise((rows, 2))])
    np.savetxt(path, table, "%.7e", ",", header="time,CH1,CH2", comments="")
    return path


def _generated(folder: Path, quick: bool) -> Iterator[Case]:
    noise = np.random.default_rng(0).standard_normal
    path = folder / "readings.npz"
    write_recording(path, Recording("forward", noise((2000, 3000)), Setup(2e5)))
    yield "recording, 2,000 x 3,000", path, _npz

    pairs = [(a, b) for a in range(12) for b in range(a + 1, 12)]
    fields = [(name, object) for name in ("actuator", "sensor", "frequency1", "signal_type")]
    paths = np.array([(a + 1, b + 1, 25e4, "BURST5") for a, b in pairs], fields)
    signals = {f"{kind}{i}": np.float32(noise(8000)) for i in range(66) for kind in "as"}
    setup = {"sampling_rate": 24e6, "signal_definition": paths}
    savemat(path := folder / "plate.mat", {"setup": setup, **signals})
    yield "ScanGenie, 66 paths", path, read_mat

    with h5py.File(path := folder / "plate.h5", "w") as file:
        file["pitchcatch/catch"] = noise((66, 13_108))
        file["command/pitchcatch/channels"] = pairs
        file["command/pitchcatch/sampling_frequency"] = [1e7]
        for name in ("signal_frequency", "signal_cycles"):
            file[f"command/pitchcatch/{name}"] = [5.0]
        file["Temperature/values"], file["timestamp"] = [20.0, 21.0], [737_426.5]
    yield "Open Guided Waves, 66 paths", path, _hdf5

    with TdmsWriter(path := folder / "long.tdms") as writer:
        for _ in range(100):
            timing = {"wf_increment": 1e-6}
            writer.write_segment([ChannelObject("g", c, noise(5000), timing) for c in "abcd"])
    yield "TDMS, 4 x 500,000", path, _tdms

    for rows in (3000, 100_000 if quick else 1_000_000):
        yield f"text, {rows:,} rows", _write_table(folder / "a.csv", rows, noise), _text(1, ",")


def _public() -> Iterator[Case]:
    peers = {
        "pipe/24kHz-torsional-forward.npz": _npz,
        "formats/acellent/test1.mat": read_mat,
        "formats/wavemaker/Window-1.G4-288-1622-V-0-waveform.xls": _xls,
        "formats/tdms/raw1.tdms": _tdms,
        "formats/tdms/big_endian.tdms": _tdms,
        "formats/scope/DS1054Z-A.csv": _text(2, ",", range(5)),
        "formats/scope/DS1102E-B.csv": _text(2, ",", range(2)),
        "formats/scope/keysight.csv": _text(2, ",", load=np.genfromtxt),
        "formats/scope/tektronix-tds.csv": _text(0, ",", (3, 4)),
        "formats/scope/picoscope.txt": _text(3, "\t"),
        "formats/labview/data_set_1_downsampled_by_64.lvm": _text(23, "\t"),
        "beam/dropbear-10steps.txt": _text(9, "\t"),
    }
    if SHARED.is_dir():
        yield from ((name[-40:], SHARED / name, peer) for name, peer in peers.items())


def _drain(path: Path) -> None:
    for _ in Series([path]):
        pass


def _compare(name: str, path: Path, peer: Callable[[Path], object], budget_s: float) -> Figure:
    """The best CPU time of each, taken in turns."""
    best, until, rounds = [np.inf, np.inf], time.process_time() + budget_s, 0
    while (rounds := rounds + 1) <= 3 or time.process_time() < until:
        for index, read in enumerate((_drain, peer)):
            start = time.process_time()
            read(path)
            best[index] = min(best[index], time.process_time() - start)
    ratio = best[0] / best[1]
    value = f"{ratio:.2f}x ({best[0] * 1e3:.2f} ms, library {best[1] * 1e3:.2f} ms)"
    return Figure(f"read {name}", value, f"<= {TARGET}x", bool(ratio <= TARGET))


def _stream(folder: Path, files: int) -> list[Figure]:
    first = _write_table(folder / "shot0.csv", 1000, np.random.default_rng(1).standard_normal)
    for number in range(1, files):
        os.link(first, folder / f"shot{number}.csv")
    start, ticks = time.process_time(), []
    for _ in Series([folder], progress=lambda *_: ticks.append(time.process_time() - start)):
        pass
    tracemalloc.start()
    _drain(folder)
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    total_mb = files * first.stat().st_size / 1e6
    name = f"a folder of {files:,} files, {total_mb:.0f} MB"
    return [
        Figure(f"{name}: time", f"{ticks[-1]:.1f} s, first progress after {ticks[0]:.2f} s"),
        Figure(f"{name}: peak memory", f"{peak_mb:.1f} MB", "streamed", peak_mb < total_mb / 20),
    ]


def measure(quick: bool = False) -> list[Figure]:
    budget_s = 0.2 if quick else 1.0
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        figures = [_compare(*case, budget_s) for case in _generated(Path(one), quick)]
        figures += [_compare(*case, budget_s) for case in _public()]
        return figures + _stream(Path(other), 1000 if quick else 10_000)


if __name__ == "__main__":
    main(measure)
