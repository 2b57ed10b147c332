"""Run independent jobs on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial

from threadpoolctl import threadpool_limits

from echowatch.errors import InputError


def spread[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job], scheduler: str | None = None
) -> Iterator[Result]:
    """Yield the results in the jobs' order. Workers must reach the same files and database."""
    run = partial(_on_one_thread, function)
    workers = min(len(jobs), os.cpu_count() or 1)
    if scheduler is None and workers < 2:
        yield from map(run, jobs)
        return
    with _cluster(scheduler) if scheduler else _cores(workers) as executor:
        yield from executor.map(run, jobs)


def _on_one_thread[Job, Result](function: Callable[[Job], Result], job: Job) -> Result:
    # Or a simulation's last digits would depend on the worker's settings.
    with threadpool_limits(1):
        return function(job)


def _cores(workers: int) -> Executor:
    # Forking would copy the progress bar's thread and any open database connection.
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))


@contextmanager
def _cluster(scheduler: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install echowatch's `cluster` extra") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from error
    with client:
        yield client.get_executor(pure=False)
