"""Takes the spool's messages to the daemon, and removes each only when its receipt arrives."""

import time
from collections import Counter
from collections.abc import Callable

from echowatch.gateway.link import Link, RefusedError
from echowatch.gateway.spool import Message, Spool
from echowatch.transport.receipts import Receipt, message_id

# Mosquitto silently drops what passes 1,000 queued messages.
_WINDOW_MESSAGES, _WINDOW_BYTES = 512, 16 << 20
_RECONNECT_S = 0.5
_LONGEST_RESEND_S = 300.0

Report = Callable[[str], None]


class Courier:
    def __init__(
        self, spool: Spool, new_link: Callable[[], Link], resend_s: float, report: Report
    ) -> None:
        self.counts: Counter[str] = Counter()
        self.problem: OSError | None = None
        self.last_receipt_at = time.monotonic()
        self._spool, self._new_link, self._report = spool, new_link, report
        self._resend_s = self._wait_s = resend_s
        self._link: Link | None = None
        self._connect_at = 0.0
        self._forget_flight()

    @property
    def refused(self) -> bool:
        return isinstance(self.problem, RefusedError)

    @property
    def busy(self) -> bool:
        return self._link is not None and self._link.backed_up

    def step(self, timeout_s: float) -> None:
        """Publish what is due, then wait up to `timeout_s` for the broker."""
        if self._link is None and time.monotonic() < self._connect_at:
            time.sleep(timeout_s)
            return
        try:
            link = self._link or self._connect()
            if link.ready:
                self._resend_overdue(link)
                self._publish_new(link)
            link.exchange(timeout_s)
            self._take_news(link)
        except OSError as error:
            self._disconnected(error)

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def _connect(self) -> Link:
        self._link = self._new_link()
        self._link.connect()
        return self._link

    def _disconnected(self, error: OSError) -> None:
        if str(error) != str(self.problem):
            self._report(f"no connection to the broker: {error.strerror or error}")
        self.problem = error
        self.close()
        self._forget_flight()
        self._connect_at = time.monotonic() + _RECONNECT_S * (20 if self.refused else 1)

    def _forget_flight(self) -> None:
        """Whatever has no receipt will be published again, in its first order."""
        self._flight: dict[str, tuple[float, Message]] = {}
        self._flight_bytes = 0
        self._published = self._receipted = 0

    def _resend_overdue(self, link: Link) -> None:
        if not self._flight:
            return
        now, (published_at, oldest) = time.monotonic(), next(iter(self._flight.values()))
        silent = now - self.last_receipt_at >= self._wait_s
        # Receipts come in order. While they keep coming and skip nothing, the daemon is just slow.
        skipped = self._receipted > oldest.number
        if link.backed_up or now - published_at < self._wait_s or not (silent or skipped):
            return
        if silent and self._wait_s == self._resend_s:
            self._report(f"no receipt for {self._wait_s:g} s; is the daemon running?")
        # Copies would fill the broker's queue while the daemon is away.
        self._wait_s = min(2 * self._wait_s, max(_LONGEST_RESEND_S, self._resend_s))
        self._forget_flight()

    def _publish_new(self, link: Link) -> None:
        while len(self._flight) < _WINDOW_MESSAGES and self._flight_bytes < _WINDOW_BYTES:
            if (message := self._spool.next_after(self._published)) is None:
                return
            self._published = message.number
            name, size_bytes = message_id(message.payload), len(message.payload)
            if name in self._flight:
                self._settle(message, Receipt(name, "duplicate"))  # Its twin waits in the spool.
            elif size_bytes > (link.largest_payload_bytes or size_bytes):
                reason = f"{size_bytes:,} bytes is over the broker's max_packet_size"
                self._settle(message, Receipt(name, "rejected", reason))
            else:
                link.publish(message.payload)
                self._flight[name] = time.monotonic(), message
                self._flight_bytes += size_bytes

    def _take_news(self, link: Link) -> None:
        if self.problem and link.ready and (link.receipts or not self.refused):
            self._report("connected to the broker")
            self.problem = None
        for receipt in link.receipts:
            if flying := self._flight.pop(receipt.id, None):
                self._flight_bytes -= len(flying[1].payload)
                self._receipted = max(self._receipted, flying[1].number)
                self._settle(flying[1], receipt)
            self._wait_s = self._resend_s
        link.receipts.clear()
        if link.daemon_started and not link.backed_up:
            # What was published before it subscribed may have gone nowhere.
            link.daemon_started = False
            self._forget_flight()

    def _settle(self, message: Message, receipt: Receipt) -> None:
        self._spool.remove(message, rejected=receipt.status == "rejected")
        self.counts[receipt.status] += 1
        self.last_receipt_at = time.monotonic()
        if receipt.status == "rejected":
            self._report(f"{message.file}: rejected: {receipt.reason}")
