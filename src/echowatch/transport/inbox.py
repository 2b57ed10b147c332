"""Messages that have arrived and are not yet committed."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass
from itertools import islice

# Room for a burst, which a broker with its default settings would drop.
MOST_MESSAGES = 8192
MOST_BYTES = 128 * 2**20


@dataclass(frozen=True, slots=True)
class Delivery:
    topic: str
    payload: bytes
    received_at: float
    connection: object = None  # Stands for the one that brought it.
    packet_id: int = 0  # 0 if it came at QoS 0, and so needs no acknowledgement.


class Inbox:
    """A queue that keeps a message until it is committed, so that a failed batch is tried again."""

    def __init__(self) -> None:
        self._deliveries: deque[Delivery] = deque()
        self._bytes = 0
        self.occupied = asyncio.Event()
        self.empty = asyncio.Event()
        self.empty.set()

    def __len__(self) -> int:
        return len(self._deliveries)

    @property
    def full(self) -> bool:
        return len(self._deliveries) >= MOST_MESSAGES or self._bytes >= MOST_BYTES

    @property
    def age_s(self) -> float:
        # Metrics are read from another thread, where the queue may empty at any moment.
        try:
            return max(time.time() - self._deliveries[0].received_at, 0.0)
        except IndexError:
            return 0.0

    def put(self, delivery: Delivery) -> None:
        self._deliveries.append(delivery)
        self._bytes += len(delivery.payload)
        self.empty.clear()
        self.occupied.set()

    def oldest(self, count: int) -> list[Delivery]:
        return list(islice(self._deliveries, count))

    def remove(self, count: int) -> None:
        for _ in range(count):
            self._bytes -= len(self._deliveries.popleft().payload)
        if not self._deliveries:
            self.occupied.clear()
            self.empty.set()
