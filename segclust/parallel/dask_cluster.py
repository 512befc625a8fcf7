"""The ordered map on the workers of a Dask scheduler."""

import logging
import os
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from segclust.core.errors import SegclustError, SegclustWarning
from segclust.parallel.ordered import in_order
from segclust.parallel.threads import own_threads_only

AHEAD_PER_CLUSTER_THREAD = 4  # covers the way to the scheduler and back
PATIENCE = 3  # seconds to wait for a scheduler's answer, and then for its first worker
REPLACEMENT_TIME = 300  # seconds for a nanny or a job queue to replace the last worker


@dataclass
class Cluster:
    client: Any
    address: str
    deserted_since: float | None = None

    def map(self, work: Callable[[Any], Any], items: Sequence[Any], most_ahead: int) -> Iterator[Any]:
        """Yield the results in order. Dask drops the tasks whose futures are let go, so nothing needs cancelling."""
        import cloudpickle
        from distributed import KilledWorker

        with warnings.catch_warnings(action="ignore"):  # that the graph is large
            # Sent once. Unlike scattered data, a task's result is made again if its worker is lost.
            shared = self.client.submit(cloudpickle.loads, cloudpickle.dumps(work), pure=False)
        ahead = min(most_ahead, AHEAD_PER_CLUSTER_THREAD * sum(self.client.nthreads().values()))
        try:
            yield from in_order(partial(self._submit, shared), items, ahead, self._result)
        except KilledWorker as error:
            raise SegclustError(f"{self.address}: one task killed several workers. Give them more memory.") from error
        except ModuleNotFoundError as error:
            raise SegclustError(f"{self.address}: a worker lacks {error.name}. Install segclust on each.") from error
        except CancelledError as error:
            raise SegclustError(f"{self.address}: the scheduler was lost. Start it, and run again.") from error

    def _submit(self, work: Any, item: Any) -> Any:
        # Behind `partial`, Dask does not search the item for tasks and keys.
        return self.client.submit(partial(_do, item=item), work, key=f"segclust-{os.urandom(16).hex()}")

    def _result(self, future: Any) -> Any:
        """Wait for a result, and check meanwhile that a worker is left: Dask itself would wait in silence."""
        patience = PATIENCE
        while True:
            try:
                outcome = future.result(timeout=patience)
            except TimeoutError:
                if future.status == "error":
                    raise
                patience *= 2 if future.done() else 1  # a slow fetch must be let finish
                self._look_for_workers()
            else:
                self.deserted_since = None
                return outcome

    def _look_for_workers(self) -> None:
        remedy = f"Start some with 'dask worker {self.address}'"
        if self.client.nthreads():
            self.deserted_since = None
        elif self.deserted_since is None:
            self.deserted_since = time.monotonic()
            text = f"{self.address}: its last worker is lost. {remedy}; the run waits {REPLACEMENT_TIME} s for one."
            warnings.warn(text, SegclustWarning, stacklevel=1)
        elif time.monotonic() - self.deserted_since > REPLACEMENT_TIME:
            raise SegclustError(f"{self.address}: it has no workers left. {remedy}, and run again with --resume.")


def _do(work: Callable[[Any], Any], item: Any) -> Any:
    with own_threads_only():
        return work(item)


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError as error:
        raise SegclustError('--scheduler needs Dask. In segclust\'s folder, run: pip install ".[dask]"') from error
    with ExitStack() as stack:
        logger = logging.getLogger("distributed.client")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)  # it recovers, or we say why not in one line
        try:
            client = Client(address, timeout=PATIENCE, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise SegclustError(
                f"{address}: no Dask scheduler answers there. Check the address, or start one with 'dask scheduler'."
            ) from error
        stack.callback(client.close)
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError as error:
            raise SegclustError(f"{address}: it has no workers. Start some with 'dask worker {address}'.") from error
        yield Cluster(client, address)
