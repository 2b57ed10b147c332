"""The ingest path against real databases, without a broker."""

import random
import time
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import event
from sqlalchemy.exc import DBAPIError, OperationalError

from echowatch.daemon.ingest import Ingest
from echowatch.monitor import Monitor
from echowatch.settings import Retention
from echowatch.store import tables
from echowatch.store.retention import thin
from echowatch.transport.inbox import Delivery
from echowatch.transport.receipts import message_id
from tests.daemon import plant
from tests.daemon.plant import acquisitions, plain_scores, rows, settings, stored_scores
from tests.fixtures.daemon import commit_all, deliveries, ingest
from tests.fixtures.servers import migrated


@pytest.fixture
def sqlite(sqlite_url):
    with migrated(sqlite_url) as engine:
        yield engine


def send(engine, sent, *layers, sensor="ring", **detector):
    reports = ingest(engine, "north", sensor, sent, settings(*layers, **detector))
    return [receipt for report in reports for _, _, receipt in report.receipts]


def with_trace(acquisition, **changes):
    return replace(acquisition, traces=(replace(acquisition.traces[0], **changes),))


def test_restarts_and_resends_change_no_score_and_repeat_no_alarm(engine):
    rng, sent, done = random.Random(0), acquisitions(), 0
    while done < len(sent):
        again, new = min(done, rng.randint(0, 3)), sent[done : done + rng.randint(1, 12)]
        receipts = send(engine, sent[done - again : done] + new + new[-1:])
        expected = ["duplicate"] * again + ["stored"] * len(new) + ["duplicate"]
        assert [receipt.status for receipt in receipts] == expected
        done += len(new)
    assert stored_scores(engine) == plain_scores(sent)
    journal = [row.samples for row in rows(engine, tables.readings)]
    assert np.array_equal(journal, [a.traces[0].samples for a in sent])
    [alarm] = rows(engine, tables.alarms)
    assert alarm.distance_m == pytest.approx(plant.DISTANCE_M, abs=0.15)
    [channel] = rows(engine, tables.channels)
    assert (channel.state, channel.readings) == ("monitoring", len(sent))


@pytest.mark.parametrize("committed", [False, True])
def test_a_commit_that_reports_failure_is_safe_to_repeat(engine, committed):
    def fail(connection):
        driver = connection.connection.driver_connection
        driver.commit() if committed else driver.rollback()
        raise OperationalError("COMMIT", None, OSError("the connection was lost"))

    pending = deliveries("north", "ring", acquisitions())
    with engine.connect() as connection:
        writer = Ingest(connection, settings())
        for start in range(0, len(pending), 25):
            event.listen(connection, "commit", fail)
            with pytest.raises(OperationalError):
                writer.commit(pending[start : start + 25])
            event.remove(connection, "commit", fail)
            reports = commit_all(writer, pending[start : start + 25])
            assert bool(reports[0].duplicates) == committed
    assert stored_scores(engine) == plain_scores(acquisitions())
    assert len(rows(engine, tables.alarms)) == 1


@pytest.mark.parametrize("fault", ["refused", "disconnected"])
def test_a_failure_amid_streamed_rows_stores_none_of_them(postgres_url, fault):
    pending = deliveries("north", "ring", acquisitions())
    end = "false" if fault == "refused" else "pg_terminate_backend(pg_backend_pid())"
    rule = f"CHECK (CASE WHEN reading = 55 THEN {end} ELSE true END)"
    with migrated(postgres_url) as engine:
        with engine.begin() as connection:
            connection.exec_driver_sql(f"ALTER TABLE readings ADD CONSTRAINT no {rule}")
        with engine.connect() as connection:
            writer = Ingest(connection, settings())
            commit_all(writer, pending[:50])
            with pytest.raises(DBAPIError):
                commit_all(writer, pending[50:])
            connection.invalidate()
        with engine.begin() as connection:
            connection.exec_driver_sql("ALTER TABLE readings DROP CONSTRAINT no")
        send(engine, acquisitions()[50:])
        assert stored_scores(engine) == plain_scores(acquisitions())


