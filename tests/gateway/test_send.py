import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from echowatch.errors import InputError
from echowatch.formats.options import ReadOptions
from echowatch.gateway.sender import Route, send
from echowatch.gateway.spool import open_spool
from echowatch.settings import Broker
from tests.fixtures.servers import Mosquitto, wait_until
from tests.gateway.parties import Receiver, numbered_recording, sending


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def reports():
    return []


@pytest.fixture
def run(tmp_path, folder, reports):
    def run(server, timeout_s=30, resend_s=0.2, options=None, **broker):
        broker = Broker(url=server.url, **broker)
        route = Route(broker, "plant", "ring", tmp_path / "spool", resend_s)
        return send([folder], options or ReadOptions(), route, reports.append, timeout_s)

    return run


def scope_file(path, number, modified=None):
    path.write_text("time,CH1\n" + "".join(f"{row}e-6,{number}\n" for row in range(8)))
    if modified:
        os.utime(path, (modified, modified))


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_more_than_a_window_arrives_once_and_in_order(mosquitto, folder, run, protocol):
    numbered_recording(folder / "a.npz", range(1200))
    with Receiver(mosquitto) as receiver:
        sent = run(mosquitto, resend_s=30, protocol=protocol)
    assert sent.finished and sent.receipts == {"stored": 1200}
    assert receiver.numbers == list(range(1200))
    assert set(receiver.copies.values()) == {1}


def test_only_what_has_no_receipt_is_sent_again(mosquitto, folder, run):
    numbered_recording(folder / "a.npz", range(20))

    def lose_two(acquisition, copy):
        return None if acquisition.traces[0].samples[0] in (3, 19) and copy < 3 else "stored"

    with Receiver(mosquitto, lose_two) as receiver:
        assert run(mosquitto, resend_s=0.5).receipts == {"stored": 20}
    assert [n for n, copies in enumerate(receiver.copies.values()) if copies > 2] == [3, 19]


def test_the_spool_outlives_the_run_and_the_file(mosquitto, folder, run, reports):
    scope_file(folder / "shot1.csv", 1)
    assert not run(mosquitto, timeout_s=0.8).finished
    assert "is the daemon running?" in reports[0]
    (folder / "shot1.csv").unlink()
    scope_file(folder / "shot2.csv", 2)
    with Receiver(mosquitto) as receiver:
        assert run(mosquitto).finished
    assert receiver.numbers == [1, 2]


def test_a_file_without_a_time_keeps_the_first_one_it_was_given(mosquitto, folder, run):
    scope_file(folder / "shot.csv", 1, modified=1.7e9)
    with Receiver(mosquitto) as receiver:
        run(mosquitto, resend_s=30)
        scope_file(folder / "shot.csv", 1, modified=1.8e9)
        run(mosquitto, resend_s=30)
        scope_file(folder / "shot.csv", 2, modified=1.9e9)
        run(mosquitto, resend_s=30)
    assert [acquisition.time for acquisition in receiver.first_copies] == [1.7e9, 1.9e9]
    assert list(receiver.copies.values()) == [2, 1]


def test_stand_in_times_rise_in_name_order_however_the_files_were_copied(mosquitto, folder, run):
    for number, modified in ((1, 1.7e9), (10, 1.7e9 + 1), (2, 1.7e9 + 2)):
        scope_file(folder / f"shot{number}.csv", number, modified)
    with Receiver(mosquitto) as receiver:
        run(mosquitto)
    assert receiver.numbers == [1, 2, 10]
    assert (np.diff([acquisition.time for acquisition in receiver.first_copies]) > 0).all()


def test_recordings_without_times_go_hourly_and_side_by_side(mosquitto, folder, run):
    for name, numbers in {"a1": range(3), "a2": range(3, 5), "b": range(5)}.items():
        path = numbered_recording(folder / f"{name}.npz", numbers, channel=name[0])
        os.utime(path, (0, 1.7e9 - len(numbers)))
    with Receiver(mosquitto) as receiver:
        run(mosquitto)
    assert [[t.samples[0] for t in a.traces] for a in receiver.first_copies] == [
        [n, n] for n in range(5)
    ]
    assert [a.time for a in receiver.first_copies] == [1.7e9 - 2 - 3600 * n for n in range(5)][::-1]


