"""The delivery promise under random faults, checked against a ledger kept outside the system.

Real gateway agents watch folders that fill as the run goes on. Each fault strikes while readings
are flowing, and some strike before the system has recovered from the last.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

from benchmarks.figures import Figure, main
from echowatch.formats.recording import Recording, write_recording
from echowatch.monitor import Monitor
from echowatch.monitor.alarm_rules import judge
from echowatch.monitor.finding import Change
from echowatch.monitor.layout import Layout
from echowatch.simulate.conditions import Fault, FaultKind
from echowatch.simulate.pipe import Defect, Pipe
from echowatch.simulate.simulation import Simulation
from echowatch.store.alarms_model import Action
from echowatch.store.tables import alarm_audit, alarms, channels, readings, results, sensors
from tests.fixtures.daemon import Daemon
from tests.fixtures.servers import Mosquitto, Postgres, Server, find_program, migrated, wait_until

FILE_READINGS = 130
FAULTS = ["kill daemon", "kill broker", "kill sender", "overflow", "kill database", "stall"]


class Gateway(Server):
    """`echowatch send --watch`, and the ledger of what its instrument measured."""

    def __init__(self, broker_url, name, files, seed):
        super().__init__()
        self.broker_url, self.name, self.dropped = broker_url, name, 0
        (self.folder / "in").mkdir()
        count = files * FILE_READINGS
        defects = [
            Defect(count // 2, distance_m=3, percent=1),
            Defect(3 * count // 4, count // 5, distance_m=7, percent=2),
        ]
        dead = Fault(count // 3, kind=FaultKind.DEAD, until=count // 3 + 30)
        pipe = Pipe(defects, welds_m=(5, 9), samples=1200)
        simulation = Simulation(pipe, faults=[dead], seed=seed, start_time=1e9)
        self.setup, self.ledger = simulation.setups["forward"], simulation.record(count)

    def command(self):
        options = f"--site plant --sensor {self.name} --broker {self.broker_url} --watch"
        options += " --spool spool --resend-s 1 --settle-s 0.1"
        return [sys.executable, "-m", "echowatch", "send", "in", *options.split()]

    def answers(self):
        return True

    def drop_file(self):
        ledger, rows = self.ledger, slice(self.dropped, self.dropped + FILE_READINGS)
        samples, times = ledger.samples["forward"][rows], ledger.time[rows]
        recording = Recording("forward", samples, self.setup, times, ledger.temperature_c[rows])
        write_recording(self.folder / "next.npz", recording)
        (self.folder / "next.npz").rename(self.folder / "in" / f"{self.dropped:08d}.npz")
        self.dropped += FILE_READINGS


class Rig:
    def __init__(self, stack, database, gateways, files, seed):
        self.rng = random.Random(seed)
        self.postgres = stack.enter_context(Postgres()) if database == "PostgreSQL" else None
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = self.postgres.create_database() if self.postgres else f"sqlite:///{folder}/run.db"
        self.engine = stack.enter_context(migrated(url))
        # A kill loses up to a second of this broker's state, or brings back what it had delivered.
        config = "allow_anonymous true\npersistence true\nautosave_interval 1\nsys_interval 1\n"
        self.broker = stack.enter_context(Mosquitto(f"{config}max_queued_messages 100"))
        self.daemon = stack.enter_context(Daemon(self.broker.url, url)).wait_ready()
        self.gateways = [
            stack.enter_context(Gateway(self.broker.url, f"ring-{n}", files, seed * gateways + n))
            for n in range(gateways)
        ]

    def stored(self):
        with suppress(DBAPIError), self.engine.connect() as connection:
            return connection.scalar(select(func.sum(channels.c.readings))) or 0
        return 0

    def wait_for(self, count):
        wait_until(lambda: self.stored() >= count, 180, f"{count} readings")

    def drop_files(self):
        for gateway in self.gateways:
            gateway.drop_file()

    def strike(self, fault):
        """Each fault comes with one more file for each gateway."""
        before = sum(gateway.dropped for gateway in self.gateways)
        if fault == "overflow":
            return self._overflow(before)
        if self.rng.random() < 0.75:
            self.wait_for(before)
            self.drop_files()
            time.sleep(self.rng.uniform(0.1, 0.4))  # Gateways start sending after about 0.15 s.
        else:
            self.drop_files()
            time.sleep(self.rng.uniform(0, 2))
        if fault == "stall":
            return self._stall(self.rng.choice([0.5, 1, 2, 12 * (before > 5000)]))
        victim = {
            "kill daemon": self.daemon,
            "kill broker": self.broker,
            "kill database": self.postgres,
            "kill sender": self.rng.choice(self.gateways),
        }[fault]
        victim.kill()
        return victim.start(wait=victim is not self.daemon)

    def _overflow(self, before):
        def dropped():
            ask = f"-h 127.0.0.1 -p {self.broker.port} -t $SYS/broker/publish/messages/dropped -C 1"
            return int(subprocess.check_output([find_program("mosquitto_sub"), *ask.split()]))

        self.wait_for(before)
        self.daemon.wait_ready().kill()
        seen = dropped()
        self.drop_files()
        wait_until(lambda: dropped() > seen, what="the broker to drop messages")
        self.daemon.start(wait=False)

    def _stall(self, seconds):
        if self.postgres:
            self.postgres.pause()
            time.sleep(seconds)
            self.postgres.resume()
            return
        with self.engine.connect() as blocker:
            blocker.exec_driver_sql("BEGIN IMMEDIATE")
            time.sleep(seconds)


def audit(connection, gateway):
    """Compare a sensor's rows with the ledger, and with a fold that never saw a fault."""
    own = select(channels.c.id).join(sensors).where(sensors.c.name == gateway.name)
    channel = {"channel_id": connection.scalar(own)}
    journal, scores = (
        connection.execute(select(table).filter_by(**channel).order_by(table.c.reading)).all()
        for table in (readings, results)
    )
    ledger = gateway.ledger
    sent = list(
        zip(ledger.time, ledger.temperature_c, map(bytes, ledger.samples["forward"]), strict=True)
    )
    kept = Counter((row.time, row.temperature_c, bytes(row.samples)) for row in journal)
    tally = Counter(
        sent=len(sent),
        lost=len(set(sent) - set(kept)),
        twice=len(journal) - len(kept),
        invented=len(set(kept) - set(sent)),
        late=sum(row.flag == "late" for row in journal),
        wrong_scores=abs(len(journal) - len(scores)),
    )
    monitor, findings, raised = Monitor(gateway.setup), {}, 0
    for row, score in zip(journal, scores, strict=False):
        outcome = monitor.feed(row.samples, row.time, row.temperature_c)
        tally["wrong_scores"] += not all(
            np.array_equal(getattr(outcome, name), getattr(score, name))
            for name in ("verdict", "threshold", "residual", "score")
        )
        known = list(findings.values())
        for event in judge(Layout(), {"forward": monitor}, {"forward": outcome}, known):
            findings[event.finding.number] = event.finding
            raised += event.change is Change.RAISED
    own_alarms = (alarms.c.sensor == gateway.name) & alarms.c.finding.is_not(None)
    found = connection.scalars(select(alarms.c.finding).where(own_alarms)).all()
    calls = select(func.count()).join_from(alarms, alarm_audit).where(own_alarms)
    calls = connection.scalar(calls.where(alarm_audit.c.action == Action.RAISE))
    tally["alarms"] = raised
    tally["wrong_alarms"] = len(set(found) ^ set(findings.values())) + abs(calls - raised)
    return tally