def test_a_full_disk_stores_nothing_until_there_is_room(sqlite):
    pending = deliveries("north", "ring", acquisitions())
    with sqlite.connect() as connection:
        writer, driver = Ingest(connection, settings()), connection.connection.driver_connection
        commit_all(writer, pending[:50])
        driver.execute("PRAGMA max_page_count = 1")
        with pytest.raises(OperationalError, match="full"):
            commit_all(writer, pending[50:])
        driver.execute("PRAGMA max_page_count = 100000")
        commit_all(writer, pending[50:])
    assert stored_scores(sqlite) == plain_scores(acquisitions())


def test_bad_messages_are_rejected_alone(engine):
    good = deliveries("north", "ring", acquisitions()[:3])
    nul = b'{"time": 0, "sample_rate_hz": 1, "traces": [{"channel": "\\u0000", "samples": [1]}]}'
    bad = [
        Delivery("echowatch/v1/in/north/ring/json", nul, time.time()),
        Delivery("echowatch/v1/in/north/r\0ng/json", b"\0", time.time()),
        Delivery("echowatch/v1/in/south/ring/msgpack", good[0].payload, time.time()),
    ]
    with engine.connect() as connection:
        writer = Ingest(connection, settings({"sites": "north"}))
        [report] = commit_all(writer, [good[0], *bad, *good[1:]])
    assert len(rows(engine, tables.readings)) == 3
    name, topic, foreign = rows(engine, tables.rejections)
    assert "traces.0.channel" in name.reason and "r\\x00ng" in topic.topic
    assert foreign.payload == good[0].payload
    refused = [receipt.id for _, _, receipt in report.receipts if receipt.status == "rejected"]
    assert refused == [message_id(nul)]


def test_a_message_that_breaks_the_daemon_is_kept_whole_and_blocks_no_other(sqlite, monkeypatch):
    from echowatch.store import journal

    sent, digest = acquisitions()[:9], journal.digest
    poison = sent[4].traces[0].samples
    monkeypatch.setattr(journal, "digest", lambda s: 1 / 0 if s[9] == poison[9] else digest(s))
    send(sqlite, sent)
    assert stored_scores(sqlite) == plain_scores(sent[:4] + sent[5:])
    [rejection] = rows(sqlite, tables.rejections)
    assert rejection.payload == deliveries("north", "ring", sent)[4].payload


def test_a_nan_is_stored_unscored_and_detection_goes_on(engine):
    sent = list(acquisitions())
    for index in (0, 60):
        samples = sent[index].traces[0].samples.copy()
        samples[700] = np.nan
        sent[index] = with_trace(sent[index], samples=samples)
    send(engine, sent)
    assert [r.reading for r in rows(engine, tables.results, verdict="not_finite")] == [0, 60]
    assert [alarm.kind for alarm in rows(engine, tables.alarms)] == ["damage"]


def test_wrong_clocks_are_flagged_and_leave_later_readings_alone(sqlite):
    sent = list(acquisitions())
    for index, wrong in {45: 12.0, 50: 4e9, 55: sent[3].time + 1}.items():
        sent[index] = replace(sent[index], time=wrong)
    send(sqlite, sent[:52])
    send(sqlite, sent[52:])
    flags = {row.reading: row.flag for row in rows(sqlite, tables.readings) if row.flag}
    assert flags == {45: "clock", 50: "clock", 55: "late"}
    for found, expected in zip(stored_scores(sqlite), plain_scores(acquisitions()), strict=True):
        assert found[4:] == expected[4:]
        # The threshold follows the rate of readings.
        assert (found[3] or 0) == pytest.approx(expected[3] or 0, rel=0.03)


def test_a_frozen_instrument_adds_no_evidence_and_raises_a_sensor_alarm(sqlite):
    sent = acquisitions()
    send(sqlite, sent[:50] + tuple(replace(a, traces=sent[49].traces) for a in sent[50:]))
    assert {row.verdict for row in rows(sqlite, tables.results)[50:]} == {"repeat"}
    assert [alarm.kind for alarm in rows(sqlite, tables.alarms)] == ["frozen"]


def test_gaps_are_reported_and_shrink_with_stragglers_but_not_with_a_restarted_counter(engine):
    sent = acquisitions()
    restarted = [replace(a, sequence=n) for n, a in enumerate(sent[20:28])]
    send(engine, [sent[1], sent[2], sent[6], sent[4], sent[4], sent[0], sent[7], *restarted])
    [gap] = rows(engine, tables.gaps)
    assert (gap.first_sequence, gap.last_sequence, gap.missing) == (3, 5, 2)


