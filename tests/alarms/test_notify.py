import asyncio
import io
import json
import logging
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from sqlalchemy import event, select
from sqlalchemy.exc import OperationalError
from structlog.testing import capture_logs

from echowatch.daemon import notify
from echowatch.daemon.notify import Notifier
from echowatch.errors import InputError
from echowatch.monitor.finding import Change, Finding
from echowatch.store import alarms, tables
from echowatch.store.alarms_model import Action
from tests.alarms.support import DEAD, DEFECT, NOW, USES_APPRISE, act, apply, drain, read
from tests.fixtures.monitoring import Webhook
from tests.fixtures.servers import wait_until

pytestmark = USES_APPRISE


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(notify, "POLL_S", 0.02)


@contextmanager
def notifying(engine, **receivers):
    """Run a notifier. Yields its registry, and what it has published."""
    registry, published, stop = CollectorRegistry(), [], threading.Event()

    async def publish(topic, payload):
        published.append((topic, json.loads(payload)))

    async def run():
        task = asyncio.create_task(notifier.run())
        await asyncio.to_thread(stop.wait)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    notifier = Notifier(engine, registry, receivers, "http://plant.example/", publish)
    thread = threading.Thread(target=asyncio.run, args=(run(),))
    thread.start()
    try:
        yield registry, published
    finally:
        stop.set()
        thread.join()


def test_people_hear_the_news_and_programs_hear_everything(engine, webhook):
    apply(engine, DEFECT)
    act(engine, 1, Action.ACKNOWLEDGE, 'crew "B"\nis on its way')
    act(engine, 1, Action.SHELVE, until=NOW + timedelta(hours=1))
    with notifying(engine, hook=f"json://{webhook.address}") as (registry, published):
        wait_until(lambda: len(webhook.received) == 2 and len(published) == 4)
        labels = {"site": "north", "sensor": "ring-1", "kind": "damage", "state": "raised"}
        assert registry.get_sample_value("echowatch_alarms", labels) == 1
    raised, expired = webhook.received
    assert raised["title"] == "Damage at north/ring-1, 12.40 m, 12 o'clock, near weld W2"
    for fact in ("1.5% of the cross-section", "2026-03-02 09:00 UTC", "plant.example/alarms/1"):
        assert fact in raised["message"]
    assert expired["title"].startswith("No longer shelved")
    assert {topic for topic, _ in published} == {"echowatch/v1/out/alarms/north"}
    events = [event for _, payload in published for event in payload["events"]]
    assert [event["action"] for event in events] == ["raise", "acknowledge", "shelve", "expire"]
    assert (events[1]["why"], events[1]["alarm"]["distance_m"]) == ('crew "B"\nis on its way', 12.4)


@pytest.fixture
def root_log(caplog):
    """caplog's own text also holds what never reaches the root logger."""
    caplog.set_level(logging.DEBUG)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


def test_a_slow_and_a_failing_receiver_hold_up_no_other(engine, webhook, root_log):
    with Webhook() as slow, Webhook(503) as failing, capture_logs() as logs:
        slow.open.clear()
        hooks = {"slow": slow, "failing": failing, "sound": webhook}
        urls = {name: f"json://u:s3cret@{hook.address}/s3cret" for name, hook in hooks.items()}
        with notifying(engine, **urls) as (registry, _):
            for number in range(3):
                apply(engine, DEFECT, number=number)
            wait_until(lambda: len(webhook.received) == 3 and len(failing.calls) > 1)
            assert (len(slow.calls), slow.received, failing.received) == (1, [], [])
            assert registry.get_sample_value("echowatch_outbox_pending", {"receiver": "slow"}) == 3
            failing.status = 200
            slow.open.set()
            wait_until(lambda: len(slow.received) == len(failing.received) == 3)
            metrics = generate_latest(registry)
    assert slow.received == webhook.received == sorted(failing.received, key=str)
    rows = read(engine, lambda connection: connection.execute(select(tables.outbox)).all())
    assert "HTTP status 503" in str(logs)
    assert "s3cret" not in f"{logs} {root_log.getvalue()} {metrics} {rows}"


