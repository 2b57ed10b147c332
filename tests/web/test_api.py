from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

from prometheus_client import CollectorRegistry, Counter
from sqlalchemy import event

from echowatch.store.database import open_database
from echowatch.web.context import MOST_READERS
from tests.fixtures.browser import served
from tests.fixtures.servers import free_port
from tests.web.plant import PAGE, enrol, raise_alarm


def test_readiness_gives_its_reason_and_metrics_come_from_the_registry(store):
    registry, problems = CollectorRegistry(), ["the broker is down"]
    Counter("ticks", "Ticks.", registry=registry).inc(3)
    with served(store, not_ready=lambda: problems[-1], registry=registry) as client:
        assert client.get("/healthz").status_code == 200
        refused = client.get("/readyz")
        assert (refused.status_code, refused.text) == (503, "the broker is down\n")
        assert "The broker is down." in client.get("/").text
        problems.append(None)
        assert client.get("/readyz").status_code == 200
        assert "ticks_total 3.0" in client.get("/metrics").text


def test_the_lists_have_the_promised_fields(engine):
    enrol(engine)
    alarm_id = raise_alarm(engine, distance_m=8.5)
    with served(engine) as client:
        [channel], [alarm] = (client.get(f"/api/v1/{x}").json() for x in ("channels", "alarms"))
    names = {"site": "north", "sensor": "ring", "channel": "forward"}
    assert (names | {"state": "learning", "readings": 1}).items() <= channel.items()
    facts = {"id": alarm_id, "kind": "damage", "state": "raised", "distance_m": 8.5}
    assert (names | facts).items() <= alarm.items()


def test_actions_are_stored_with_who_and_why(engine):
    path = f"/api/v1/alarms/{raise_alarm(engine)}"
    with served(engine) as client:
        assert client.post(f"{path}/acknowledge").json()["state"] == "acknowledged"
        shelved = client.post(f"{path}/shelve", json={"why": "scaffold", "hours": 8}).json()
        left = datetime.fromisoformat(shelved["shelved_until"]) - datetime.now(UTC)
        assert timedelta(hours=7.9) < left <= timedelta(hours=8)
        client.post(f"{path}/close", json={"who": "day shift", "why": "repaired"})
        history = client.get(path).json()["history"]
        assert client.get("/api/v1/alarms").json() == []
        assert len(client.get("/api/v1/alarms?closed=true").json()) == 1
    assert [entry["action"] for entry in history] == ["raise", "acknowledge", "shelve", "close"]
    assert (history[-1]["who"], history[-1]["why"]) == ("day shift", "repaired")


def test_a_bad_action_names_its_fault_and_changes_nothing(store, client):
    path = f"/api/v1/alarms/{raise_alarm(store)}"
    for target, body, status, cause in [
        (f"{path}/close", "{}", 422, "reason"),
        (f"{path}/shelve", '{"why": "x"}', 422, "time at which it ends"),
        (f"{path}/shelve", '{"why": "x", "hours": NaN}', 422, "hours"),
        (f"{path}/shelve", '{"why": "x", "until": "2030-01-01T00:00:00"}', 422, "timezone"),
        (f"{path}/shelve", '{"hours": 1, "until": "2030-01-01T00:00:00Z"}', 422, "not both"),
        (f"{path}/note", '{"why": "a\\u0000b"}', 422, "NUL"),
        (f"{path}/note", '{"reason": "x"}', 422, "reason"),
        (f"{path}/note", "{", 422, "JSON"),
        (f"{path}/note", "[" * 50_000, 422, "JSON"),
        (f"{path}/note", '{"why": %s}' % ("[" * 30_000 + "]" * 30_000), 422, "why"),
        (f"{path}/note", "x" * 70_000, 413, "at most"),
        (f"{path}/acknowledge", '{"also": [99]}', 404, "no alarm 99"),
        (f"{path}/clear", "{}", 422, "operator can"),
        (f"{path}/unshelve", "{}", 409, "is raised"),
        ("/api/v1/alarms/99/acknowledge", "{}", 404, "no alarm 99"),
        (f"/api/v1/alarms/{10**30}/acknowledge", "{}", 404, "nothing"),
    ]:
        response = client.post(target, content=body, headers={"Content-Type": "application/json"})
        assert response.status_code == status, body[:80]
        assert cause in response.json()["detail"]
    assert len(client.get(path).json()["history"]) == 1


def test_a_database_outage_is_a_503_without_secrets():
    engine = open_database(f"postgresql://someone:hush-hush@127.0.0.1:{free_port()}/gone")
    with served(engine) as client:
        assert client.get("/healthz").status_code == 200
        for response in (client.get("/api/v1/channels"), client.get("/", headers=PAGE)):
            assert response.status_code == 503
            assert "database is not answering" in response.text
            assert "hush-hush" not in response.text


def test_a_crowd_of_readers_leaves_connections_for_ingest(store, client):
    in_use = []
    event.listen(store, "checkout", lambda *_: in_use.append(store.pool.checkedout()))
    with ThreadPoolExecutor(80) as crowd:
        statuses = set(crowd.map(lambda _: client.get("/").status_code, range(80)))
    assert statuses == {200}
    assert max(in_use) <= MOST_READERS
