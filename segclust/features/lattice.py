"""A block laid out flat, so that a pixel's neighbours are fixed offsets away, in 2-D and 3-D alike."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import product
from math import prod

import cv2
import numpy as np

from segclust.core.image import Array, Block, Window

Places = Array | slice  # indices into the lattice; a slice runs over the rim between rows too
EXCHANGE_LIMIT = 49  # the largest window whose median is found by exchanges; their number grows with its square
DENSE_MEDIAN = 1024  # OpenCV filters about this many pixels in the time that one window takes to gather
MEDIAN_BYTES = 2**20  # of windows at a time, so that they stay in cache


class Lattice:
    """The `core` of a block with a rim of half a window: true neighbours where the block has them, else its edge."""

    def __init__(self, block: Block, window: int, core: Window | None = None) -> None:
        core = core or tuple(slice(0, size) for size in block.shape)
        self.window, rim = window, window // 2
        self.core_shape = tuple(s.stop - s.start for s in core)
        self.shape = tuple(size + 2 * rim for size in self.core_shape)
        block = block[tuple(slice(max(s.start - rim, 0), s.stop + rim) for s in core)]
        before = [max(rim - s.start, 0) for s in core]
        pad = [(first, size - have - first) for first, size, have in zip(before, self.shape, block.shape, strict=True)]
        self.values = _padded(block.values, [*pad, (0, 0)]).reshape(prod(self.shape), -1)
        self.valid = None if block.valid is None else _padded(block.valid, pad).reshape(-1)
        if self.valid is not None:
            self.values = np.where(self.valid[:, None], self.values, self.values[self.valid.argmax()])
            self.values = np.nan_to_num(self.values, copy=False) if not self.valid.any() else self.values
        self.steps = window_steps(window, len(core))
        self.offsets: list[int] = (self.steps @ [prod(self.shape[axis + 1 :]) for axis in range(len(core))]).tolist()
        self.span = slice(self.offsets[-1], len(self.values) - self.offsets[-1])  # first to last pixel of the core

    def places(self, positions: Array) -> Array:
        """Find the places in the lattice from flat indices into the core."""
        places, rows, rim = positions + self.span.start, positions, self.window - 1
        for axis in range(len(self.shape) - 1, 0, -1):
            rows = rows // self.core_shape[axis]
            places += rows * (rim * prod(self.shape[axis + 1 :]))
        return places

    def unflatten(self, flat: Array) -> Array:
        """Reshape from (..., span) to a view of shape (..., *core)."""
        strides = [flat.strides[-1] * prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        return np.lib.stride_tricks.as_strided(flat, flat.shape[:-1] + self.core_shape, (*flat.strides[:-1], *strides))

    def fill_rim(self, flat: Array) -> None:
        """Repeat the core's edge into the rim of (rows, places), in place."""
        rim = self.window // 2
        _repeat_edges(flat.reshape(-1, *self.shape), [(0, 0), *[(rim, rim)] * len(self.shape)])

    def in_core(self, counted: Array | None = None) -> Array:
        """For each place, whether it is a valid pixel of the core (and `counted`, shaped as the core)."""
        inside = np.zeros(len(self.values), bool)
        self.unflatten(inside[self.span])[...] = True if counted is None else counted
        return inside if self.valid is None else inside & self.valid

    def around(self, flat: Array, at: Places) -> list[Array]:
        """`flat` at each pixel of the windows round `at`; the centre is the middle one."""
        return [pick(flat, at, offset) for offset in self.offsets]

    def windows(self, at: Places) -> list[Array]:
        """The values of the windows round `at`, with the centre's own in place of an invalid neighbour's."""
        rows = self.around(self.values, at)
        if self.valid is None:
            return rows
        own = rows[len(rows) // 2]
        return [
            np.where(valid[:, None], row, own) for row, valid in zip(rows, self.around(self.valid, at), strict=True)
        ]

    def median(self, at: Places) -> Array:
        """Each channel's median over the valid pixels of the windows, (n, channels); of two middles, the lower."""
        dense = isinstance(at, slice) or "_all_medians" in vars(self) or DENSE_MEDIAN * len(at) > len(self.values)
        if dense and self._all_medians is not None:
            return pick(self._all_medians, at)
        step = MEDIAN_BYTES // (len(self.offsets) * self.values[0].nbytes) + 1
        step = min(max(step, 2048), 16 * step)  # few NumPy calls, unless windows are huge
        if isinstance(at, slice):
            parts: list[Places] = [slice(a, min(a + step, at.stop)) for a in range(at.start, at.stop, step)]
        else:
            parts = [at[a : a + step] for a in range(0, max(len(at), 1), step)]
        return np.concatenate([self._median_of_windows(part) for part in parts])

    @cached_property
    def _all_medians(self) -> Array | None:
        """Filter the whole block with OpenCV's median, in the cases that it supports."""
        kind, channels = self.values.dtype, self.values.shape[1]
        small = self.window <= 5 and channels <= 128 and kind in (np.uint8, np.uint16, np.int16, np.float32)
        if len(self.shape) > 2 or not (small or (kind == np.uint8 and channels in (1, 3, 4))):
            return None
        medians = cv2.medianBlur(self.values.reshape(*self.shape, -1), self.window).reshape(self.values.shape)
        if self.valid is not None:
            clear = cv2.erode(self.valid.reshape(self.shape).view(np.uint8), np.ones((self.window,) * 2, np.uint8))
            redo = np.flatnonzero(self.in_core() & (clear.reshape(-1) == 0))
            medians[redo] = self._median_of_windows(redo)
        return medians

    def _median_of_windows(self, at: Places) -> Array:
        rows = self.around(self.values, at)
        if self.valid is not None:
            # Invalid pixels go to the bottom and the top by turns, which leaves the valid ones' median in the middle.
            kind = self.values.dtype
            limits = np.finfo(kind) if kind.kind == "f" else np.iinfo(kind)
            ends, turn = np.array([limits.max, limits.min], kind), np.zeros(len(rows[0]), bool)
            for index, valid in enumerate(self.around(self.valid, at)):
                if not valid.all():
                    turn ^= ~valid
                    rows[index] = np.where(valid[:, None], rows[index], np.where(turn, ends[1], ends[0])[:, None])
            return np.where(pick(self.valid, at)[:, None], middle(rows), pick(self.values, at))
        return middle(rows)


def pick(flat: Array, at: Places, offset: int = 0) -> Array:
    if isinstance(at, slice):
        return flat[at.start + offset : at.stop + offset]
    return flat.take(at + offset if offset else at, axis=0)


def middle(rows: Sequence[Array]) -> Array:
    """The elementwise median of an odd number of arrays.

    Among more than half of them, neither the least nor the greatest can be the median: drop both, take in one more.
    """
    if len(rows) > EXCHANGE_LIMIT:
        stack = np.stack(rows, axis=-1, dtype=np.float32 if rows[0].itemsize < 4 else None)  # narrow types sort slowly
        return np.partition(stack, len(rows) // 2)[..., len(rows) // 2].astype(rows[0].dtype)
    pool, waiting = list(rows[: len(rows) // 2 + 2]), list(rows[len(rows) // 2 + 2 :])
    while len(pool) > 1:
        pairs = list(zip(pool[::2], pool[1::2], strict=False))
        lows = [np.minimum(*pair) for pair in pairs]
        highs = [np.maximum(*pair) for pair in pairs]
        lows = _without_extreme(lows + pool[2 * len(pairs) :], np.minimum, np.maximum)
        if len(pool) % 2:  # the odd one out met the lows last, and may be the greatest
            highs.append(lows.pop())
        pool = lows + _without_extreme(highs, np.maximum, np.minimum) + ([waiting.pop()] if waiting else [])
    return pool[0]


def _without_extreme(rows: list[Array], extreme: np.ufunc, other: np.ufunc) -> list[Array]:
    carried, kept = rows[0], []
    for row in rows[1:]:
        kept.append(other(carried, row))
        carried = extreme(carried, row)
    return kept


@lru_cache
def window_steps(size: int, ndim: int) -> Array:
    """The steps from a window's centre to each of its pixels, (size ** ndim, ndim), in row-major order."""
    return np.array(list(product(range(-(size // 2), size // 2 + 1), repeat=ndim)))


def _padded(array: Array, pad: list[tuple[int, int]]) -> Array:
    if not any(map(any, pad)):
        return np.ascontiguousarray(array)
    padded = np.empty([size + sum(ends) for size, ends in zip(array.shape, pad, strict=True)], array.dtype)
    padded[tuple(slice(first, first + size) for size, (first, _) in zip(array.shape, pad, strict=True))] = array
    _repeat_edges(padded, pad)
    return padded


def _repeat_edges(padded: Array, pad: list[tuple[int, int]]) -> None:
    for axis, (first, last) in enumerate(pad):
        rows = padded.swapaxes(0, axis)
        if first:
            rows[:first] = rows[first]
        if last:
            rows[-last:] = rows[-last - 1]
