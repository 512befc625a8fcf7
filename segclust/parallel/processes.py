"""The ordered map in child processes, which a signal stops without tracebacks or half-written files."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any

from segclust.core.errors import SegclustError
from segclust.parallel.ordered import in_order
from segclust.parallel.sharing import share_locks
from segclust.parallel.threads import own_threads_only

AHEAD_PER_PROCESS = 16  # so that one slow item does not leave the other processes idle
MOST_ON_WINDOWS = 61  # the system waits on no more handles at once
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
GRACE = 3  # seconds for a stopped child to clear away its drafts and hear from the pool

# In a child process:
_work: Callable[[Any], Any]
_is_working = _is_stopped = False


class _Stopped(BaseException):
    """Unwinds a child's work, past the handlers that keep one input's failure from the others."""


def can_start() -> bool:
    """Whether a pool can be started. It needs semaphores and a temporary file, which some sandboxes lack."""
    try:
        multiprocessing.get_context("fork").Lock()
        share_locks()
    except (ImportError, OSError):
        return False
    return True


def map_in_processes(
    work: Callable[[Any], Any], items: Sequence[Any], count: int, ahead: int = AHEAD_PER_PROCESS
) -> Generator[Any, None, None]:
    share_locks()
    count = min(count, MOST_ON_WINDOWS) if sys.platform == "win32" else count
    # A forked child has every library loaded already. Only on Linux is that safe.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(count, context, _become_child, (work,))

    started = False

    def submit(item: Any) -> Any:
        nonlocal started
        with nullcontext() if started else _forking():
            started = True
            return pool.submit(_do_in_child, item)

    with own_threads_only():
        try:
            yield from in_order(submit, items, ahead * count)
        except (BrokenProcessPool, _Stopped) as error:
            raise SegclustError(
                "a worker process was killed, perhaps for want of memory. Try again with fewer cores (-j)."
            ) from error
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def _forking() -> Iterator[None]:
    """Hold back stop signals during the block, since Python drops an interrupt in the middle of a fork."""
    heard: list[int] = []
    handled = list(STOP_SIGNALS) if threading.current_thread() is threading.main_thread() else []
    handled = [number for number in handled if signal.getsignal(number) is not None]  # or it could not be put back
    handlers = {number: signal.signal(number, lambda number, _: heard.append(number)) for number in handled}
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of any thread, even an idle one
            yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if heard:
            signal.raise_signal(heard[0])


def _become_child(work: Callable[[Any], Any]) -> None:
    global _work, _is_working
    _work, _is_working = work, False
    gc.freeze()  # the parent's garbage is its own: to collect it would copy its pages, and flush its files twice
    for number in STOP_SIGNALS:
        signal.signal(number, _stop)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _stop(*_: Any) -> None:
    """Unwind a child's work on a signal. To die at once would leave drafts, and perhaps half an answer."""
    global _is_stopped
    if _is_stopped:
        return
    _is_stopped = True
    if sys.platform != "win32":
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(GRACE)
    if _is_working:
        raise _Stopped


def _end_with_parent() -> None:
    """Exit when the parent does. A pool's children would otherwise wait for ever on one that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do_in_child(item: Any) -> Any:
    global _is_working
    try:
        _is_working = True
        if _is_stopped:
            raise _Stopped
        with own_threads_only():
            return _work(item)
    except SegclustError as error:
        # Once Dask is imported, causes are pickled too, and a codec's error that cannot be loaded breaks the pool.
        error.__cause__ = error.__context__ = None
        raise
    finally:
        _is_working = False
