"""status, rebaseline, reprocess, export and retention, on what a daemon has stored."""

import csv
import json
import pickle
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from echowatch.cli.main import app
from echowatch.daemon.ingest import Ingest
from echowatch.errors import InputError
from echowatch.formats.series import Series
from echowatch.settings import Retention
from echowatch.store import tables
from echowatch.store.retention import EVIDENCE_MARGIN_READINGS, thin
from echowatch.study.reprocess import plan_run
from tests.daemon import plant
from tests.daemon.plant import acquisitions, plain_scores, rows, settings, stored_scores
from tests.fixtures.daemon import commit_all, deliveries, ingest
from tests.fixtures.servers import migrated


@pytest.fixture
def echowatch(database_url):
    def invoke(*arguments):
        arguments = [*map(str, arguments), "--database", database_url]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return invoke


def test_status_shows_channels_alarms_and_gaps(engine, echowatch):
    assert "No sensor has sent anything yet" in echowatch("status")
    ingest(engine, "north", "ring", acquisitions()[:5] + acquisitions()[8:], settings())
    found = json.loads(echowatch("status", "--json"))
    assert [(c["state"], c["readings"]) for c in found["channels"]] == [("monitoring", 97)]
    assert found["gaps"] == [{"site": "north", "sensor": "ring", "missing": 3}]
    assert f"{found['alarms'][0]['distance_m']:.2f} m" in echowatch("status")


def test_a_missing_database_is_reported_and_not_created(tmp_path):
    with pytest.raises(InputError, match="no echowatch database"):
        arguments = ["status", "--database", f"sqlite:///{tmp_path}/typo.db"]
        CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("restart", [False, True])
def test_rebaseline_learns_afresh_and_keeps_history(engine, echowatch, restart):
    sent = acquisitions(150)
    with engine.connect() as connection:
        writer = Ingest(connection, settings())
        commit_all(writer, deliveries("north", "ring", sent[:90]))
        echowatch("rebaseline", "--site=north", "--sensor=ring", "--who=ann", "--why=Sleeved")
        writer = Ingest(connection, settings()) if restart else writer
        commit_all(writer, deliveries("north", "ring", sent[90:140]))
    ingest(engine, "north", "ring", sent[140:], settings())
    assert stored_scores(engine) == plain_scores(sent[:90]) + plain_scores(sent[90:])
    _, new = rows(engine, tables.baselines)
    assert (new.version, new.first_reading, new.who, new.why) == (2, 90, "ann", "Sleeved")
    [alarm] = rows(engine, tables.alarms)
    assert (alarm.state, alarm.active) == ("raised", False)
    with pytest.raises(InputError, match="no channel matches north/rnig"):
        echowatch("rebaseline", "--site=north", "--sensor=rnig", "--why=Typo")


def test_reprocess_adds_results_and_destroys_none(engine, echowatch, tmp_path):
    sent = acquisitions(150)
    ingest(engine, "north", "ring", sent[:90], settings())
    echowatch("rebaseline", "--site=north", "--sensor=ring", "--why=Sleeved")
    ingest(engine, "north", "ring", sent[90:], settings())
    live = stored_scores(engine), rows(engine, tables.alarms)
    (tmp_path / "trial.toml").write_text("detector.baselines = 50")
    done = json.loads(echowatch("reprocess", "--config", tmp_path / "trial.toml", "--json"))
    expected = plain_scores(sent[:90], baselines=50) + plain_scores(sent[90:], baselines=50)
    assert stored_scores(engine, done["run"]) == expected
    [finding] = done["sensors"][0]["findings"]
    assert finding["distance_m"] == pytest.approx(plant.DISTANCE_M, abs=0.15)
    assert (stored_scores(engine), rows(engine, tables.alarms)) == live


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_reprocess_on_local_cores_and_on_dask_equals_the_daemon(engine, echowatch, monkeypatch):
    from distributed import LocalCluster

    for sensor in ("one", "two"):
        ingest(engine, "north", sensor, acquisitions(), settings())
    monkeypatch.setenv("ECHOWATCH_DETECTOR__BASELINES", str(plant.BASELINES))
    local = echowatch("reprocess").splitlines()
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as dask:
        spread = echowatch("reprocess", "--scheduler", dask.scheduler_address).splitlines()
    assert spread[:-1] == local[:-1] and sum("damage" in line for line in local) == 2
    assert stored_scores(engine, 1) == stored_scores(engine, 2) == stored_scores(engine)


