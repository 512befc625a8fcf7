"""Windows of arrays that can only be decoded a chunk at a time: strips, tiles, or the files of a stack."""

import itertools
import math
import os
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Window
from segclust.io.streaming.mapped import MappedFile, RawArray

TILE_ROOM = 4 << 30  # disk for decoded tiles. A strip serves a whole row of windows, so strips are all kept
IN_FLIGHT = 4  # two threads, each with a chunk as stored and as decoded
DECODING_LOCKS = 61  # enough that threads seldom wait for another chunk than their own


class Scratch:
    """Decoded chunks in a nameless temporary file. When it is full, the one used longest ago makes room."""

    def __init__(self, slots: int, chunk: tuple[int, ...], dtype: np.dtype) -> None:
        self._capacity, self._chunk, self._dtype = slots, chunk, dtype
        self._bytes = math.prod(chunk) * dtype.itemsize
        self._slots: OrderedDict[int, int] = OrderedDict()
        self._lock = threading.Lock()
        self._mapped: MappedFile | None = None

    def get(self, number: int, window: Window) -> Array | None:
        with self._lock:
            if self._mapped is None or number not in self._slots:
                return None
            self._slots.move_to_end(number)
            return RawArray(self._mapped, self._slots[number] * self._bytes, self._chunk, self._dtype)[window]

    def put(self, number: int, values: Array) -> None:
        # /tmp is often memory, which is what streaming is meant to spare.
        folder = "/var/tmp" if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK) else tempfile.gettempdir()
        with self._lock:
            slot = len(self._slots) if len(self._slots) < self._capacity else self._slots.popitem(last=False)[1]
            try:
                if self._mapped is None:
                    self._mapped = MappedFile(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
                    self._mapped.file.truncate(self._capacity * self._bytes)
                self._mapped.file.seek(slot * self._bytes)
                self._mapped.file.write(np.ascontiguousarray(values, self._dtype).data)
                self._mapped.file.flush()
            except OSError as error:
                raise SegclustError(
                    f"{folder}: cannot hold the decoded image ({error.strerror}). "
                    f"Set TMPDIR to a folder with {self._capacity * self._bytes / 1e9:.1f} GB free."
                ) from error
            self._slots[number] = slot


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
        slots = math.prod(self._grid)
        if room is not None:
            slots = min(slots, -(-room // (math.prod(chunk) * dtype.itemsize)))
        self._keeps = slots > 0
        self._scratch = Scratch(slots, chunk, dtype)
        self._decoding = [threading.Lock() for _ in range(DECODING_LOCKS)]

    @classmethod
    def of_windows(
        cls,
        shape: tuple[int, ...],
        chunk: tuple[int, ...],
        dtype: np.dtype,
        read: Callable[[Window], Array],
        room: int | None = None,
    ) -> "ChunkedArray":
        """From a function that reads the window of one chunk."""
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
            if self._decoding[number % DECODING_LOCKS].locked():  # decode another instead of waiting for this one
                busy.append((number, inside, target))
            else:
                values[target] = self._read(number, inside)
        for number, inside, target in busy:
            values[target] = self._read(number, inside)
        return values

    def _overlaps(self, spans: list[range]) -> Iterator[tuple[int, Window, Window]]:
        """Each chunk that a window touches: its number, and their common part within the chunk and the window."""
        cuts = [list(_cuts(span, step)) for span, step in zip(spans, self._chunk, strict=True)]
        for overlap in itertools.product(*cuts):
            position, inside, target = zip(*overlap, strict=True)
            yield int(np.ravel_multi_index(position, self._grid)), inside, target

    def _read(self, number: int, window: Window) -> Array:
        with self._decoding[number % DECODING_LOCKS]:
            if (kept := self._scratch.get(number, window)) is not None:
                return kept
            chunk = self._load(number)
            if isinstance(chunk, np.ndarray) and self._keeps:
                self._scratch.put(number, chunk)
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
