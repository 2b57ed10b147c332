"""Outcomes as rows, gathered until they are written together."""

import math

from sqlalchemy import Connection

from echowatch.monitor.outcome import Indication, Outcome
from echowatch.store.bulk import Row, insert_rows
from echowatch.store.tables import LIVE, indications, results

_INDICATION_FIELDS = [name for name in indications.c.keys() if name in Indication.__slots__]  # noqa: SIM118


def finite(value: float | None) -> float | None:
    """SQLite would store NaN as null and PostgreSQL would not, and JSON has no word for it."""
    return float(value) if value is not None and math.isfinite(value) else None


class Results:
    def __init__(self, run: int = LIVE) -> None:
        self._run = run
        self._results: list[Row] = []
        self._indications: list[Row] = []

    def __len__(self) -> int:
        return len(self._results)

    def add(
        self,
        channel_id: int,
        baseline_id: int,
        reading: int,
        temperature_c: float | None,
        outcome: Outcome,
    ) -> None:
        self._results.append(
            {
                "channel_id": channel_id,
                "run": self._run,
                "reading": reading,
                "baseline_id": baseline_id,
                "time": outcome.time,
                "temperature_c": temperature_c,
                "verdict": outcome.verdict.value,
                "peak_score": finite(outcome.peak_score),
                "threshold": finite(outcome.threshold),
                "stretch": finite(outcome.stretch),
                "gain": finite(outcome.gain),
                "residual": outcome.residual,
                "score": outcome.score,
            }
        )
        for indication in outcome.indications:
            row = {name: getattr(indication, name) for name in _INDICATION_FIELDS}
            row |= {"baseline_id": baseline_id, "reading": reading, "time": outcome.time}
            self._indications.append(row)

    def write(self, connection: Connection) -> None:
        insert_rows(connection, results, self._results)
        insert_rows(connection, indications, self._indications)
        self._results, self._indications = [], []