def test_a_bad_file_is_reported_and_the_rest_are_sent(mosquitto, folder, run, reports):
    numbered_recording(folder / "1.npz", [1])
    (folder / "2.npz").write_bytes((folder / "1.npz").read_bytes()[:-9])
    numbered_recording(folder / "3.npz", [3])
    with Receiver(mosquitto) as receiver:
        assert run(mosquitto, resend_s=30).failed_files == 1
    assert receiver.numbers == [1, 3]
    assert len(reports) == 1 and "2.npz: cut short" in reports[0]


def test_a_log_gives_temperatures_by_modification_time(mosquitto, folder, run, reports):
    for number, modified in enumerate((1_700_000_500, 1_700_010_000, 1_700_020_000)):
        scope_file(folder / f"shot{number}.csv", number, modified)
    (log := folder / "log.csv").write_text("time,temp F\n1700000000,32\n1700000600,212\n")
    with Receiver(mosquitto) as receiver:
        run(mosquitto, resend_s=30, options=ReadOptions(temperature_log=log))
    assert [acquisition.temperature_c for acquisition in receiver.first_copies] == [100, None, None]
    assert len(reports) == 1 and "shot1.csv: sent with no temperature" in reports[0]


def test_channels_at_two_rates_go_in_two_messages(mosquitto, folder, run):
    (folder / "a.csv").write_text("time,a,time,b\n0,1,0,2\n.01,1,.02,2\n.02,1,.04,2\n")
    with Receiver(mosquitto) as receiver:
        run(mosquitto)
    assert [a.traces[0].setup.sample_rate_hz for a in receiver.first_copies] == [100, 50]


def test_it_rides_out_a_broker_restart(mosquitto, folder, run):
    numbered_recording(folder / "a.npz", range(50))
    with Receiver(mosquitto, lambda *_: None) as receiver, ThreadPoolExecutor() as pool:
        sent = pool.submit(run, mosquitto)
        wait_until(lambda: receiver.copies)
        mosquitto.kill()
        receiver.answer = lambda *_: "stored"
        mosquitto.start()
        assert sent.result().finished
    assert sorted(receiver.numbers) == list(range(50))


def test_a_message_too_large_for_the_broker_blocks_no_other(folder, run, reports):
    numbered_recording(folder / "1.npz", [1], samples=2000)
    numbered_recording(folder / "2.npz", [2])
    with Mosquitto("allow_anonymous true\nmax_packet_size 4000") as broker, Receiver(broker):
        assert run(broker).receipts == {"rejected": 1, "stored": 1}
    assert "1.npz" in reports[0] and "max_packet_size" in reports[0]


def test_a_refused_login_stops_at_once(folder, run):
    numbered_recording(folder / "a.npz", [1])
    with Mosquitto("allow_anonymous false") as broker, pytest.raises(InputError) as error:
        run(broker)
    assert "Not authorized" in str(error.value)


def test_kill_9_loses_nothing_invents_nothing_and_does_not_start_over(mosquitto, folder, tmp_path):
    numbered_recording(folder / "a.npz", range(3000), samples=8000)
    arguments = mosquitto.url, tmp_path / "spool", folder
    with Receiver(mosquitto) as receiver:
        for reached in (300, 1800):
            with sending(*arguments):
                wait_until(lambda reached=reached: len(receiver.copies) > reached)
        with sending(*arguments) as process:
            process.communicate()
    assert process.returncode == 0
    assert receiver.numbers == list(range(3000))
    assert sum(receiver.copies.values()) <= 3000 + 2 * 1024


def test_one_spool_has_one_sender(tmp_path):
    path = tmp_path / "spool"
    with open_spool(path), pytest.raises(InputError, match="another sender"), open_spool(path):
        pass


def test_a_spool_of_another_version_is_left_alone(tmp_path):
    with open_spool(path := tmp_path / "spool") as spool:
        spool.add(b"file", b"payload")
        spool.commit()
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    before = path.read_bytes()
    with pytest.raises(InputError, match="its version is 2"), open_spool(path):
        pass
    assert path.read_bytes() == before
