"""Windows of arrays that can only be decoded a chunk at a time: strips, tiles, or the files of a stack."""

import itertools
import math
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Window
from segclust.io.streaming.mapped import MappedFile, RawArray
from segclust.parallel.sharing import SharedLock, shared_zeros

TILE_ROOM = 4 << 30  # disk for decoded tiles. A strip serves a whole row of windows, so strips are all kept
IN_FLIGHT = 4  # two threads, each with a chunk as stored and as decoded
DECODING_LOCKS = 61  # enough that workers seldom wait for another chunk than their own


class Scratch:
    """Decoded chunks in a nameless temporary file, which forked workers share.

    Chunks take turns at a slot if there are too few, and then the caller must hold that slot's lock.
    """

    def __init__(self, slots: int, chunk: tuple[int, ...], dtype: np.dtype) -> None:
        self.slots, self._chunk, self._dtype = slots, chunk, dtype
        self._bytes = math.prod(chunk) * dtype.itemsize
        self._held = shared_zeros((slots,), np.int64)  # each slot's chunk, counted from 1
        self._writing = SharedLock()
        # /tmp is often memory, which is what streaming is meant to spare.
        on_disk = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
        self._folder = "/var/tmp" if on_disk else tempfile.gettempdir()
        with self._needing_room():
            self._mapped = MappedFile(tempfile.TemporaryFile(buffering=0, dir=self._folder))  # noqa: SIM115

    def get(self, number: int, window: Window) -> Array | None:
        slot = number % self.slots
        if self._held[slot] != number + 1:
            return None
        return RawArray(self._mapped, slot * self._bytes, self._chunk, self._dtype)[window]

    def put(self, number: int, values: Array) -> None:
        slot, file = number % self.slots, self._mapped.file
        data = np.ascontiguousarray(values, self._dtype).data.cast("B")
        self._held[slot] = 0
        with self._writing, self._needing_room():
            if not file.seek(0, os.SEEK_END):
                file.truncate(self.slots * self._bytes)
            file.seek(slot * self._bytes)
            while data:
                data = data[file.write(data) :]
        self._held[slot] = number + 1

    @contextmanager
    def _needing_room(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SegclustError(
                f"{self._folder}: cannot hold the decoded image ({error.strerror}). "
                f"Set TMPDIR to a folder with {self.slots * self._bytes / 1e9:.1f} GB free."
            ) from error


class ChunkedArray:
    """An array on a regular grid of chunks, numbered in row-major order. It is indexed with one slice an axis.

    `load` gives a chunk, padded to the full chunk shape: as a RawArray if it lies ready in a file, otherwise decoded.
    Decoded chunks are kept on disk, up to `room` bytes, so that neither halos nor later passes decode them again.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        chunk: tuple[int, ...],
        dtype: np.dtype,
        load: Callable[[int], Array | RawArray],
        room: int | None = None,
    ) -> None:
        self.shape, self.dtype = shape, dtype
        self._chunk, self._load = chunk, load
        self._grid = [-(-length // step) for length, step in zip(shape, chunk, strict=True)]
        chunks = math.prod(self._grid)
        slots = chunks if room is None else min(chunks, -(-room // (math.prod(chunk) * dtype.itemsize)))
        self._scratch = Scratch(slots, chunk, dtype) if slots else None
        self._slots, self._keeps_all = slots or chunks, slots == chunks
        self._decoding = [SharedLock() for _ in range(min(DECODING_LOCKS, self._slots))]

    @classmethod
    def of_windows(
        cls,
        shape: tuple[int, ...],
        chunk: tuple[int, ...],
        dtype: np.dtype,
        read: Callable[[Window], Array],
        room: int | None = None,
    ) -> "ChunkedArray":
        """Make the array from a function that reads the window of one chunk."""
        counts = [-(-length // step) for length, step in zip(shape, chunk, strict=True)]

        def load(number: int) -> Array:
            starts = (np.array(np.unravel_index(number, counts)) * chunk).tolist()
            values = read(tuple(map(slice, starts, np.minimum(np.add(starts, chunk), shape).tolist())))
            missing = np.subtract(chunk, values.shape)
            return np.pad(values, [(0, length) for length in missing]) if missing.any() else values

        return cls(shape, chunk, dtype, load, room)

    def __getitem__(self, window: Window) -> Array:
        spans = [range(length)[cut] for length, cut in zip(self.shape, window, strict=True)]
        values = np.empty([len(span) for span in spans], self.dtype)
        busy = []
        for number, inside, target in self._overlaps(spans):
            if (part := self._read(number, inside, wait=False)) is None:  # decode another instead of waiting for it
                busy.append((number, inside, target))
            else:
                values[target] = part
        for number, inside, target in busy:
            values[target] = self._read(number, inside, wait=True)
        return values

    def _overlaps(self, spans: list[range]) -> Iterator[tuple[int, Window, Window]]:
        """Each chunk that a window touches: its number, and their common part within the chunk and the window."""
        cuts = [list(_cuts(span, step)) for span, step in zip(spans, self._chunk, strict=True)]
        for overlap in itertools.product(*cuts):
            position, inside, target = zip(*overlap, strict=True)
            yield int(np.ravel_multi_index(position, self._grid)), inside, target

    def _read(self, number: int, window: Window, wait: bool) -> Array | None:
        scratch, lock = self._scratch, self._decoding[number % self._slots % DECODING_LOCKS]
        if scratch and self._keeps_all and (kept := scratch.get(number, window)) is not None:
            return kept
        if not lock.acquire(wait):
            return None
        try:
            if scratch and (kept := scratch.get(number, window)) is not None:
                return kept
            chunk = self._load(number)
            if scratch and isinstance(chunk, np.ndarray):
                scratch.put(number, chunk)
        finally:
            lock.release()
        return chunk[window]


def on_disk(values: Array) -> ChunkedArray:
    """`values`, moved out of memory when they are first read."""
    held = [values]
    return ChunkedArray(values.shape, values.shape, values.dtype, lambda _: held.pop())


def _cuts(span: range, step: int) -> Iterator[tuple[int, slice, slice]]:
    for position in range(span.start // step, -(-span.stop // step)):
        origin = position * step
        start, stop = max(span.start, origin), min(span.stop, origin + step)
        yield position, slice(start - origin, stop - origin), slice(start - span.start, stop - span.start)
