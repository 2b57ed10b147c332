"""What one transaction has gathered, and what may be told once it is committed."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from sqlalchemy import Connection

from echowatch.store.bulk import Row, RowStream
from echowatch.store.results import Results
from echowatch.transport.receipts import Receipt, encode_receipts
from echowatch.transport.topics import receipt_topic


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

    def receipt_messages(self) -> list[tuple[str, bytes]]:
        """One topic and payload for each sensor."""
        by_sensor = defaultdict(list)
        for site, sensor, receipt in self.receipts:
            by_sensor[site, sensor].append(receipt)
        return [(receipt_topic(*key), encode_receipts(own)) for key, own in by_sensor.items()]


class Batch:
    def __init__(self, connection: Connection, readings: RowStream) -> None:
        self._connection = connection
        self.report = Report()
        self.readings = readings
        self.results = Results()
        self.rejections: list[Row] = []
        self.seen: set[tuple[int, float, int]] = set()  # Each reading's channel, time and digest.

    @property
    def connection(self) -> Connection:
        self.readings.pause()
        return self._connection