def test_a_mad_gateway_cannot_enrol_without_end(sqlite):
    sent = [with_trace(a, channel=f"c{n}") for n, a in enumerate(acquisitions()[:4])]
    receipts = send(sqlite, [*sent, replace(sent[0], time=5.0)], {"max_channels": 3})
    assert [receipt.status for receipt in receipts] == ["stored"] * 3 + ["rejected", "stored"]
    [refusal] = send(sqlite, sent[:1], {"max_channels": 3}, sensor="other")
    assert "max_channels" in refusal.reason and len(rows(sqlite, tables.sensors)) == 1


def test_a_mad_gateway_cannot_lengthen_its_traces_without_end(sqlite):
    first, second, third = acquisitions()[:3]
    long = with_trace(second, samples=np.ones(3000, np.float32))
    limit = {"max_samples": 4000}
    assert [r.status for r in send(sqlite, [first, long], limit, sensor="a")] == ["stored"] * 2
    [refusal] = send(sqlite, [first], limit, sensor="b")
    [known] = send(sqlite, [third], limit, sensor="a")
    assert "max_samples" in refusal.reason and known.status == "stored"


def test_a_first_reading_whose_set_up_cannot_work_does_not_spoil_the_channel(sqlite):
    first, *rest = acquisitions()
    send(sqlite, [with_trace(first, setup=replace(first.traces[0].setup, frequency_hz=1e9))])
    [channel] = rows(sqlite, tables.channels)
    assert channel.state == "not_monitored" and "sample rate" in channel.reason
    send(sqlite, rest[:5])
    send(sqlite, rest[5:])
    assert stored_scores(sqlite) == plain_scores(rest)
    assert [row.first_reading for row in rows(sqlite, tables.baselines)] == [1]


def test_a_bug_takes_out_one_channel_visibly_until_it_is_fixed(engine, monkeypatch):
    def with_second(a):
        second = replace(a.traces[0], channel="second", samples=a.traces[0].samples[:1400])
        return replace(a, traces=(*a.traces, second))

    sent, feed = [with_second(a) for a in acquisitions()[:65]], Monitor.feed
    send(engine, sent[:45])
    with monkeypatch.context() as patch:
        patch.setattr(Monitor, "feed", lambda m, s, *a: 1 / 0 if len(s) == 1400 else feed(m, s, *a))
        send(engine, sent[45:50])
        send(engine, sent[50:60])
    healthy, broken = rows(engine, tables.channels)
    assert (healthy.state, broken.state, broken.readings) == ("monitoring", "not_monitored", 60)
    [alarm] = rows(engine, tables.alarms)
    assert (alarm.channel, alarm.active) == ("second", True) and "ZeroDivision" in alarm.detail

    send(engine, sent[60:])
    assert stored_scores(engine, channel_id=healthy.id) == plain_scores(sent)
    second = [replace(a, traces=a.traces[1:]) for a in sent]
    assert stored_scores(engine, channel_id=broken.id)[-5:] == plain_scores(second)[-5:]
    assert [alarm.active for alarm in rows(engine, tables.alarms)] == [False]


def test_a_busy_fleet_in_step_is_not_saved_all_at_once(sqlite, monkeypatch):
    monkeypatch.setattr("echowatch.daemon.channel.MOST_UNSAVED_READINGS", 24)
    monkeypatch.setattr("echowatch.daemon.channel._SPREAD", 8)
    fleet = [deliveries("north", f"ring-{n}", acquisitions()[:66]) for n in range(4)]
    with sqlite.connect() as connection:
        writer = Ingest(connection, settings())
        for one_each in zip(*fleet, strict=True):
            commit_all(writer, one_each)
    saved_at = {row.next_reading for row in rows(sqlite, tables.checkpoints)}
    assert len(saved_at) == 4 and min(saved_at) > plant.BASELINES


def test_idle_saving_gives_way_to_a_message(sqlite, monkeypatch):
    with sqlite.connect() as connection:
        writer = Ingest(connection, settings())
        for sensor in ("one", "two"):
            commit_all(writer, deliveries("north", sensor, acquisitions()[:60]))
        later_s = time.monotonic() + 60
        monkeypatch.setattr(time, "monotonic", lambda: later_s)
        assert writer.checkpoint_a_few(needed_elsewhere=lambda: True)
        assert [row.next_reading for row in rows(sqlite, tables.checkpoints)] == [60, 40]
        assert not writer.checkpoint_a_few(needed_elsewhere=lambda: False)
        assert [row.next_reading for row in rows(sqlite, tables.checkpoints)] == [60, 60]


