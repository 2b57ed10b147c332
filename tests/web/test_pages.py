import re
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice

import numpy as np
import pytest
from prometheus_client import CollectorRegistry
from sqlalchemy import select

from echowatch.acquisition import Acquisition, Setup, Trace
from echowatch.daemon.notify_metrics import NotifyMetrics
from echowatch.monitor.outcome import AlarmKind
from echowatch.settings import settings_from
from echowatch.simulate.climate import Random
from echowatch.simulate.conditions import LABORATORY
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.scenarios import SCENARIOS
from echowatch.simulate.simulation import Simulation
from echowatch.store import alarms, tables
from echowatch.store.alarms_silence import raise_silence
from echowatch.store.baselines import add_baseline
from tests.fixtures.browser import served
from tests.fixtures.daemon import ingest
from tests.web.plant import PAGE, START, enrol, plots_in, raise_alarm, text_of

WELD = {"layout": {"landmarks": [{"name": "weld A", "distance_m": 5.0}]}}


def damaged_pipe(readings):
    pipe = Pipe([Defect(120, distance_m=8.6, percent=1)])
    return list(
        Simulation(pipe, Random(50, 60), LABORATORY, start_time=START).acquisitions(readings)
    )


def settings_for(sensor):
    return settings_from({"sensors": {"north/ring": sensor}})


def test_a_channel_and_its_alarm_plot_what_is_stored(engine):
    sent = damaged_pipe(150)
    ingest(engine, "north", "ring", sent, settings_for(WELD))
    with engine.connect() as connection:
        latest = connection.execute(select(tables.results).filter_by(reading=149)).one()
    with served(engine) as client:
        channel, alarm, report = (
            client.get(path).text for path in ("/channels/1", "/alarms/1", "/alarms/1/report")
        )
        assert len(plots_in(client.get("/channels/1?last=10").text)["Peak score"]["xs"]) == 10
    plots = plots_in(channel)
    assert all(plot[axis]["unit"] for plot in plots.values() for axis in "xy")
    assert {"Sensitivity", "Temperature coverage"} < plots.keys()
    score = plots["Score"]
    assert np.nanmax(score["series"]["Score"]) == latest.score.max()
    assert score["xs"][np.nanargmax(score["series"]["Score"])] == pytest.approx(8.6, abs=0.15)
    assert [mark["x"] for mark in score["marks"]] == pytest.approx([5, 8.6], abs=0.15)
    assert np.allclose(plots["Residual"]["series"]["Latest"], np.abs(latest.residual))
    waveform = plots["Waveform and baseline"]["series"]["Reading"]
    assert np.array_equal(waveform, sent[-1].traces[0].samples)
    over = plots["Score through time"]["heat"][:, latest.score.argmax()] >= 128
    assert over[-20:].all()
    assert not over[:10].any()
    evidence = plots_in(alarm)
    assert evidence["Growth"]["series"]["Size"][-1] > 0
    for residual in (plots["Residual"], evidence["Residual"]):
        echo = residual["series"]["When found"]
        assert residual["xs"][echo.argmax()] == pytest.approx(8.6, abs=0.2)
        assert echo.max() == pytest.approx(evidence["Growth"]["series"]["Size"][-1], rel=0.4)
    assert evidence.keys() == plots_in(report).keys()
    assert "weld A" in text_of(alarm)
    assert "Growth None seen" in text_of(alarm)
    assert re.search(r"Raised At 8\.\d+ m\. [\d.]+ times the noise", text_of(alarm))


def test_growth_is_the_latest_size_over_the_first(store, client):
    pipe = Pipe([Defect(at, distance_m=8.6, percent=1) for at in (120, 150)])
    simulation = Simulation(pipe, Random(50, 60), LABORATORY, start_time=START)
    ingest(store, "north", "ring", simulation.acquisitions(190))
    page = client.get("/alarms/1").text
    sizes = plots_in(page)["Growth"]["series"]["Size"]
    shown = float(re.search(r"Growth . ([\d.]+)", text_of(page))[1])
    assert shown == pytest.approx(sizes[-1] / sizes[0], abs=0.06)
    assert shown == pytest.approx(2, abs=0.6)


