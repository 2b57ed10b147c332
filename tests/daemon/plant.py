"""A small simulated pipe, and ways to see what the daemon made of it."""

from functools import cache

from sqlalchemy import select

from echowatch.monitor import Monitor
from echowatch.monitor.options import Options
from echowatch.settings import settings_from
from echowatch.simulate.climate import Random
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.store.tables import LIVE, results

BASELINES, ONSET, DISTANCE_M = 40, 70, 7.5
CONFIG = f"detector.baselines = {BASELINES}\n"
START_TIME = 1_700_000_000.0


def simulation(seed=0, onset=ONSET):
    pipe = Pipe([Defect(onset, distance_m=DISTANCE_M, percent=2)], welds_m=(5, 11), samples=1500)
    return Simulation(pipe, Random(50, 60), seed=seed, start_time=START_TIME)


@cache
def acquisitions(count=100):
    return tuple(simulation().acquisitions(count))


def settings(*layers, **detector):
    return settings_from({"detector": {"baselines": BASELINES} | detector}, *layers)


def rows(engine, table, **where):
    with engine.connect() as connection:
        query = select(table).filter_by(**where).order_by(*table.primary_key)
        return connection.execute(query).all()


def facts(result):
    """What an Outcome and a row of results have in common, comparable to the bit."""
    arrays = [None if a is None else a.tobytes() for a in (result.residual, result.score)]
    return result.time, result.verdict, result.peak_score, result.threshold, *arrays


def stored_scores(engine, run=LIVE, **where):
    return [facts(row) for row in rows(engine, results, run=run, **where)]


def plain_scores(sent, **options):
    """From one monitor that is never stopped."""
    monitor = Monitor(sent[0].traces[0].setup, Options(**{"baselines": BASELINES} | options))
    return [facts(monitor.feed(a.traces[0].samples, a.time, a.temperature_c)) for a in sent]
