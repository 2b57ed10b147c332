"""What one transaction has gathered, and what may be told once it is committed."""

from collections import Counter
from dataclasses import dataclass, field

from sqlalchemy import Connection

from echowatch.store.bulk import Row
from echowatch.store.results import Results
from echowatch.transport.receipts import Receipt


@dataclass
class Report:
    """Nothing here is counted, published or acknowledged before the commit."""

    messages: int = 0  # How many of the offered messages, from the first, were dealt with.
    receipts: list[tuple[str, str, Receipt]] = field(default_factory=list)  # With site and sensor.
    heard: list[tuple[str, str, float]] = field(default_factory=list)  # Site, sensor and time.
    rejections: list[tuple[str, str]] = field(default_factory=list)  # Topic and reason.
    duplicates: int = 0
    missing: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)
    flags: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    tracked: bool = False  # Whether model tracking has new readings to look at.


@dataclass
class Batch:
    connection: Connection
    report: Report = field(default_factory=Report)
    readings: list[Row] = field(default_factory=list)
    results: Results = field(default_factory=Results)
    rejections: list[Row] = field(default_factory=list)
    # The channel id, time and digest of each of `readings`.
    seen: set[tuple[int, float, int]] = field(default_factory=set)
