"""One ordered map for all parallel work. Results come back in order, so the thread count cannot change a sum."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    jobs: int = 1
    memory: int | None = None  # bytes that the items in flight may take together

    @property
    def local(self) -> "Workers":
        """Threads of this process, for work on arrays that are already here."""
        return self

    def map(self, work: Callable[[Item], Outcome], items: Sequence[Item], bytes_each: int = 1) -> Iterator[Outcome]:
        threads = min(self.jobs, len(items), self.memory // bytes_each if self.memory else self.jobs)
        if threads <= 1:
            yield from map(work, items)
            return
        pending: deque[Future[Outcome]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for item in items:
                if len(pending) == 2 * threads:
                    yield pending.popleft().result()
                pending.append(pool.submit(work, item))
            while pending:
                yield pending.popleft().result()


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def own_threads_only() -> Iterator[None]:
    """Stop BLAS and OpenCV from splitting work that we have split already."""
    import cv2

    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        cv2.setNumThreads(before)
