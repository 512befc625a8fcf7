"""The ordered map in threads, and the libraries' own thread pools, which must not compete with it."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from segclust.parallel.ordered import in_order

REUSED_MEMORY = 30 << 20
BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_counting, _holders, _limits = threading.Lock(), 0, ExitStack()


def _renew_lock() -> None:
    """Replace the lock in a forked child, since another thread may have held it at the fork."""
    global _counting
    _counting = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def map_in_threads(work: Callable[[Any], Any], items: Sequence[Any], count: int) -> Iterator[Any]:
    pool = ThreadPoolExecutor(count)
    try:
        yield from in_order(lambda item: pool.submit(work, item), items, 2 * count)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def own_threads_only() -> Iterator[None]:
    """Stop BLAS and OpenCV from splitting work that we have split already.

    Their limits belong to the process, so the first thread to come in sets them and the last to leave restores them.
    """
    global _holders
    with _counting:
        if not _holders:
            _limit_libraries()
        _holders += 1
    try:
        yield
    finally:
        with _counting:
            _holders -= 1
            if not _holders:
                _limits.close()


def _limit_libraries() -> None:
    import cv2

    _reuse_memory()
    _limits.callback(cv2.setNumThreads, cv2.getNumThreads())
    cv2.setNumThreads(1)
    if any(os.environ.get(name) != "1" for name in BLAS_THREAD_VARIABLES):
        limiter = _in_own_thread(lambda: _thread_pools().limit(limits=1, user_api="blas"))
        _limits.callback(_in_own_thread, limiter.restore_original_limits)


def _in_own_thread(call: Callable[[], Any]) -> Any:
    """Call this in a thread that then ends.

    threadpoolctl lets only one living thread change OpenBLAS's limit, and ties other libraries' limits to the thread
    that set them. The caller's thread that restores a limit need not be the one that set it.
    """
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


@cache
def _reuse_memory() -> None:
    """Free one large block, after which glibc keeps smaller ones for reuse and spares their page faults."""
    bytes(REUSED_MEMORY)


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
