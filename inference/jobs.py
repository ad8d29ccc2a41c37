"""Run many independent jobs: on this machine's cores, or on any `concurrent.futures` executor.

A job's result depends only on its number, never on where or in what order it ran.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, FIRST_EXCEPTION, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any

import cloudpickle
import numpy as np

from retrodict.inference.journal import Journal, Record, digest
from retrodict.inference.workers import Workers, open_workers
from retrodict.models import inputs
from retrodict.models.errors import InputError
from retrodict.models.problem import Problem

# Another process takes some seconds to start, and then runs beside this one without sharing its interpreter lock.
_WORTH_PROCESSES = 10.0
_MOST_IN_FLIGHT = 512

type Job[T] = Callable[[T], Record]


@dataclass(frozen=True)
class Crew:
    """Who does the work. With `resume`, a folder, finished jobs are kept there until the whole run ends."""

    cores: int | None = None
    executor: Executor | None = None
    resume: Path | None = None
    progress: bool = True

    @classmethod
    def of(
        cls, cores: int | None, executor: Executor | None, resume: str | PathLike[str] | None, progress: bool
    ) -> "Crew":
        if executor is not None and not isinstance(executor, Executor):
            raise InputError("executor must be a concurrent.futures.Executor. For Dask, pass client.get_executor().")
        cores = None if cores is None else inputs.whole_number("cores", cores, 1)
        return cls(cores, executor, None if resume is None else Path(resume).expanduser(), progress)

    def for_problem(self, problem: Problem) -> "Crew":
        """The user's own code need not be safe to run in threads."""
        return replace(self, cores=1) if problem.slow else self


def run_jobs[T](
    job: Job[T], items: Sequence[T], crew: Crew, journal: Journal, activity: str, holds_lock: bool = True
) -> list[Record]:
    """`job(item)` for each item that `journal` lacks. Without `holds_lock`, threads are enough to fill the cores."""
    kept = journal.finished().items()
    records = {n: record for n, record in kept if 0 <= n < len(items) and record.pop("item") == digest(items[n])}
    pending = deque(number for number in range(len(items)) if number not in records)
    with open_workers(crew.cores, crew.progress) as workers:

        def finish(number: int, record: Record) -> None:
            journal.keep(number, record | {"item": np.array(digest(items[number]))})
            records[number] = record
            workers.show(f"{activity}: {len(records):,} of {len(items):,}", len(records) / len(items))

        workers.show(activity)
        if crew.executor:
            _run_on(crew.executor, job, items, pending, finish)
        else:
            _run_here(workers, job, items, pending, finish, holds_lock)
    return [records[number] for number in range(len(items))]


def _run_on[T](
    executor: Executor, job: Job[T], items: Sequence[T], pending: deque[int], finish: Callable[[int, Record], None]
) -> None:
    packed, numbers = cloudpickle.dumps(job), iter(pending)
    flying: dict[Future[Record], int] = {}
    try:
        while True:
            for number in islice(numbers, _MOST_IN_FLIGHT - len(flying)):
                flying[executor.submit(_run_packed, packed, items[number])] = number
            if not flying:
                return
            done = wait(flying, return_when=FIRST_COMPLETED).done
            for future in sorted(done, key=lambda future: future.exception() is not None):
                finish(flying.pop(future), future.result())
    finally:
        for future in flying:
            future.cancel()


def _run_here[T](
    workers: Workers,
    job: Job[T],
    items: Sequence[T],
    pending: deque[int],
    finish: Callable[[int, Record], None],
    holds_lock: bool,
) -> None:
    """Threads start at once. In a long run, all but one of them hand their jobs to a process when it is ready."""
    helpers: dict[int, tuple[Executor, bytes, Future[Record]]] = {}

    def work(thread: int, until: Callable[[], bool] = lambda: False) -> None:
        while not until():
            try:
                number = pending.popleft()
            except IndexError:
                return
            if thread in helpers and helpers[thread][2].done() and not helpers[thread][2].exception():
                process, packed, _ = helpers[thread]
                finish(number, process.submit(_run_packed, packed, items[number]).result())
            else:
                finish(number, job(items[number]))

    total = len(pending)
    if workers.pool is None:
        return work(0)
    if holds_lock:
        work(0, until=lambda: len(pending) < total)  # the first job compiles, and the rest would only wait for it
    started, threads = monotonic(), [workers.pool.submit(work, thread) for thread in range(workers.cores)]
    with ExitStack() as stack:
        stack.callback(pending.clear)
        while (state := wait(threads, timeout=2.0, return_when=FIRST_EXCEPTION)).not_done:
            for thread in state.done:
                thread.result()
            seconds_left = (monotonic() - started) * len(pending) / (total - len(pending))
            if holds_lock and not helpers and seconds_left > _WORTH_PROCESSES:
                packed = cloudpickle.dumps(job)
                for helper in range(1, workers.cores):
                    process = stack.enter_context(_process())
                    helpers[helper] = process, packed, process.submit(_run_packed, packed, items[0])
        for thread in threads:
            thread.result()
    return None


@contextmanager
def _process() -> Iterator[Executor]:
    from loky import ProcessPoolExecutor  # unlike the standard library's, it needs no main guard in the user's script

    process = ProcessPoolExecutor(1)
    try:
        yield process
    finally:
        process.shutdown(kill_workers=True)


def _run_packed(packed: bytes, item: Any) -> Record:
    with open_workers(1, progress=False):
        return _unpacked(packed)(item)


@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Job[Any]:
    """Kept, so that a worker compiles a job's model once."""
    return cloudpickle.loads(packed)


def generator_for(seed: int, *place: int) -> np.random.Generator:
    """The random stream of one job."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))
