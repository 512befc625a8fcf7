"""One ordered map for all parallel work, whether threads, processes or a cluster do it."""

import os
import sys
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from segclust.parallel.machine import usable_cores
from segclust.parallel.threads import map_in_threads, own_threads_only

if TYPE_CHECKING:
    from segclust.core.image import Image
    from segclust.parallel.dask_cluster import Cluster

__all__ = ["Map", "Workers", "own_threads_only", "usable_cores", "workers"]

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # `map` itself, or `Workers.map`

CAN_FORK = sys.platform == "linux"  # elsewhere the system's own libraries do not survive it
FORKED_VALUES = 1 << 24  # pixels x channels of the smallest image whose tiles go to processes
WORTH_FORKING = 0.1  # seconds of work
RUN_SECONDS, LONGEST_RUN = 0.1, 16  # a process takes several quick tiles at once, since neighbours share pages
RUNS_PER_PROCESS, RUNS_AHEAD = 8, 4
MOST_TILE_THREADS = 4  # more of them only wait for the interpreter's lock
FORKED_BYTES = 130 << 20  # resident in a forked process beside its tile, the pages that it shares included


@dataclass(frozen=True)
class Workers:
    """Who does parallel work: threads by default. Processes and clusters need work and items that can be pickled."""

    jobs: int = 1
    memory: int | None = None  # bytes that the items in flight may take together
    processes: bool = False  # for many small items, whose Python would hold each other up as threads
    cluster: "Cluster | None" = None
    may_fork: bool = False  # only the owner of the process knows that no other thread holds a lock
    forks: bool = False  # see `over`
    decoding_bytes: int = 0  # what each further process takes to decode the files

    @property
    def local(self) -> "Workers":
        """Threads of this process, for work on arrays that are already here."""
        return replace(self, processes=False, cluster=None, forks=False)

    def over(self, image: "Image", frames: int = 1) -> "Workers":
        """This machine's workers for a pass over `image`, or a series of such: forked processes if that is large.

        These see all that the caller has, so only outcomes are pickled. Whatever else they change is lost,
        unless it is shared (see sharing.py).
        """
        is_large = frames * image.pixels * image.channels >= FORKED_VALUES
        if is_large and self.jobs > 1 and CAN_FORK and self.may_fork:
            return replace(self.local, forks=True)
        return replace(self.local, jobs=min(self.jobs, MOST_TILE_THREADS))

    def map(
        self, work: Callable[[Item], Outcome], items: Sequence[Item], bytes_each: int = 1
    ) -> Generator[Outcome, None, None]:
        room = self.jobs if self.memory is None else self.memory // bytes_each
        count = min(self.jobs, len(items), room)
        cores = max(os.cpu_count() or 1, 2)  # more workers than that only take turns
        if self.cluster:
            yield from self.cluster.map(work, items, room if self.memory is not None else len(items))
        elif count <= 1:
            yield from map(work, items)
        elif self.processes:
            from segclust.parallel.processes import map_in_processes

            yield from map_in_processes(work, items, count)
        elif self.forks and (children := min(count, cores, self._room_for_processes(bytes_each))) > 1:
            yield from _begin_then_fork(work, items, children)
        else:
            most = MOST_TILE_THREADS if self.forks else count
            yield from map_in_threads(work, items, min(count, most, cores))

    def _room_for_processes(self, bytes_each: int) -> int:
        """How many processes fit the budget. One takes the caller's share, as the caller only waits meanwhile."""
        each = FORKED_BYTES + self.decoding_bytes + bytes_each
        return self.jobs if self.memory is None else (self.memory + FORKED_BYTES) // each


def _begin_then_fork(work: Callable[[Any], Any], items: Sequence[Any], count: int) -> Iterator[Any]:
    """Do the first items here, which opens files and loads libraries once, and fork if the rest will take long."""
    for done, item in enumerate(items, 1):
        started = time.perf_counter()
        outcome = work(item)
        seconds = time.perf_counter() - started
        yield outcome
        left = len(items) - done
        if left > 1 and seconds * left >= WORTH_FORKING and (done > 1 or seconds > RUN_SECONDS):
            break
    else:
        return
    from segclust.parallel.processes import can_start, map_in_processes

    if not can_start():
        yield from map_in_threads(work, items[done:], min(count, MOST_TILE_THREADS))
        return
    length = max(1, min(int(RUN_SECONDS / seconds), LONGEST_RUN, left // (RUNS_PER_PROCESS * count)))
    runs = [range(start, min(start + length, len(items))) for start in range(done, len(items), length)]
    made = map_in_processes(lambda run: [work(items[at]) for at in run], runs, min(count, len(runs)), RUNS_AHEAD)
    with closing(made):
        for outcomes in made:
            yield from outcomes


@contextmanager
def workers(
    jobs: int | None = None, scheduler: str | None = None, processes: bool = False, memory: int | None = None
) -> Iterator[Workers]:
    """The workers that -j and --scheduler ask for."""
    if scheduler is None:
        yield Workers(jobs or usable_cores(), memory, processes, may_fork=True)
        return
    from segclust.parallel.dask_cluster import connected

    with connected(scheduler) as cluster:
        yield Workers(jobs or usable_cores(), memory, cluster=cluster)
