"""Scratch room for a label image of any size."""

import threading
from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import DTypeLike

from segclust.core.image import Array, Window
from segclust.core.tiles import extent, grid, placed, within
from segclust.objects.spool import Span, Spool

CHUNK_SIDES = (32, 256, 256)

Packed = list[tuple[Window, bytes | bytearray]]


class Canvas:
    """Takes windows that do not overlap, and gives any window back to any thread. Labels compress well.

    Without a `folder` for its hidden file, it stays in memory.
    """

    def __init__(self, dtype: DTypeLike, folder: Path | None = None) -> None:
        self.dtype, self.folder = np.dtype(dtype), folder
        self._spool = Spool(folder)
        self._lock = threading.Lock()
        self._chunks: list[tuple[Window, Span]] = []
        self._bounds: Array = np.zeros(0, int)

    def __setitem__(self, window: Window, values: Array) -> None:
        self.keep(self.packed(window, values))

    def packed(self, window: Window, values: Array) -> Packed:
        """The costly half of writing, which any worker may do."""
        return [
            (placed(part, window), imagecodecs.lz4_encode(chunk.astype(self.dtype, copy=False).tobytes(), header=True))
            for part in grid(values.shape, (1, *CHUNK_SIDES)[-values.ndim :])
            if (chunk := values[part]).any()
        ]

    def keep(self, packed: Packed) -> None:
        with self._lock:
            self._chunks += [(place, self._spool.add(data)) for place, data in packed]

    def __getitem__(self, window: Window) -> Array:
        """What was never written is 0, and so is what lies outside the image."""
        values = np.zeros(extent(window), self.dtype)
        for place, data in self._overlapping(window):
            chunk = np.frombuffer(imagecodecs.lz4_decode(data, header=True), self.dtype).reshape(extent(place))
            shared = tuple(
                slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(place, window, strict=True)
            )
            values[within(shared, window)] = chunk[within(shared, place)]
        return values

    def close(self) -> None:
        self._spool.close()

    def _overlapping(self, window: Window) -> Packed:
        with self._lock:
            if len(self._bounds) < len(self._chunks):
                added = [[(s.start, s.stop) for s in place] for place, _ in self._chunks[len(self._bounds) :]]
                self._bounds = np.append(self._bounds, added).reshape(-1, len(window), 2)
            bounds = self._bounds.reshape(-1, len(window), 2)
            overlap = (bounds[..., 0] < [s.stop for s in window]) & (bounds[..., 1] > [s.start for s in window])
        chunks = (self._chunks[index] for index in np.flatnonzero(overlap.all(axis=1)))
        return [(place, self._spool[span]) for place, span in chunks]


def framed(window: Window) -> Window:
    """The window with one more pixel all round, even beyond the image."""
    return tuple(slice(s.start - 1, s.stop + 1) for s in window)


def beside(frame: Array, step: Array | tuple[int, ...] | int = 0) -> Array:
    """Of the values of a framed window, each inner pixel's neighbour at `step`."""
    steps = np.broadcast_to(step, frame.ndim)
    return frame[tuple(slice(1 + by, size - 1 + by) for by, size in zip(steps, frame.shape, strict=True))]
