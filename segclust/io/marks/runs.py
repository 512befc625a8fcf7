"""Marks are mostly blank, so they are held as runs of one value."""

from collections.abc import Callable
from math import prod

import numpy as np

from segclust.core.image import Array, Block, Image, Window
from segclust.core.tiles import extent, grid

BAND = 1 << 20  # pixels that are read at once


class Runs(Image):
    """An image of one channel. Each run starts at a position in row-major order, and ends where the next starts."""

    channels = 1

    def __init__(self, shape: tuple[int, ...], starts: Array, values: Array) -> None:
        self.shape, self.starts, self.values, self.dtype = shape, starts, values, values.dtype

    @classmethod
    def of(cls, shape: tuple[int, ...], read: Callable[[Window], Array]) -> "Runs":
        starts, values, position = [], [], 0
        for window in grid(shape, tuple(max(1, BAND // prod(shape[axis + 1 :])) for axis in range(len(shape)))):
            flat = read(window).reshape(-1)
            changes = np.flatnonzero(np.r_[True, flat[1:] != flat[:-1]])
            starts.append(position + changes)
            values.append(flat[changes])
            position += flat.size
        return cls(shape, np.concatenate(starts), np.concatenate(values))

    @classmethod
    def of_pixels(cls, shape: tuple[int, ...], positions: Array, values: Array) -> "Runs":
        """Zero but for these pixels, whose `positions` rise."""
        starts = np.r_[0, np.column_stack([positions, positions + 1]).ravel()]
        values = np.r_[values.dtype.type(0), np.column_stack([values, np.zeros_like(values)]).ravel()]
        filled = np.diff(starts, append=prod(shape)) > 0
        return cls(shape, starts[filled], values[filled]).recoded(values[filled])

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts, append=self.pixels)

    def recoded(self, values: Array) -> "Runs":
        """The image with these values for its runs. Neighbours that become equal are joined."""
        changes = np.r_[True, values[1:] != values[:-1]]
        return Runs(self.shape, self.starts[changes], values[changes])

    def plane(self, number: int) -> "Runs":
        """One entry of the first axis."""
        start = number * prod(self.shape[1:])
        kept = slice(self._run_at(start), np.searchsorted(self.starts, start + prod(self.shape[1:])))
        return Runs(self.shape[1:], (self.starts[kept] - start).clip(0), self.values[kept])

    def at(self, positions: Array) -> Array:
        return self.values[self._run_at(positions)]

    def read(self, window: Window) -> Block:
        rows = np.ix_(*(np.arange(cut.start, cut.stop) for cut in window[:-1]), [window[-1].start])
        begins = np.ravel_multi_index(rows, self.shape).ravel()
        ends = begins + extent(window)[-1]
        first = self._run_at(begins)
        counts = np.searchsorted(self.starts, ends) - first
        runs = ranges(first, counts)
        # Where each piece of a run starts, counted along the window's own pixels.
        places = (self.starts[runs] - begins.repeat(counts)).clip(0) + (
            np.arange(len(begins)) * extent(window)[-1]
        ).repeat(counts)
        values = self.values[runs].repeat(np.diff(places, append=prod(extent(window))))
        return Block(values.reshape(*extent(window), 1))

    def _run_at(self, positions: Array | int) -> Array:
        return np.asarray(np.searchsorted(self.starts, positions, "right") - 1)


def ranges(starts: Array, lengths: Array) -> Array:
    """The numbers of several ranges, one range after the other."""
    return np.arange(lengths.sum()) + (starts - (lengths.cumsum() - lengths)).repeat(lengths)
