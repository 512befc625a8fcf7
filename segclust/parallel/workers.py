"""One ordered map for all parallel work, whether threads, processes or a cluster do it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from segclust.parallel.machine import usable_cores
from segclust.parallel.threads import map_in_threads, own_threads_only

if TYPE_CHECKING:
    from segclust.parallel.dask_cluster import Cluster

__all__ = ["Map", "Workers", "own_threads_only", "usable_cores", "workers"]

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # `map` itself, or `Workers.map`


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
            from segclust.parallel.processes import map_in_processes

            yield from map_in_processes(work, items, count)
        else:
            yield from map_in_threads(work, items, count)


@contextmanager
def workers(
    jobs: int | None = None, scheduler: str | None = None, processes: bool = False, memory: int | None = None
) -> Iterator[Workers]:
    """The workers that -j and --scheduler ask for."""
    if scheduler is None:
        yield Workers(jobs or usable_cores(), memory, processes)
        return
    from segclust.parallel.dask_cluster import connected

    with connected(scheduler) as cluster:
        yield Workers(jobs or usable_cores(), memory, cluster=cluster)
