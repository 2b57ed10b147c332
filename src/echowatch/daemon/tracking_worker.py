"""A low-priority process that fits the models.

A thread would not do. The fits are many small NumPy calls, and ingest would queue behind them
for the interpreter's lock.
"""

import multiprocessing
import os
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import structlog

from echowatch.monitor.vibration_modes import Measured, Record, measure_modes

log = structlog.get_logger()


class WorkerGoneError(Exception):
    """The process was stopped or killed, which is no fault of the channel in hand."""


class Worker:
    """Starts at its first job, so that a site with nothing to track pays nothing."""

    def __init__(self) -> None:
        self._pipe, self._far_end = multiprocessing.Pipe()
        self._process: BaseProcess | None = None
        self._lock = threading.Lock()

    def measure(self, record: Record) -> Measured:
        """Blocks. Raises WorkerGoneError once the process has gone."""
        try:
            self._start()
            self._pipe.send(record)
            answer: Measured | str = self._pipe.recv()
        except (EOFError, OSError) as error:
            raise WorkerGoneError from error
        if isinstance(answer, str):
            # One record that breaks a fit must not hold up the rest of the journal.
            log.error("a model could not be fitted", reason=answer)
            return Measured()
        return answer

    def _start(self) -> None:
        with self._lock:
            if not self._far_end.closed:
                context = multiprocessing.get_context("spawn")
                self._process = context.Process(target=_serve, args=(self._far_end,), daemon=True)
                self._process.start()
                self._far_end.close()

    def stop(self) -> None:
        with self._lock:
            self._far_end.close()
            if self._process:
                self._process.kill()
                self._process.join()


def _serve(pipe: Connection) -> None:
    """Ends when the daemon's end of the pipe closes, as it does even at a kill."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(10)
    with suppress(EOFError, OSError):
        while True:
            pipe.send(_answer(pipe.recv()))


def _answer(record: Record) -> Measured | str:
    try:
        return measure_modes(record)
    except Exception as error:
        return repr(error)
