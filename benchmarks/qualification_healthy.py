"""False alarms on healthy pipes: in a plant, at looser budgets, and at temperatures never seen."""

from collections import Counter
from dataclasses import replace

from benchmarks.figures import Figure
from benchmarks.qualification_runs import Watched, seeds
from echowatch.monitor import Method, Monitor, Options
from echowatch.simulate.climate import HOURS_PER_YEAR, Commissioned, Held
from echowatch.simulate.pipe import Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.study.executor import spread
from echowatch.study.plan_trials import feed

BUDGET = Options().false_alarms_per_year
LOOSER_BUDGETS = (1, 10, 100)
RESTART_READINGS = 1000


class LooserBudget:
    """Counts alarms at another budget, on copies of a channel's monitor.

    An indication hides its neighbourhood for good, so a monitor that kept its false alarms would
    soon seem quiet. Each copy runs until its first, and the next starts at a set reading.
    """

    def __init__(self, budget):
        self.budget, self.copy, self.known = budget, None, 0
        self.alarms = self.readings = 0

    def follow(self, original, acquisition, outcome):
        if self.copy:
            self.readings += 1
            if len(feed(self.copy, acquisition).indications) > self.known:
                self.alarms, self.copy = self.alarms + 1, None
        elif original.readings % RESTART_READINGS == original.options.baselines + 1:
            options = replace(original.options, false_alarms_per_year=self.budget)
            copy = Monitor.restore(acquisition.traces[0].setup, options, original.snapshot())
            # A score that is over the threshold already crossed it in time that is not counted.
            if outcome.peak_score is not None and outcome.peak_score < copy.threshold:
                self.copy, self.known = copy, len(copy.indications)


def healthy_run(job):
    """Returns counts. The classic method stops at its first false alarm, unless it must go on."""
    seed, climate, readings, budgets, classic_to_the_end = job
    simulation = Simulation(Pipe(), climate, seed=seed)
    default, classic = Watched(simulation), Watched(simulation, method=Method.CLASSIC)
    looser = [LooserBudget(budget) for budget in budgets]
    for acquisition in simulation.acquisitions(readings):
        outcome = default.feed(acquisition)
        for other in looser:
            other.follow(default.monitor, acquisition, outcome)
        if classic_to_the_end or not classic.damage:
            classic.feed(acquisition)
    counts = Counter()
    for name, run in (("default", default), ("classic", classic)):
        counts[name, "alarms"] = len(run.damage)
        counts[name, "channels"] = int(bool(run.damage))
        counts[name, "sensor alarms"] = len(run.findings) - len(run.damage)
        counts[name, "readings"] = run.watched_readings
        counts[name, "scored"] = run.scored
    for other in looser:
        counts[other.budget, "alarms"] = other.alarms
        counts[other.budget, "readings"] = other.readings
    return counts


def in_a_plant(seed, channels, years_each):
    """One channel in six also runs at the looser budgets."""
    readings = Options().baselines + round(years_each * HOURS_PER_YEAR)
    jobs = [
        (one, Held(), readings, () if index % 6 else LOOSER_BUDGETS, False)
        for index, one in enumerate(seeds(seed, "healthy", channels))
    ]
    counts = sum(spread(healthy_run, jobs), Counter())
    years, alarms = channels * years_each, counts["default", "alarms"]
    classic = f"{counts['classic', 'channels']} of {channels} channels"
    classic += f", after {counts['classic', 'readings'] / channels:,.0f} readings on average"
    figures = [
        Figure(
            f"damage alarms in {years:g} healthy channel-years",
            f"{alarms}, on {counts['default', 'channels']} of {channels} channels",
            f"<= {BUDGET * years:g}",
            alarms <= BUDGET * years,
        ),
        Figure("  classic", classic),
        Figure("  sensor alarms", str(counts["default", "sensor alarms"])),
    ]
    for budget in LOOSER_BUDGETS:
        alarms, years = counts[budget, "alarms"], counts[budget, "readings"] / HOURS_PER_YEAR
        figures.append(
            Figure(
                f"  at a budget of {budget} a year",
                f"{alarms / years:.3g} a year ({alarms} in {years:.3g} years)",
                f"<= {3 * budget}",
                alarms <= 3 * budget * years,
            )
        )
    return figures


def at_new_temperatures(seed, channels):
    jobs = [
        (one, Commissioned(), HOURS_PER_YEAR, (), True) for one in seeds(seed, "seasons", channels)
    ]
    counts = sum(spread(healthy_run, jobs), Counter())

    def result(name):
        share = counts[name, "scored"] / counts[name, "readings"]
        return (
            share,
            f"{share:.1%} scored, false alarms on {counts[name, 'channels']} of {channels}",
        )

    share, text = result("default")
    met = share >= 0.9 and not counts["default", "alarms"]
    return [
        Figure("commissioned over 9 C, then a year over 50 C", text, ">= 90%, and none", met),
        Figure("  classic", result("classic")[1]),
    ]
