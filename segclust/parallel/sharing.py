"""What a process and those that it forks have in common: arrays that all can write to, and locks."""

import mmap
import os
import sys
import tempfile
import threading
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from segclust.core.image import Array

_lock_file: int | None = None  # its descriptor


def shared_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    return np.ndarray(shape, dtype, mmap.mmap(-1, max(1, prod(shape) * np.dtype(dtype).itemsize)))


def share_locks() -> None:
    """Open the file through which `SharedLock` works among processes. Call this before forking."""
    global _lock_file
    if _lock_file is None:
        with tempfile.TemporaryFile() as file:
            _lock_file = os.dup(file.fileno())


class SharedLock:
    """A lock among threads and forked processes. For those it is a byte of a file, freed if its holder is killed."""

    def __init__(self) -> None:
        self._among_threads, self._byte = threading.Lock(), int.from_bytes(os.urandom(7))

    def acquire(self, wait: bool = True) -> bool:
        if not self._among_threads.acquire(wait):
            return False
        if _lock_file is not None and sys.platform == "linux":
            import fcntl

            try:
                fcntl.lockf(_lock_file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB), 1, self._byte)
            except BlockingIOError:
                self._among_threads.release()
                return False
        return True

    def release(self, *_: object) -> None:
        if _lock_file is not None and sys.platform == "linux":
            import fcntl

            fcntl.lockf(_lock_file, fcntl.LOCK_UN, 1, self._byte)
        self._among_threads.release()

    __enter__, __exit__ = acquire, release