def test_a_message_that_is_always_refused_holds_up_no_other(engine, webhook):
    webhook.refuses = "ring-1"
    apply(engine, DEFECT)
    apply(engine, DEAD, sensor="ring-2")
    apply(engine, DEAD, Change.CLEARED, sensor="ring-2", active=False)
    apply(engine, DEFECT, sensor="ring-3")
    with notifying(engine, hook=f"json://{webhook.address}"):
        wait_until(lambda: len(webhook.received) == 3)
        webhook.refuses = None
        wait_until(lambda: len(webhook.received) == 4)
    assert [message["title"].partition(",")[0] for message in webhook.received] == [
        "Damage at north/ring-3",
        "Dead sensor at north/ring-2",
        "Cleared: Dead sensor at north/ring-2",
        "Damage at north/ring-1",
    ]


def test_a_change_in_a_mode_is_told_as_a_share_of_its_frequency(engine):
    modal = Finding(0, DEFECT.kind, "z", ("z",), 9, DEFECT.time, 7, DEFECT.onset_time)
    apply(engine, modal, amplitude=0.015, amplitude_low=0.013, amplitude_high=0.017)
    assert "Size: frequency change 1.5% (1.3% to 1.7%)" in drain(engine)[0].body


def test_a_full_disk_does_not_repeat_a_message(engine, webhook):
    refusals = []

    def refuse(_connection, _cursor, statement, *_):
        if statement.startswith("UPDATE outbox SET attempts") and len(refusals) < 10:
            refusals.append(statement)
            raise OperationalError(statement, {}, OSError("disk full"))

    apply(engine, DEFECT)
    event.listen(engine, "before_cursor_execute", refuse)
    with notifying(engine, hook=f"json://{webhook.address}") as (registry, published):
        for receiver in ("hook", "mqtt"):
            labels = {"receiver": receiver, "result": "sent"}
            wait_until(lambda: registry.get_sample_value("echowatch_notifications_total", labels))  # noqa: B023
    assert (len(refusals), len(webhook.calls), len(published)) == (10, 1, 1)


def test_a_bad_url_is_named_and_not_quoted():
    with pytest.raises(InputError, match=r"notify\.receivers\.chat") as caught:
        Notifier(None, CollectorRegistry(), {"chat": "nonsense://s3cret"}, "", None)
    assert "s3cret" not in str(caught.value)


def test_damage_goes_first_and_a_flickering_fault_keeps_its_order(engine):
    apply(engine, DEAD)
    apply(engine, DEAD, number=2, channel="forward")
    apply(engine, DEAD, Change.CLEARED, active=False)
    apply(engine, DEAD, number=3)
    apply(engine, DEFECT)
    assert [message.title.partition(", 12")[0] for message in drain(engine)] == [
        "Damage at north/ring-1",
        "Dead sensor at north/ring-1, 2 alarms",
        "Cleared: Dead sensor at north/ring-1",
        "Dead sensor at north/ring-1",
    ]


def test_a_daemon_sends_only_for_its_own_sites(engine):
    apply(engine, DEFECT, site="north")
    apply(engine, DEFECT, site="south")
    for site in ("south", "north"):
        [message] = drain(engine, sites=[site])
        assert message.notices[0].alarm.site == site


def test_a_clock_that_is_set_back_delays_no_alarm(engine):
    apply(engine, DEFECT, now=datetime.now(UTC) + timedelta(days=365))
    assert len(drain(engine)) == 1


def test_an_alarm_that_is_rolled_back_is_not_sent(engine):
    with engine.connect() as connection:
        raised = [alarms.AlarmEvent(Change.RAISED, DEFECT)]
        alarms.apply_events(connection, "north", "ring-1", raised, NOW)
    assert drain(engine) == []
