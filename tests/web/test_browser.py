import re
import sys
from datetime import UTC, datetime

import httpx
from playwright.sync_api import expect

from echowatch.monitor.layout import Landmark, Layout
from echowatch.settings.service import Http
from echowatch.store import tables
from echowatch.store.alarms_silence import raise_silence
from tests.fixtures.browser import served
from tests.fixtures.servers import Server
from tests.web.plant import START, enrol, raise_alarm

PATIENT = {"timeout": 60_000}
INKED = """canvas => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return pixels.some((red, i) => i % 4 === 0 && red > 150 && pixels[i + 1] < 110);
}"""


class Demo(Server):
    def command(self):
        return [sys.executable, "-m", "echowatch", "demo", "--http", f"127.0.0.1:{self.port}"]

    def answers(self):
        url = f"http://127.0.0.1:{self.port}/readyz"
        return super().answers() and httpx.get(url, trust_env=False, timeout=60).is_success


def test_from_the_demos_fleet_to_an_acknowledged_alarm(tab, tmp_path):
    with Demo() as demo:
        url = f"http://127.0.0.1:{demo.port}/"
        tab.goto(url)
        # The page is loaded once, before the alarm: it has to bring the news by itself.
        tab.get_by_role("link", name=re.compile(r"Damage at .8\.\d+ m")).click(timeout=180_000)
        expect(tab.locator("h1")).to_contain_text("Damage at")
        assert tab.locator('[data-key="Score"] canvas').evaluate(INKED)

        tab.get_by_label("Note").fill("Scaffold ordered")
        tab.get_by_label("Your name").fill("day shift")
        tab.get_by_role("button", name="Acknowledge").click()
        entry = tab.locator("#history li", has_text="Acknowledged by day shift")
        expect(entry).to_contain_text("Scaffold ordered", **PATIENT)

        with tab.expect_download() as download:
            tab.get_by_role("link", name="Download report").click()
        download.value.save_as(tmp_path / "alarm.html")
        tab.goto((tmp_path / "alarm.html").as_uri())
    expect(tab.locator("#history")).to_contain_text("Scaffold ordered")
    assert tab.locator('[data-key="Score"] canvas').evaluate(INKED)
    assert tab.errors == []
    assert [asked for asked in tab.requested if not asked.startswith(url)] == [tab.url]


def test_a_live_page_keeps_what_is_typed_and_admits_when_it_is_stale(store, tab):
    enrol(store)
    raise_alarm(store)
    with served(store) as client:
        tab.goto(f"{client.base_url}/alarms/1")
        tab.get_by_role("button", name="Close").click()
        expect(tab.locator("#respond")).to_contain_text("Give a reason", **PATIENT)
        tab.get_by_label("Note").fill("half a thou")
        client.post("/api/v1/alarms/1/acknowledge", json={"who": "night shift"})
        expect(tab.locator("#history")).to_contain_text("night shift", **PATIENT)
        expect(tab.get_by_role("button", name="Acknowledge")).to_be_hidden()
        expect(tab.get_by_label("Note")).to_be_focused()
        expect(tab.get_by_label("Note")).to_have_value("half a thou")
        tab.get_by_role("button", name="Shelve", exact=True).click()
        expect(tab.locator("#summary")).to_contain_text("Shelved Until", **PATIENT)
    expect(tab.locator("#stale")).to_contain_text("The daemon is not answering", **PATIENT)


def test_a_failed_gateways_alarms_are_acknowledged_together(store, client, tab):
    now = datetime.now(UTC)
    with store.begin() as connection:
        for key in [("north", "a"), ("north", "b"), ("north", "c"), ("south", "d")]:
            raise_silence(connection, key, now, "Nothing for 3 h.", now)
    tab.goto(f"{client.base_url}/alarms/1")
    expect(tab.locator(".bar .tag")).to_have_text("4")
    tab.get_by_label("Also the 2 others").check()
    tab.get_by_role("button", name="Acknowledge").click()
    expect(tab.locator(".bar .tag")).to_have_text("1", **PATIENT)
    assert client.get("/api/v1/alarms").json()[0]["sensor"] == "d"


def test_signing_in_returns_to_the_page_that_was_asked_for(store, tab):
    raise_alarm(store)
    http = Http(users={"control-room": {"password": "long enough", "role": "operator"}})
    with served(store, http) as client:
        tab.goto(f"{client.base_url}/alarms/1")
        tab.get_by_label("Name").fill("control-room")
        tab.get_by_label("Password").fill("long enough")
        tab.get_by_role("button", name="Sign in").click()
        tab.get_by_role("button", name="Acknowledge").click()
        expect(tab.locator("#history")).to_contain_text("Acknowledged by control-room", **PATIENT)
        tab.get_by_role("button", name="Sign out").click()
        expect(tab.locator("h1")).to_have_text("Sign in")
    assert tab.errors == []


def test_names_and_notes_stay_text(store, client, tab):
    text = "</script></title>\"'><u id=marked>{{ 7 * 7 }}"
    enrol(store)
    with store.begin() as connection:
        layout = Layout(landmarks=(Landmark(text, 1.0),))
        connection.execute(tables.sensors.update().values(site=text, name=text))
        connection.execute(tables.channels.update().values(name=text, reason=text))
        connection.execute(tables.sensors.update().values(layout=layout))
        connection.execute(tables.readings.update().values(wave_speed_m_s=3000.0))
        row = {"received_at": START, "topic": text, "reason": text, "size_bytes": 1}
        connection.execute(tables.rejections.insert().values(payload=text.encode(), **row))
    raise_alarm(store, text, text, channel=text, detail=text, landmark=text, distance_m=1.0)
    client.post("/api/v1/alarms/1/note", json={"who": text, "why": text})
    for path in ("/", "/sensors/1", "/channels/1", "/alarms", "/alarms/1", "/rejections"):
        tab.goto(str(client.base_url.copy_with(path=path, params={"find": text})))
        tab.evaluate("refresh()")
        expect(tab.locator("main")).to_contain_text(text)
        expect(tab.locator("#marked")).to_have_count(0)
    tab.goto("about:blank")
    tab.set_content(client.get("/alarms/1/report").text)
    expect(tab.locator("#history")).to_contain_text(text)
    expect(tab.locator("#marked")).to_have_count(0)
    assert tab.errors == []
