"""Raises an alarm for a sensor that stops sending, and clears it when the sensor is heard again."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import fields
from datetime import UTC, datetime

import structlog
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import SQLAlchemyError

from echowatch.daemon.silence_rhythm import Rhythm
from echowatch.store import alarms_silence as store
from echowatch.store.alarms_silence import SensorKey
from echowatch.store.alarms_text import duration
from echowatch.store.database import cause

MISSED_INTERVALS = 3
LONGEST_TICK_S = 5.0
SAVE_EVERY_S = 60.0
STATE_VERSION = 1

log = structlog.get_logger()


class SilenceWatch:
    def __init__(
        self,
        engine: Engine,
        listening: Callable[[], bool],
        min_s: float,
        interval_s: Callable[[str, str], float | None],
        sites: Sequence[str] = (),
    ) -> None:
        self._engine, self._listening, self._sites = engine, listening, sites
        self._min_s, self._configured_s = min_s, interval_s
        self._arrivals: deque[tuple[SensorKey, float, float]] = deque()
        self._rhythms: dict[SensorKey, Rhythm] = {}
        self._heard: set[SensorKey] = set()  # Since the last commit.
        self._unsaved_s = 0.0
        self._loaded = False
        self._busy = threading.Lock()  # A cancelled run's thread may outlive it.

    def heard(self, site: str, sensor: str, time_s: float) -> None:
        """Note a newly stored acquisition with its own time. Any thread may call this."""
        self._arrivals.append(((site, sensor), time_s, time.time()))

    async def run(self) -> None:
        tick_s = min(LONGEST_TICK_S, self._min_s / 4)
        self._loaded = False  # Another daemon may have led in the meantime.
        while True:
            listening = self._listening()
            await asyncio.sleep(tick_s)
            # Counting ticks leaves out a suspended machine and ignores a clock that is set.
            listened_s = tick_s if listening and self._listening() else 0.0
            try:
                await asyncio.to_thread(self.tick, listened_s)
            except SQLAlchemyError as error:
                log.warning("silence not checked", cause=cause(error))

    def tick(self, listened_s: float) -> None:
        """Judge every sensor after this much more listening."""
        with self._busy:
            if not self._loaded:
                self._load()
            self._advance(listened_s)
            with self._engine.begin() as connection:
                changed = self._judge(connection, datetime.now(UTC))
                if saving := changed or self._unsaved_s >= SAVE_EVERY_S:
                    self._save(connection)
            self._heard.clear()
            if saving:
                self._unsaved_s = 0.0

    def _advance(self, listened_s: float) -> None:
        self._unsaved_s += listened_s
        for rhythm in self._rhythms.values():
            rhythm.quiet_s += listened_s
        for _ in range(len(self._arrivals)):
            key, stamp, now = self._arrivals.popleft()
            self._rhythms.setdefault(key, Rhythm(now)).hear(stamp, now)
            self._heard.add(key)

    def _judge(self, connection: Connection, now: datetime) -> bool:
        silent = store.silent_sensors(connection, self._sites)
        if returned := silent & self._heard:
            store.clear_silences(connection, {key: self._limit_s(key) / 2 for key in returned}, now)
        overdue = self._overdue(sorted(self._rhythms.keys() - silent))
        for key in overdue:
            since = datetime.fromtimestamp(self._rhythms[key].heard_at, UTC)
            store.raise_silence(connection, key, since, self._detail(key), now)
        return bool(returned or overdue)

    def _overdue(self, keys: list[SensorKey]) -> list[SensorKey]:
        """Those past their limit, and their site's others that have missed a reading too.

        Sensors send at different moments of their interval. When the first of a failed gateway
        passes its limit, the last is past two thirds of it, and a healthy one is within a third.
        """
        lateness = {key: self._rhythms[key].quiet_s / self._limit_s(key) for key in keys}
        sites = {key[0] for key in keys if lateness[key] >= 1}
        return [key for key in keys if key[0] in sites and lateness[key] >= 0.5]

    def _interval_s(self, key: SensorKey) -> float:
        return self._configured_s(*key) or self._rhythms[key].usual_s

    def _limit_s(self, key: SensorKey) -> float:
        return max(MISSED_INTERVALS * self._interval_s(key), self._min_s)

    def _detail(self, key: SensorKey) -> str:
        rhythm = self._rhythms[key]
        detail = f"No reading had arrived for {duration(rhythm.quiet_s)}"
        if rhythm.learnt or self._configured_s(*key):
            return f"{detail}; one was expected at least every {duration(self._interval_s(key))}."
        return f"{detail}."

    def _load(self) -> None:
        with self._engine.connect() as connection:
            rows = store.load_rhythms(connection, self._sites)
        for site, sensor, received_at, state in rows:
            usable = state and state.pop("version") == STATE_VERSION
            rhythm = Rhythm(**state) if usable else Rhythm(received_at)
            if received_at > rhythm.heard_at:  # It was heard after the last save.
                rhythm.heard_at, rhythm.stamp, rhythm.quiet_s = received_at, None, 0.0
                self._heard.add((site, sensor))
            self._rhythms[site, sensor] = rhythm
        self._loaded = True

    def _save(self, connection: Connection) -> None:
        # Not asdict, whose deep copies of a large fleet would hold up ingest.
        version, names = {"version": STATE_VERSION}, [field.name for field in fields(Rhythm)]
        states = {
            key: {name: getattr(rhythm, name) for name in names} | version
            for key, rhythm in self._rhythms.items()
        }
        store.save_rhythms(connection, states)