def fault_run(database, faults, gateways, seed):
    kinds = [kind for kind in FAULTS if database == "PostgreSQL" or kind != "kill database"]
    with ExitStack() as stack:
        rig = Rig(stack, database, gateways, faults, seed)
        plan = [kinds[n % len(kinds)] for n in range(faults)]
        rig.rng.shuffle(plan)
        for fault in plan:
            rig.strike(fault)
        rig.wait_for(faults * gateways * FILE_READINGS)
        rig.daemon.wait_ready().stop()
        with rig.engine.connect() as connection:
            tally = sum((audit(connection, gateway) for gateway in rig.gateways), Counter())
        tally["tracebacks"] = rig.daemon.log.count("Traceback")
        return tally


def takeover_s(frozen):
    with Mosquitto() as broker, Postgres() as postgres:
        url = postgres.create_database()
        with (
            Daemon(broker.url, url) as leader,
            Daemon(leader.wait_ready().broker_url, url) as other,
        ):
            wait_until(lambda: other.metric("echowatch_standby"))
            start = time.monotonic()
            leader.pause() if frozen else leader.kill()
            other.wait_ready()
            return time.monotonic() - start


def measure(quick: bool = False) -> list[Figure]:
    seed, figures = random.randrange(10_000), []
    for database, faults in {
        "PostgreSQL": 12 if quick else 204,
        "SQLite": 10 if quick else 40,
    }.items():
        tally = fault_run(database, faults, 4, seed)
        size = f"{faults} faults, {tally['sent']:,} acquisitions ({tally['late']:,} out of order)"
        figures.append(
            Figure(f"{database} fault run, seed {seed}", f"{size}, {tally['alarms']} alarms")
        )
        names = ("lost", "twice", "invented", "wrong_scores", "wrong_alarms", "tracebacks")
        found = ", ".join(f"{tally[name]} {name.replace('_', ' ')}" for name in names)
        figures.append(Figure("  of which", found, "none", not any(tally[n] for n in names)))
    for frozen in (False, True):
        seconds = takeover_s(frozen)
        name = f"standby ready after the leader is {'frozen' if frozen else 'killed'}"
        figures.append(Figure(name, f"{seconds:.1f} s", "<= 10 s", seconds <= 10))
    return figures


if __name__ == "__main__":
    main(measure)