def test_an_alarm_of_a_later_baseline_is_marked_at_its_own_readings(store, client):
    undated = [replace(each, time=3600.0 * n) for n, each in enumerate(damaged_pipe(135))]
    ingest(store, "north", "ring", undated[:10])
    with store.begin() as connection:
        add_baseline(connection, 1, "day shift", "recabled")
    ingest(store, "north", "ring", undated[10:])
    page = client.get("/alarms/1").text
    onset, _ = plots_in(page)["Score at this place"]["marks"]
    assert onset["x"] == pytest.approx(120, abs=1)
    assert f"Began about Reading {onset['x']}" in text_of(page)


def test_a_defect_behind_the_ring_is_marked_as_a_mirror_in_front(store, client):
    ingest(store, "north", "ring", damaged_pipe(2))
    raise_alarm(store, channel="backward", distance_m=-5.0)
    page = client.get("/channels/1").text
    [mark] = plots_in(page)["Waveform"]["marks"]
    assert (mark["x"], mark["style"], mark["label"][:9]) == (5, "landmark", "mirror of")
    assert 'href="/alarms/1"' in page


def test_an_alarm_keeps_its_evidence_after_a_new_baseline(store, client):
    sent = damaged_pipe(160)
    ingest(store, "north", "ring", sent[:140])
    with store.begin() as connection:
        add_baseline(connection, 1, "day shift", "repaired")
    ingest(store, "north", "ring", sent[140:])
    channel, alarm = client.get("/channels/1").text, client.get("/alarms/1").text
    assert "20 of 100 readings" in text_of(channel)
    assert "Score" not in plots_in(channel)
    assert "to 139" in text_of(alarm)
    score = plots_in(alarm)["Score"]["series"]
    assert np.nanmax(score["Score"]) > score["Threshold"][0]


def test_a_reference_echo_gives_sensitivity_in_cross_section(store, client):
    echo = {"reference_echo": {"distance_m": 5.0, "reflection_percent": 20}}
    ingest(store, "north", "ring", damaged_pipe(110), settings_for(echo))
    plot = plots_in(client.get("/channels/1").text)["Sensitivity"]
    assert plot["y"]["unit"] == "% of cross-section"
    assert 0.01 < np.nanmedian(plot["series"]["Smallest loss"]) < 0.5


def test_one_wrong_clock_does_not_stretch_the_time_axis(store, client):
    sent = damaged_pipe(115)
    sent[108] = replace(sent[108], time=5.0)
    ingest(store, "north", "ring", sent)
    plot = plots_in(client.get("/channels/1").text)["Temperature"]
    assert plot["x"]["kind"] == "time"
    assert (plot["xs"][0], plot["xs"][-1]) == (START, sent[-1].time)
    assert (np.diff(plot["xs"]) >= 0).all()


def test_a_plate_has_a_damage_map_that_peaks_at_the_pit(engine):
    plate = SCENARIOS["plant"].sensors["tank-panel"]
    sent = list(islice(plate.stream(0, START), 290, 425))
    ingest(engine, "north", "ring", sent, settings_for(plate.settings))
    with served(engine) as client:
        pages = [client.get(path).text for path in ("/sensors/1", "/alarms/1")]
        with engine.begin() as connection:
            alarms.retire_findings(connection, "north", "ring", "x", "repaired", datetime.now(UTC))
        pages.append(client.get("/alarms/1").text)
    for plot in (plots_in(page)["Damage map"] for page in pages):
        heat, x, y = plot["heat"], plot["x"], plot["y"]
        row, column = np.unravel_index(heat.argmax(), heat.shape)
        assert np.linspace(x["low"], x["high"], heat.shape[1])[column] == pytest.approx(360, abs=40)
        assert np.linspace(y["low"], y["high"], heat.shape[0])[row] == pytest.approx(200, abs=40)
        assert [mark["label"] for mark in plot["marks"]] == [*"123456", "damage"]