def test_a_worker_gets_a_full_path_and_no_secret_but_the_database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with migrated("sqlite:///echowatch.db") as engine:
        ingest(engine, "north", "ring", acquisitions()[:1], settings())
    secrets = {"broker": "mqtt://me:hunter2@127.0.0.1", "sensors": {"north/ring": {"threshold": 9}}}
    _, [job] = plan_run(settings(secrets), None, None, "ann", "Trial")
    assert job.settings.database.get_secret_value() == f"sqlite:///{tmp_path}/echowatch.db"
    assert job.settings.profile("north", "ring", "forward").options.threshold == 9
    assert b"hunter2" not in pickle.dumps(job)


def test_export_reads_back_as_it_was_sent(engine, echowatch, tmp_path):
    sent = acquisitions()
    named = [replace(a, traces=(replace(a.traces[0], channel="../up"),)) for a in sent]
    ingest(engine, "..", "ring", named, settings())
    echowatch("export", "--out", tmp_path / "out")
    [recording], [table] = ([*(tmp_path / "out").rglob(f"*.{end}")] for end in ("npz", "csv"))
    back = list(Series([recording.parent]))
    assert back[0].traces[0].channel == "../up"
    assert plain_scores(back) == stored_scores(engine)
    lines = list(csv.DictReader(table.read_text().splitlines()))
    assert lines[0]["time"] == "2023-11-14T22:13:20+00:00"
    assert float(lines[-1]["peak_score"]) == stored_scores(engine)[-1][2]
    with pytest.raises(InputError, match="no finished run 7"):
        echowatch("export", "--run=7")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_export_takes_the_longest_names(engine, echowatch, tmp_path):
    first, names = acquisitions()[0], ["я" * 127 + end for end in "12"]
    traces = tuple(replace(first.traces[0], channel=name) for name in names)
    ingest(engine, "я" * 128, "я" * 128, [replace(first, traces=traces)], settings())
    echowatch("export", "--out", tmp_path / "out")
    [back] = Series(sorted({path.parent for path in (tmp_path / "out").rglob("*.npz")}))
    assert sorted(trace.channel for trace in back.traces) == names
    assert len([*(tmp_path / "out").rglob("*.csv")]) == 2


def test_retention_keeps_baselines_evidence_and_what_a_restart_needs(engine):
    onset, year_s = 300, 365 * 86400
    sent = list(plant.simulation(onset=onset).acquisitions(330))
    pending = [replace(d, received_at=1e9) for d in deliveries("north", "ring", sent)]

    def kept_after_thinning(retention, now):
        list(thin(engine, retention, now=now))
        return {row.reading for row in rows(engine, tables.readings) if row.samples is not None}

    with engine.connect() as connection:
        writer = Ingest(connection, settings())
        commit_all(writer, pending[:320])
        policy = Retention(after_days=30, keep_every=10)
        assert len(kept_after_thinning(policy, 1e9 + year_s)) == 320  # No checkpoint covers them.
        writer.checkpoint_before_a_stop()
    assert len(kept_after_thinning(Retention(), 1e9 + year_s)) == 320
    assert len(kept_after_thinning(policy, 1e9 + 29 * 86400)) == 320

    [alarm] = rows(engine, tables.alarms)
    evidence = range(alarm.finding.onset_reading - EVIDENCE_MARGIN_READINGS, 320)
    kept = kept_after_thinning(policy, 1e9 + year_s)
    assert kept == {*range(plant.BASELINES), *range(0, 320, 10), *evidence}
    thinned = rows(engine, tables.results, reading=101)[0]
    assert thinned.score is None and thinned.peak_score == plain_scores(sent)[101][2]

    [report] = ingest(engine, "north", "ring", [sent[101], *sent[320:]], settings())
    assert report.duplicates == 1
    assert stored_scores(engine)[320:] == plain_scores(sent)[320:]
