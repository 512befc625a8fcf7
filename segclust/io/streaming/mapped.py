"""Windows of uncompressed arrays in files, in bounded resident memory."""

import math
import mmap
import os
import threading
from collections.abc import Iterator
from typing import IO
from weakref import WeakSet

import numpy as np

from segclust.core.image import Array, Window

BLOCK = 2 << 20  # the most that the system maps when one byte is touched
PIECE = 16 << 20  # the longest stretch of a file that one copy touches
RESIDENT = 40 << 20  # how much of a file stays mapped
ALL_RESIDENT = 3 * RESIDENT  # and of all files together; a forked worker, being one of many, keeps to RESIDENT
_MAPPED: "WeakSet[MappedFile]" = WeakSet()
_LOCK = threading.Lock()
_FIRST_PROCESS = os.getpid()


class MappedFile:
    """A memory map that is renewed whenever much of it has been touched, because touched pages count as ours."""

    def __init__(self, file: IO[bytes], access: int = mmap.ACCESS_READ) -> None:
        self.file = file
        self._access = access
        self._map: mmap.mmap | None = None
        self._touched: set[int] = set()

    def __del__(self) -> None:
        self.file.close()

    def touch(self, offset: int, length: int) -> mmap.mmap:
        blocks = range(offset // BLOCK, (offset + length - 1) // BLOCK + 1)
        with _LOCK:
            self._touched.update(blocks)
            _MAPPED.add(self)
            most = ALL_RESIDENT if os.getpid() == _FIRST_PROCESS else RESIDENT
            if sum(len(each._touched) for each in _MAPPED) * BLOCK > most:
                evicted = list(_MAPPED)
            else:
                evicted = [self] if len(self._touched) * BLOCK > RESIDENT else []
            for each in evicted:
                each._map, each._touched = None, set()  # it goes once the last thread has finished copying from it
                _MAPPED.discard(each)
            if self._map is None:
                self._map, self._touched = mmap.mmap(self.file.fileno(), 0, access=self._access), set(blocks)
                _MAPPED.add(self)
            return self._map


class RawArray:
    """An array at `offset` in a file. It is indexed with one slice an axis, and what it gives is a copy."""

    def __init__(
        self, file: MappedFile, offset: int, shape: tuple[int, ...], dtype: np.dtype, fortran: bool = False
    ) -> None:
        self.shape, self.dtype = shape, dtype
        self._file, self._offset = file, offset
        self._strides = [
            dtype.itemsize * math.prod(shape[:axis] if fortran else shape[axis + 1 :]) for axis in range(len(shape))
        ]

    def __getitem__(self, window: Window) -> Array:
        offset, shape = self._locate(window)
        values = np.empty(shape, self.dtype.newbyteorder("="))
        for part, stored in self._pieces(offset, values):
            part[...] = stored
        return values

    def __setitem__(self, window: Window, values: Array) -> None:
        for part, stored in self._pieces(self._locate(window)[0], values):
            stored[...] = part

    def _locate(self, window: Window) -> tuple[int, list[int]]:
        spans = [range(length)[cut] for length, cut in zip(self.shape, window, strict=True)]
        offset = sum(span.start * stride for span, stride in zip(spans, self._strides, strict=True))
        return self._offset + offset, [len(span) for span in spans]

    def _pieces(self, offset: int, values: Array) -> Iterator[tuple[Array, Array]]:
        """Pair parts of `values` with their places in the file, halving until each spans little of the file."""
        reaches = [(length - 1) * stride for length, stride in zip(values.shape, self._strides, strict=True)]
        span = sum(reaches) + self.dtype.itemsize
        if span <= PIECE:
            yield values, np.ndarray(values.shape, self.dtype, self._file.touch(offset, span), offset, self._strides)
            return
        axis = reaches.index(max(reaches))
        half = values.shape[axis] // 2
        first, second = np.split(values, [half], axis)
        yield from self._pieces(offset, first)
        yield from self._pieces(offset + half * self._strides[axis], second)