def test_a_loose_disc_is_named_and_its_paths_are_not_red(store, client):
    discs = {"discs": [[0, 0], [0.3, 0], [0, 0.3]], "group_speed_m_s": 5000}
    traces = tuple(Trace(name, np.ones(9, np.float32), Setup(1e6)) for name in ("1-2", "1-3"))
    ingest(store, "north", "ring", [Acquisition(traces, START)], settings_for({"layout": discs}))
    with store.begin() as connection:
        scored = tables.channels.update().values(state="monitoring", threshold=20)
        connection.execute(scored.values(peak_score=50 * tables.channels.c.id - 45))
    place = {"x_m": 0.0, "y_m": 0.3, "landmark": "disc 3"}
    raise_alarm(store, kind=AlarmKind.COUPLING, channel="1-3", **place)
    page = client.get("/sensors/1").text
    assert "Lost coupling at disc 3" in text_of(page)
    assert re.findall(r'(1-\d)</a>.*?"meter (\w*)', page, re.S) == [("1-3", "fault"), ("1-2", "")]


def test_a_ring_shows_its_landmarks_and_the_clock_position(store, client):
    trace = Trace("backward", np.ones(100, np.float32), Setup(200_000.0))
    ingest(store, "north", "ring", [Acquisition((trace,), START)], settings_for(WELD))
    raise_alarm(store, channel="backward", distance_m=-5.0, clock_hour=4.0)
    page = client.get("/sensors/1").text
    defect, weld = re.search(r'defect" cx="(.*?)%', page), re.search(r'feature" x1="(.*?)%', page)
    assert float(defect[1]) + float(weld[1]) == pytest.approx(100)
    assert float(defect[1]) < 50
    assert "rotate(120.0)" in page
    assert "4 o'clock" in text_of(page)


def test_modes_are_plotted_beside_what_was_expected(store, client):
    trace = Trace("accelerometer", np.ones(100, np.float32), Setup(1000.0))
    sent = [Acquisition((trace,), START + 3600 * n) for n in range(3)]
    ingest(store, "north", "ring", sent, settings_for({"kind": "vibration"}))
    fixed = {"channel_id": 1, "baseline_id": 1, "model": "tvar", "model_order": 8, "threshold": 20}
    with store.begin() as connection:
        for n in range(3):
            for mode, hertz in enumerate([23.0, 92.0], 1):
                row = {"reading": n, "time": START + n, "mode": mode, "score": n}
                row |= {"frequency_hz": hertz - n, "expected_hz": hertz, "damping": 0.012}
                connection.execute(tables.tracks.insert(), fixed | row)
    plots = plots_in(client.get("/channels/1").text)
    assert plots["Mode 2 frequency"]["series"]["Measured"].tolist() == [92, 91, 90]
    assert plots["Mode 2 frequency"]["series"]["Expected"].tolist() == [92, 92, 92]
    assert plots["Mode 1 score"]["series"]["Score"].tolist() == [0, 1, 2]
    raise_alarm(store, channel="accelerometer", amplitude=0.014)
    alarm = client.get("/alarms/1").text
    assert "Frequency change 1.4%" in text_of(alarm)
    assert "Mode 2 frequency" in plots_in(alarm)
    assert "90.00 Hz, with 1.2% damping" in text_of(alarm)
    assert "1.4% in frequency" in text_of(client.get("/").text)


