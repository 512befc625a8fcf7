"""The ordered map outside this process: in child processes, or on the workers of a Dask scheduler."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from segclust.core.errors import SegclustError
from segclust.parallel.workers import in_order, own_threads_only

AHEAD_PER_PROCESS = 16  # so that one slow item does not leave the other processes idle
AHEAD_PER_CLUSTER_THREAD = 4  # covers the way to the scheduler and back
PATIENCE = 3  # seconds to wait for a scheduler's answer, and then for its first worker

_work: Callable[[Any], Any]  # in a child process


def map_in_processes(work: Callable[[Any], Any], items: Sequence[Any], count: int) -> Iterator[Any]:
    # A forked child has every library loaded already. Only on Linux is that safe.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with own_threads_only(), ProcessPoolExecutor(count, context, _become_child, (work,)) as pool:
        try:
            yield from in_order(lambda item: pool.submit(_do_in_child, item), items, AHEAD_PER_PROCESS * count)
        except BrokenProcessPool as error:
            raise SegclustError(
                "a worker process was killed, perhaps for want of memory. Try again with fewer cores (-j)."
            ) from error


def _become_child(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent hears Ctrl-C, and hands out nothing more
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's children would otherwise wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do_in_child(item: Any) -> Any:
    return _do(_work, item)


def _do(work: Callable[[Any], Any], item: Any) -> Any:
    _keep_to_own_threads()
    return work(item)


@cache
def _keep_to_own_threads() -> Any:
    """For the rest of a worker's life."""
    limit = own_threads_only()
    limit.__enter__()
    return limit


@dataclass(frozen=True)
class Cluster:
    client: Any
    address: str

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], most_ahead: int) -> Iterator[Any]:
        import cloudpickle
        from distributed import KilledWorker

        with warnings.catch_warnings(action="ignore"):  # that the graph is large
            # Sent once. Unlike scattered data, a task's result is made again if its worker is lost.
            shared = self.client.submit(cloudpickle.loads, cloudpickle.dumps(work), pure=False)
        ahead = min(most_ahead, AHEAD_PER_CLUSTER_THREAD * sum(self.client.nthreads().values()))
        try:
            yield from in_order(partial(self._submit, shared), items, ahead)
        except KilledWorker as error:
            raise SegclustError(f"{self.address}: one task killed several workers. Give them more memory.") from error
        except ModuleNotFoundError as error:
            raise SegclustError(f"{self.address}: a worker lacks {error.name}. Install segclust on each.") from error
        except CancelledError as error:
            raise SegclustError(f"{self.address}: the scheduler was lost. Start it, and run again.") from error

    def _submit(self, work: Any, item: Any) -> Any:
        # Behind `partial`, Dask does not search the item for tasks and keys.
        return self.client.submit(partial(_do, item=item), work, key=f"segclust-{os.urandom(16).hex()}")


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError as error:
        raise SegclustError('--scheduler needs Dask. In segclust\'s folder, run: pip install ".[dask]"') from error
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it recovers, or we say why not in one line
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise SegclustError(
            f"{address}: no Dask scheduler answers there. Check the address, or start one with 'dask scheduler'."
        ) from error
    try:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError as error:
            raise SegclustError(f"{address}: it has no workers. Start some with 'dask worker {address}'.") from error
        yield Cluster(client, address)
    finally:
        client.close()
