import getpass
import json
import sys
from datetime import UTC, datetime, timedelta

import pytest

from echowatch.cli.main import main
from tests.alarms.support import DEAD, DEFECT, USES_APPRISE, apply
from tests.fixtures.monitoring import Webhook
from tests.fixtures.servers import migrated

pytestmark = USES_APPRISE


@pytest.fixture
def run(sqlite_url, monkeypatch, capsys):
    with migrated(sqlite_url) as engine:
        apply(engine, DEFECT)
        apply(engine, DEAD, sensor="ring-2")

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["echowatch", "alarms", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed
        return printed.err if status == 2 else printed.out

    monkeypatch.setenv("ECHOWATCH_DATABASE", sqlite_url)
    return run


def test_an_alarm_from_raised_to_closed(run):
    assert "Damage at north/ring-1, 12.40 m" in run().splitlines()[1]
    assert "is acknowledged" in run("acknowledge", "1")
    assert "is shelved until" in run("shelve", "1", "--until", "36 H", "--why", "no scaffold yet")
    until = datetime.fromisoformat(json.loads(run("--json"))[0]["shelved_until"])
    assert abs(until - datetime.now(UTC) - timedelta(hours=36)) < timedelta(minutes=5)
    run("unshelve", "1")
    run("note", "1", "--why", "\x1b[2J[bold]1.2 mm\nlost")
    run("close", "1", "2", "--why", "repaired", "--who", "fitter")
    assert run() == "No open alarms.\n"
    assert [alarm["id"] for alarm in json.loads(run("--all", "--sensor=ring-2", "--json"))] == [2]
    trail = json.loads(run("show", "1", "--json"))["history"]
    assert [entry["who"] for entry in trail] == ["echowatch", *[getpass.getuser()] * 4, "fitter"]
    assert " [2J[bold]1.2 mm lost" in run("show", "1")


def test_the_database_may_be_named_before_or_after_the_action(run, sqlite_url, monkeypatch):
    monkeypatch.setenv("ECHOWATCH_DATABASE", f"{sqlite_url}.absent")
    assert "no echowatch database" in run("acknowledge", "1", status=2)
    run("--database", sqlite_url, "acknowledge", "1")
    run("acknowledge", "2", "--database", sqlite_url)


def test_a_refusal_changes_nothing(run):
    assert "there is no alarm 3" in run("acknowledge", "1", "3", status=2)
    assert "is raised, so it cannot be unshelved" in run("unshelve", "1", status=2)
    assert "what is listed" in run("--sensor=ring-2", "acknowledge", "1", status=2)
    assert "--json is for" in run("--json", "acknowledge", "1", status=2)
    for until in ("soon", "8", "03/04/2027", "999999w"):
        assert "such as" in run("shelve", "1", "--until", until, "--why", "x", status=2)
    assert {alarm["state"] for alarm in json.loads(run("--json"))} == {"raised"}


def test_receivers_can_be_tried(run, webhook, monkeypatch):
    assert "no receiver" in run("test", status=2)
    with Webhook(401) as refusing:
        monkeypatch.setenv("ECHOWATCH_NOTIFY__RECEIVERS__BAD", f"json://{refusing.address}")
        monkeypatch.setenv("ECHOWATCH_NOTIFY__RECEIVERS__GOOD", f"json://{webhook.address}")
        assert run("test", status=1) == "bad: not sent: HTTP status 401\ngood: sent\n"
    assert webhook.received[0]["title"] == "Test from echowatch"
