import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from echowatch.acquisition import Setup
from echowatch.errors import InputError
from echowatch.monitor import Monitor
from echowatch.monitor.alarm_rules import judge
from echowatch.monitor.layout import Layout
from echowatch.monitor.options import Options
from echowatch.monitor.outcome import ChannelState, Outcome, Verdict
from echowatch.simulate.climate import Random
from echowatch.simulate.conditions import LABORATORY
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.store.views_history import Span
from echowatch.study.report import Collector, write_report
from echowatch.study.report.collector import Thinned
from echowatch.study.report.words import figure
from tests.web.plant import plots_in, text_of


def replayed(readings):
    pipe = Pipe([Defect(120, distance_m=8.6, percent=1)])
    simulation = Simulation(pipe, Random(50, 60), LABORATORY)
    setup = simulation.setups["forward"]
    monitor, collector, findings = Monitor(setup, Options()), Collector("forward", setup), {}
    for acquisition in simulation.acquisitions(readings):
        samples, temperature_c = acquisition.traces[0].samples, acquisition.temperature_c
        outcome = monitor.feed(samples, temperature_c=temperature_c)
        collector.add(samples, outcome, temperature_c)
        events = judge(Layout(), {"forward": monitor}, {"forward": outcome}, [*findings.values()])
        findings |= {event.finding.number: event.finding for event in events}
    return [collector.finish(monitor.portrait())], list(findings.values())


def test_a_report_is_one_file_that_draws_and_zooms_offline(tmp_path, tab):
    path = tmp_path / "report.html"
    write_report(path, "<b>pipe</b>.npz", *replayed(150))
    plots = plots_in(path.read_text("utf-8"))
    assert plots["Peak score"]["x"]["label"] == "Reading"
    assert [mark["x"] for mark in plots["Score at this place"]["marks"]] == pytest.approx(
        [120, 120], abs=5
    )
    echo = plots["Residual"]["series"]["When found"]
    assert plots["Residual"]["xs"][echo.argmax()] == pytest.approx(8.6, abs=0.2)
    tab.goto(path.as_uri())
    assert tab.locator("h1").inner_text() == "Damage found"
    assert "<b>pipe</b>.npz" in tab.locator("main").inner_text()
    assert tab.locator("canvas").count() == len(plots)

    def residual():
        return tab.locator('[data-key="Residual"] canvas').evaluate("c => c.toDataURL()")

    whole, score = residual(), tab.locator('[data-key="Score"] .u-over')
    score.scroll_into_view_if_needed()
    box = score.bounding_box()
    tab.mouse.move(box["x"] + 200, box["y"] + 50)
    tab.mouse.down()
    tab.mouse.move(box["x"] + 400, box["y"] + 50, steps=3)
    tab.mouse.up()
    assert residual() != whole
    score.dblclick()
    assert residual() == whole
    assert (tab.errors, tab.requested) == ([], [path.as_uri()])


def test_a_channel_with_no_alarm_is_folded_and_draws_when_opened(tmp_path, tab):
    [record], findings = replayed(130)
    write_report(tmp_path / "two.html", "two", [replace(record, name="other"), record], findings)
    tab.goto((tmp_path / "two.html").as_uri())
    first, second = (tab.locator(f"#channel-{n} canvas").first for n in (1, 2))
    expect(second).to_be_hidden()
    tab.get_by_role("link", name="other").click()
    expect(second).to_have_js_property("width", first.evaluate("c => c.width"), timeout=60_000)
    expect(second).to_be_in_viewport()
    assert tab.errors == []


def test_a_replay_that_scored_nothing_does_not_say_all_is_well(tmp_path):
    write_report(tmp_path / "short.html", "short", *replayed(20))
    text = text_of((tmp_path / "short.html").read_text("utf-8"))
    assert "No reading could be scored" in text
    assert "No damage" not in text


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(InputError, match="absent"):
        write_report(tmp_path / "absent" / "report.html", "title", [], [])


def test_a_long_replay_is_collected_in_bounded_memory_with_its_peaks_kept(tmp_path):
    samples = np.zeros(100_000, np.float32)
    samples[54_321] = -7
    collector = Collector("long", Setup(1e6))
    for reading in range(20_000):
        score = np.full(400, 99.0 if reading == 7_777 else 1.0, np.float32)
        outcome = Outcome(
            reading, 0.0, Verdict.SCORED, ChannelState.MONITORING, None, 20.0, score[0], score=score
        )
        collector.add(samples, outcome)
    assert len(pickle.dumps(collector)) < samples.nbytes + 500_000
    write_report(tmp_path / "long.html", "long", [collector.finish(None)], [])
    plots = plots_in((tmp_path / "long.html").read_text("utf-8"))
    peaks, waveform = plots["Peak score"], plots["Waveform"]
    assert peaks["xs"][peaks["series"]["Peak"].argmax()] == 7_777
    assert waveform["xs"][waveform["series"]["Reading"].argmin()] == pytest.approx(54.321)
    assert len(waveform["xs"]) <= 4000


@given(st.lists(st.floats(0, 100), min_size=1, max_size=200), st.sampled_from([2, 4, 10]))
def test_thinning_keeps_the_order_the_peak_and_the_latest(weights, most):
    thinned = Thinned(most)
    for index, weight in enumerate(weights):
        thinned.add(index, weight)
    kept = thinned.items()
    assert kept == sorted(set(kept))
    assert min(len(weights), most // 2) <= len(kept) <= most + 1
    assert {int(np.argmax(weights)), len(weights) - 1} <= set(kept)


@given(st.integers(0, 10**7), st.integers(0, 10**7), st.integers(2, 600))
def test_stored_readings_are_sampled_evenly_up_to_the_latest(start, length, most):
    chosen = Span(1, 1, 1, None, start, start, start + length).spread(most)
    assert chosen == sorted(set(chosen))
    assert start <= chosen[0] <= chosen[-1] == start + length
    assert min(length, most // 2) <= len(chosen) <= most + 1
    assert len(set(np.diff(chosen[:-1]))) <= 1


def test_figures_read_as_people_write_them():
    values = [0.0, 0.00012345, 7.0, 21.49, 123456.7, 1e-9]
    assert [figure(v, 2) for v in values] == ["0", "0.00012", "7.0", "21", "123,457", "1e\u221209"]
