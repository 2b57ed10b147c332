import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import numpy as np
import psycopg
import pytest

from echowatch.formats.options import ReadOptions
from echowatch.gateway.sender import Route, watch
from echowatch.gateway.watcher import Watcher
from echowatch.settings import Broker
from tests.fixtures.daemon import Daemon
from tests.fixtures.servers import wait_until
from tests.gateway.parties import Receiver, numbered_recording, sending


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def watcher_of(folder, reports=None, **options):
    reports = [] if reports is None else reports
    return Watcher([folder], ReadOptions(**options), 2, reports.append)


def test_a_file_is_handed_over_once_after_it_stops_growing(folder):
    watcher, path = watcher_of(folder), folder / "a.mat"
    for now in (0, 5, 10):
        path.write_bytes(b"x" * (now + 1))
        assert watcher.finished_files(now) == []
    assert [watcher.finished_files(now) for now in (11, 12, 99)] == [[], [path], []]


def test_files_copied_together_keep_their_order_but_a_busy_file_blocks_nothing(folder):
    watcher = watcher_of(folder)
    found = {}
    for now, name in {0: "10.mat", 2: "2.mat", 4: None}.items():
        if name:
            (folder / name).touch()
        found[now] = [path.name for path in watcher.finished_files(now)]
    assert found == {0: [], 2: [], 4: ["2.mat", "10.mat"]}
    (folder / "11.mat").touch()
    for now in range(5, 16):
        (folder / "busy.mat").write_bytes(b"x" * now)
        found = watcher.finished_files(now)
    assert found == [folder / "11.mat"]


def test_text_that_is_shorter_than_usual_is_given_longer(folder):
    watcher = watcher_of(folder)
    (folder / "1.csv").write_text("1,2\n" * 100)
    assert [len(watcher.finished_files(now)) for now in (0, 2)] == [0, 1]
    (folder / "2.csv").write_text("1,2\n" * 50)
    assert [len(watcher.finished_files(now)) for now in (3, 30, 63)] == [0, 0, 1]


def test_a_failed_file_is_tried_again_and_reported_once(folder):
    watcher, path = watcher_of(folder, reports := []), folder / "a.mat"
    path.touch()
    tried = []
    for now in range(100):
        if watcher.finished_files(now):
            tried.append(now)
            watcher.failed(path, "locked")
    assert tried == [2, 12, 24, 48, 96] and len(reports) == 1


def test_a_file_waits_for_its_row_in_the_log(folder):
    (log := folder / "log.csv").write_text("file,temperature_c\nold.mat,20\n")
    watcher, path = watcher_of(folder, temperature_log=log), folder / "new.mat"
    path.touch()
    assert [watcher.finished_files(now) for now in (0, 60)] == [[], []]
    log.write_text("file,temperature_c\nold.mat,20\nnew.mat,21\n")
    assert watcher.finished_files(61) == [path]
    assert watcher.log.entry(path).temperature_c == 21


def test_a_share_that_goes_away_is_reported_once(folder):
    watcher = watcher_of(folder, reports := [])
    folder.rmdir()
    assert [watcher.finished_files(now) for now in (0, 1)] == [[], []]
    assert len(reports) == 1 and "No such file" in reports[0]


@contextmanager
def watching(broker, folder, reports):
    route, stop = Route(Broker(url=broker.url), "plant", "ring", folder.parent / "spool"), Event()
    with ThreadPoolExecutor() as pool:
        done = pool.submit(watch, [folder], ReadOptions(), route, reports.append, 0.05, stop.is_set)
        try:
            yield
        finally:
            stop.set()
            done.result()


def test_a_restart_sends_again_only_what_was_rejected(mosquitto, folder):
    def answer(acquisition, copy):
        return "rejected" if (acquisition.traces[0].samples[0], copy) == (2, 1) else "stored"

    reports = []
    with Receiver(mosquitto, answer) as receiver:
        with watching(mosquitto, folder, reports):
            numbered_recording(folder / "1.npz", [1])
            numbered_recording(folder / "2.npz", [2])
            wait_until(lambda: any("2.npz: rejected: told to" in line for line in reports))
        numbered_recording(folder / "3.npz", [3])
        with watching(mosquitto, folder, reports):
            wait_until(lambda: 3 in receiver.numbers)
    assert list(receiver.copies.values()) == [1, 2, 1]


def test_dropped_wavemaker_and_acellent_files_reach_postgresql(
    mosquitto, postgres_url, shared_data, folder, tmp_path
):
    shots = sorted((shared_data / "formats/wavemaker").iterdir())
    scans = sorted((shared_data / "formats/acellent").iterdir())
    arguments = mosquitto.url, tmp_path / "spool", folder, "--watch", "--settle-s", 0.1

    def stored(channel):
        query = """SELECT samples FROM readings JOIN channels ON channels.id = channel_id
                   WHERE name = %s ORDER BY reading"""
        with psycopg.connect(postgres_url) as connection:
            return [np.frombuffer(row[0], "<f4") for row in connection.execute(query, [channel])]

    with Daemon(mosquitto.url, postgres_url) as daemon:
        daemon.wait_ready()
        with sending(*arguments) as sender:
            (folder / shots[0].name).write_bytes(shots[0].read_bytes()[:600_000])
            assert any("cut short" in line for line in sender.stderr)
            shutil.copy(shots[0], folder)
            shutil.copy(scans[0], folder)
            wait_until(lambda: stored("24kHz-torsional-forward") and stored("300kHz-1-2"))
        for path in (*shots, *scans):
            shutil.copy(path, folder)
        with sending(*arguments) as sender:
            wait_until(lambda: len(stored("24kHz-torsional-forward")) >= 3)
            sender.terminate()
            assert sender.wait() == 0

    with np.load(shared_data / "pipe/24kHz-torsional-forward.npz") as pipe:
        np.testing.assert_array_equal(stored("24kHz-torsional-forward"), pipe["samples"][[0, 1, 4]])
    assert [len(samples) for samples in stored("300kHz-1-2")] == [4000, 4000]