def test_a_restart_does_not_fold_a_long_dead_spell_of_learning_again(sqlite, monkeypatch):
    monkeypatch.setattr("echowatch.daemon.channel.MOST_UNSAVED_READINGS", 24)
    monkeypatch.setattr("echowatch.daemon.channel._SPREAD", 1)
    sent, fed, feed = list(acquisitions()), [], Monitor.feed
    sent[15:45] = [with_trace(a, samples=np.zeros(1500, np.float32)) for a in sent[15:45]]
    send(sqlite, sent[:45])
    assert sum(thin(sqlite, Retention(after_days=1), now=time.time() + 1e6)) == 0
    with monkeypatch.context() as patch:
        patch.setattr(Monitor, "feed", lambda *a: fed.append(a) or feed(*a))
        send(sqlite, sent[45:])
    assert len(fed) == len(sent) - 45
    assert stored_scores(sqlite) == plain_scores(sent)


def test_a_damaged_checkpoint_is_rebuilt_from_the_journal(engine):
    send(engine, acquisitions()[:80])
    with engine.begin() as connection:
        connection.execute(tables.checkpoints.update().values(state=b"rubbish"))
    send(engine, acquisitions()[80:])
    assert stored_scores(engine) == plain_scores(acquisitions())
    assert "damaged" in rows(engine, tables.baselines)[-1].why
    assert len(rows(engine, tables.alarms)) == 1


@pytest.mark.parametrize("change", [{"threshold": 50.0}, {"baselines": 30}, {"gate_s": 1e-3}])
def test_changed_settings_apply_at_once_and_keep_the_baseline_readings(sqlite, change):
    sent = acquisitions()
    send(sqlite, sent[:60])
    send(sqlite, sent[60:65], **change)
    send(sqlite, sent[65:], **change)
    assert stored_scores(sqlite) == plain_scores(sent)[:60] + plain_scores(sent, **change)[60:]
    _, second = rows(sqlite, tables.baselines)
    assert second.first_reading == 0 and next(iter(change)) in second.why
    assert len(rows(sqlite, tables.portraits)) == 2


def test_a_mistyped_setting_once_corrected_leaves_damage_as_damage(sqlite):
    sent = acquisitions()
    send(sqlite, sent[:80])
    send(sqlite, sent[80:85], frequency_hz=235_000)
    assert [channel.state for channel in rows(sqlite, tables.channels)] == ["not_monitored"]
    send(sqlite, sent[85:])
    assert stored_scores(sqlite)[80:] == plain_scores(sent)[85:]
    assert [row.first_reading for row in rows(sqlite, tables.baselines)] == [0, 0, 0]


def test_a_baseline_completed_while_a_bug_had_the_channel_out_is_saved(sqlite, monkeypatch):
    sent = acquisitions()
    with monkeypatch.context() as patch:
        patch.setattr(Monitor, "feed", lambda *_: 1 / 0)
        send(sqlite, sent[:50])
    send(sqlite, sent[50:51])
    [baseline], [checkpoint] = rows(sqlite, tables.baselines), rows(sqlite, tables.checkpoints)
    assert (baseline.learnt_reading, checkpoint.next_reading) == (plant.BASELINES - 1, 50)
    send(sqlite, sent[51:])
    assert stored_scores(sqlite) == plain_scores(sent)[50:]


def test_a_wave_speed_from_the_settings_locates_the_alarm(sqlite):
    sent = [
        with_trace(a, setup=replace(a.traces[0].setup, wave_speed_m_s=None)) for a in acquisitions()
    ]
    send(sqlite, sent[:80])
    send(sqlite, sent[80:], wave_speed_m_s=3240)
    [alarm] = rows(sqlite, tables.alarms)
    assert alarm.distance_m == pytest.approx(plant.DISTANCE_M, abs=0.15)


def test_a_vibration_channel_is_journalled_for_tracking(engine):
    [report] = ingest(engine, "north", "beam", acquisitions()[:3], settings(kind="vibration"))
    [channel] = rows(engine, tables.channels)
    assert (report.tracked, channel.kind, channel.readings) == (True, "vibration", 3)
    assert stored_scores(engine) == []
