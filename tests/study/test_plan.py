import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from echowatch.errors import InputError
from echowatch.formats.recording import read_recording
from echowatch.monitor import Method, Monitor
from echowatch.simulate.climate import Random
from echowatch.simulate.conditions import LABORATORY
from echowatch.simulate.pipe import Defect
from echowatch.study.plan import Answer, Question, Trials
from echowatch.study.plan_trials import Echo, WarmUp, feed, learn, try_defects
from tests.study.support import record, run, run_json

pytestmark = pytest.mark.usefixtures("one_core")

SMALL = ("--length-m", 12, "--healthy", 20, "--readings", 30, "--trials", 4)


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    """The stretch spans a cycle at the far end, so an echo that did not follow it would blur."""
    path = tmp_path_factory.mktemp("plan") / "line.npz"
    return record(path, 500, climate=Random(30, 90), conditions=LABORATORY)


def trials_with(healthy_peaks=(1.0,), peaks=((1.0,),), delays=((1.0,),)):
    return Trials(Method.DEFAULT, 20, 1, 1, 0, *map(np.array, (healthy_peaks, peaks, delays)))


def test_a_branch_gives_what_a_monitor_run_from_the_start_gives(tmp_path):
    defect = Defect(130, distance_m=5.2, sigmas=2)
    sound, cracked = (
        list(read_recording(record(tmp_path / "line.npz", 170, *defects)).acquisitions())
        for defects in ([], [defect])
    )
    plain = Monitor(sound[0].traces[0].setup)
    peak = max(feed(plain, reading).peak_score or 0 for reading in cracked)
    [indication] = plain.indications

    warm_up = WarmUp(sound[0].traces[0], Question((2,)))
    learn(warm_up.monitors, iter(sound))
    [fork] = warm_up.fork_after(sound[100:130])
    pairs = zip(sound[130:], cracked[130:], strict=True)
    echo = Echo(2 * 5.2 / 3240, [(b.traces[0].samples - a.traces[0].samples) / 2 for a, b in pairs])
    trials = try_defects(fork, sound[130:], [echo], [0.01, 2])
    assert trials.delays.tolist() == [[math.inf, indication.first_reading - 129]]
    assert trials.peaks[0, 1] == pytest.approx(peak, rel=1e-3)
    assert (trials.healthy_readings, trials.false_alarms) == (70, 0)


def test_simulated_scores_are_those_of_equation_5():
    sizes = ("--sigmas", 4, "--sigmas", 0.1)
    answer = run_json("plan", *SMALL, *sizes, "--conditions", "laboratory", "--method", "classic")
    [method] = answer["methods"]
    assert (method["threshold"], method["smallest_sigmas"]) == (30, 4)
    faint, clear = method["defects"]
    assert (faint["found"], faint["median_delay"], clear["found"]) == (0, None, 1)
    assert np.median(clear["peak_score"]) == pytest.approx(30 * 4**2 / 2, rel=0.25)
    assert clear["median_delay"] == pytest.approx(2 * 30 / 4**2, abs=2)
    assert clear["amplitude"] == pytest.approx(4 * 0.0004)


def test_an_echo_added_to_a_recording_follows_its_stretch_and_has_its_size(healthy):
    options = ("--sigmas", 3, "--readings", 50, "--trials", 12, "--method", "classic")
    answer = run_json("plan", healthy, *options)
    assert answer["noise"] == pytest.approx(0.0004, rel=0.1)
    assert "from reading 300 to 450" in answer["subject"]
    [method] = answer["methods"]
    assert method["healthy_readings"] == 400
    assert np.median(method["defects"][0]["peak_score"]) == pytest.approx(50 * 3**2 / 2, rel=0.2)


def test_a_recording_that_is_not_healthy_shows_its_alarm_once(tmp_path):
    path = record(tmp_path / "line.npz", 260, Defect(190, distance_m=5.2, percent=1))
    answer = run_json("plan", path, "--sigmas", 5, "--readings", 20, "--trials", 4)
    assert answer["methods"][0]["false_alarms"] == 1
    assert "an alarm of their own at reading 19" in answer["subject"]


def test_alarms_that_would_have_come_anyway_are_not_detections():
    [method] = run_json("plan", *SMALL, "--method", "classic", "--sigmas", 0.01)["methods"]
    assert method["false_alarms"] >= 4
    assert method["defects"][0]["found"] == 0


def test_more_readings_a_year_need_a_higher_threshold():
    daily, often = (
        run_json("plan", *SMALL, "--sigmas", 1, "--interval-h", hours)["methods"][0]["threshold"]
        for hours in (24, 0.24)
    )
    assert often - daily == pytest.approx(math.log(100), abs=1)


def test_the_text_and_the_plot_cover_every_method(tmp_path):
    methods = ("--method", "default", "--method", "obs")
    text = run("plan", *SMALL, *methods, "--sigmas", 30, "--plot", tmp_path / "plan.png")
    assert "default: finds an echo of 30 sigma within 30 readings" in text
    assert "obs: finds" in text
    assert imread(tmp_path / "plan.png").std() > 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sigmas", "nan"], "--sigmas must be above 0"),
        (["--trials", 0], "--trials must be from 1"),
        (["--healthy", -1], "--healthy must be from 0"),
        (["--length-m", 1e6], "--length-m must be from"),
        (["--sample-rate-hz", 1e9], "at most 50,000 samples"),
        (["--sample-rate-hz", 3e4], "3.5 samples or more"),
        (["--frequency-hz", 1000], "six bursts long"),
        (["--channel", "line"], "needs a PATH"),
        (["--plot", "plan.txt"], "must end in .png"),
        (["--plot", "no/such/folder/plan.png"], "there is no folder"),
        (["PATH", "--length-m", 10], "for a simulation"),
        (["PATH", "--channel", "other"], "no channel is named 'other'; there are line"),
        (["PATH", "--readings", 450], "needs 550 readings .* there are 500"),
        (["PATH", "--baselines", 600], "500 readings do not hold 600 usable --baselines"),
    ],
)
def test_a_question_that_cannot_be_answered_says_why(healthy, arguments, message):
    with pytest.raises(InputError, match=message):
        run("plan", *(healthy if argument == "PATH" else argument for argument in arguments))


def test_the_smallest_size_is_reliable_and_so_is_every_larger_one():
    def smallest(*delays):
        trials = trials_with(delays=[delays])
        return Answer("", Question((1, 2, 3, 4)), 1, [trials]).smallest_sigmas(trials)

    assert smallest(9, math.inf, 4, 2) == 3
    assert smallest(9, 6, 4, math.inf) is None


def test_a_delay_counts_the_trials_that_missed():
    trials = trials_with(delays=[[3], [5], [7], [math.inf]])
    assert (trials.delay(0.5), trials.delay(0.95)) == ([5], [None])


@given(*[st.lists(st.integers(0, 30), min_size=1, max_size=50)] * 2, st.floats(0, 1))
def test_a_point_on_the_roc_curve_is_the_best_within_its_false_calls(healthy, damaged, share):
    def above(scores, threshold):
        return np.mean(np.array(scores) > threshold)

    found = trials_with(healthy, np.array(damaged)[:, None]).detection(share)[0]
    low, high = (
        max(above(damaged, h) for h in healthy if above(healthy, h) <= max(share + slack, 0))
        for slack in (-1e-9, 1e-9)
    )
    assert low <= found <= high