def test_the_fleet_is_listed_worst_first(store, client):
    for name in ["a-fine", "b-faulty", "c-known", "d-damaged"]:
        enrol(store, sensor=name)
    raise_alarm(store, sensor="b-faulty", kind=AlarmKind.DEAD)
    client.post(f"/api/v1/alarms/{raise_alarm(store, sensor='c-known')}/acknowledge")
    raise_alarm(store, sensor="d-damaged")
    page = text_of(client.get("/").text)
    assert "2 alarms need attention" in page
    assert "Alarms 1 1 Rejected" in text_of(client.get("/rejections").text)
    listed = re.findall(r"\b[a-d]-\w+", page.partition("Sensors")[2])
    assert listed == ["d-damaged", "c-known", "b-faulty", "a-fine"]
    found = text_of(client.get("/?find=FINE").text).partition("Sensors")[2]
    assert re.findall(r"\b[a-d]-\w+", found) == ["a-fine"]


def test_a_silence_alarm_has_a_page_and_a_report(store, client):
    enrol(store)
    with store.begin() as connection:
        now = datetime.now(UTC)
        raise_silence(connection, ("north", "ring"), now, "nothing for 3 h", now)
    for path in ("/alarms/1", "/alarms/1/report"):
        assert "Nothing for 3 h." in text_of(client.get(path).text)
    assert "Silence" in text_of(client.get("/channels/1").text)


def test_rejections_come_newest_first_with_their_bytes_made_readable(engine):
    rows = [
        {"received_at": START, "topic": "t", "reason": f"fault {n}.", "size_bytes": 900}
        for n in range(101)
    ]
    with engine.begin() as connection:
        connection.execute(tables.rejections.insert().values(payload=b"{\xff\0" * 300), rows)
    with served(engine) as client:
        first, second = (text_of(client.get(f"/rejections?page={n}").text) for n in (1, 2))
        assert client.get("/api/v1/rejections").json()[0]["excerpt"].startswith(r"{\xff\x00{")
    assert re.findall(r"fault (\d+)", first) == [str(n) for n in range(100, 0, -1)]
    assert re.findall(r"fault (\d+)", second) == ["0"]


def test_a_flood_of_one_rejection_hides_no_other(store, client):
    row = {"received_at": START, "reason": "not JSON", "size_bytes": 1, "payload": b"x"}
    with store.begin() as connection:
        rows = [row | {"topic": topic} for topic in ["rare"] + ["flood"] * 500]
        connection.execute(tables.rejections.insert(), rows)
    page = text_of(client.get("/rejections").text)
    assert re.findall(r"\d+ times|flood|rare", page) == ["500 times", "flood", "rare"]


def test_every_page_says_when_notifications_are_not_getting_through(store):
    registry = CollectorRegistry()
    oldest_s = NotifyMetrics(registry).oldest_s
    oldest_s.labels("mail").set(3 * 3600)
    oldest_s.labels("chat").set(2)
    with served(store, registry=registry) as client:
        for path in ("/", "/rejections"):
            late = re.findall(r"receiver .(\w+). for (\d+ h)", client.get(path).text)
            assert late == [("mail", "3 h")]


def test_empty_pages_say_what_to_do_next(client):
    assert "echowatch/v1/in/SITE/SENSOR/json" in client.get("/").text
    assert "No open alarms" in client.get("/alarms").text
    assert "Nothing has been rejected" in client.get("/rejections").text
    for path in ("/channels/7", "/sensors/7", "/alarms/7", "/alarms/seven", "/docs"):
        response = client.get(path, headers=PAGE)
        assert response.status_code == 404
        assert "Go to the fleet" in response.text


@pytest.mark.parametrize("samples", [[np.nan] * 50, [3e38, -3e38] * 50, [0.0]])
def test_a_useless_reading_still_has_a_page(store, client, samples):
    trace = Trace("forward", np.array(samples, np.float32), Setup(200_000.0))
    ingest(store, "north", "ring", [Acquisition((trace,), START)])
    assert "Waveform" in plots_in(client.get("/channels/1").text)
