"""One ordered map for all parallel work. Results come back in order, so the worker count cannot change a sum."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from segclust.parallel.machine import usable_cores

if TYPE_CHECKING:
    from segclust.parallel.remote import Cluster

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # `map` itself, or `Workers.map`

REUSED_MEMORY = 30 << 20
BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass(frozen=True)
class Workers:
    """Threads, unless told otherwise. Processes and clusters need work, items and outcomes that can be pickled."""

    jobs: int = 1
    memory: int | None = None  # bytes that the items in flight may take together
    processes: bool = False  # for many small items, whose Python would hold each other up as threads
    cluster: "Cluster | None" = None

    @property
    def local(self) -> "Workers":
        """Threads of this process, for work on arrays that are already here."""
        return Workers(self.jobs, self.memory)

    def map(self, work: Callable[[Item], Outcome], items: Sequence[Item], bytes_each: int = 1) -> Iterator[Outcome]:
        room = self.jobs if self.memory is None else self.memory // bytes_each
        count = min(self.jobs, len(items), room)
        if self.cluster:
            yield from self.cluster.map(work, items, room if self.memory is not None else len(items))
        elif count <= 1:
            yield from map(work, items)
        elif self.processes:
            from segclust.parallel.remote import map_in_processes

            yield from map_in_processes(work, items, count)
        else:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(count) as pool:
                yield from in_order(lambda item: pool.submit(work, item), items, 2 * count)


@contextmanager
def workers(
    jobs: int | None = None, scheduler: str | None = None, processes: bool = False, memory: int | None = None
) -> Iterator[Workers]:
    """The workers that -j and --scheduler ask for."""
    if scheduler is None:
        yield Workers(jobs or usable_cores(), memory, processes)
        return
    from segclust.parallel.remote import connected

    with connected(scheduler) as cluster:
        yield Workers(jobs or usable_cores(), memory, cluster=cluster)


def in_order(submit: Callable[[Item], Any], items: Sequence[Item], ahead: int) -> Iterator[Any]:
    """The results of the futures that `submit` makes, of which at most `ahead` exist at a time."""
    pending: deque[Any] = deque()
    try:
        for item in items:
            if len(pending) >= max(ahead, 1):
                yield pending.popleft().result()
            pending.append(submit(item))
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@cache
def _reuse_memory() -> None:
    """Once glibc has freed a block this large it keeps smaller ones for reuse, and spares their page faults."""
    bytes(REUSED_MEMORY)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def own_threads_only() -> Iterator[None]:
    """Stop BLAS and OpenCV from splitting work that we have split already."""
    import cv2

    _reuse_memory()
    started_so = all(os.environ.get(name) == "1" for name in BLAS_THREAD_VARIABLES)
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with nullcontext() if started_so else _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        cv2.setNumThreads(before)
