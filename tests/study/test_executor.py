import os

import pytest
from distributed import Client

from echowatch.errors import InputError
from echowatch.simulate.pipe import Defect
from echowatch.study.executor import spread
from tests.study.support import record, run, run_json

PLAN = ("--healthy", 20, "--readings", 20, "--trials", 6, "--sigmas", 2, "--sigmas", 5)


def jobs_done(address):
    with Client(address, set_as_default=False) as client:
        return list(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_two_dask_workers_plan_as_this_process_does(dask_address, one_core):
    before = jobs_done(dask_address)
    remote = run_json("plan", *PLAN, "--scheduler", dask_address)
    assert [new > old for old, new in zip(before, jobs_done(dask_address), strict=True)] == [
        True
    ] * 2
    assert remote == run_json("plan", *PLAN)


def test_dask_workers_replay_and_plan_from_files_as_this_process_does(
    dask_address, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # The workers are elsewhere, and the paths are relative.
    paths = [
        record(
            tmp_path / f"line{n}.npz", 150, Defect(140, distance_m=4 + n, percent=1), seed=n
        ).name
        for n in range(3)
    ]
    local = run_json("replay", *paths)
    assert [len(channel["alarms"]) for channel in local["channels"]] == [1, 1, 1]
    assert run_json("replay", *paths, "--scheduler", dask_address) == local
    plan = ("plan", paths[0], *PLAN)
    assert run_json(*plan, "--scheduler", dask_address) == run_json(*plan)


def test_a_workers_complaint_reaches_the_user(dask_address, tmp_path):
    (tmp_path / "empty.csv").touch()
    with pytest.raises(InputError, match=r"empty\.csv"):
        run("replay", tmp_path / "empty.csv", "--scheduler", dask_address)


def test_an_address_that_is_not_one_is_named():
    with pytest.raises(InputError, match="no Dask scheduler answers at nonsense://"):
        list(spread(abs, [1], "nonsense://127.0.0.1"))


def test_local_cores_keep_the_jobs_in_order(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    assert list(spread(abs, range(0, -20, -1))) == list(range(20))
