"""The watershed transform by steepest ascent (Bieniek and Moga 2000), in 2-D and 3-D."""

from itertools import product

import numpy as np

from segclust.core.image import Array
from segclust.features.reconstruction import roots


def basins(
    heights: Array, inside: Array | None = None, reach: Array | None = None, spacing: Array | None = None
) -> Array:
    """Numbers from 1 for the pixels `inside`: those that walk uphill to the same peak share one.

    A pixel steps to its highest neighbour across a side, so basins are connected, but their borders lean towards the
    grid. With `reach`, a length for each pixel that is inside, it steps that far along the gradient wherever that leads
    higher, and also across corners. That gives straight borders.
    """
    inside = np.ones(heights.shape, bool) if inside is None else inside
    margin = 1 if reach is None else int(np.ceil(reach.max(initial=1)))
    framed, levels = np.pad(inside, margin), np.pad(heights, margin, mode="edge").ravel()
    at, strides = np.flatnonzero(framed), strides_of(framed.shape)
    target = at.copy()
    if reach is not None:
        sizes = np.ones(inside.ndim, np.float32) if spacing is None else spacing.astype(np.float32)
        slopes = [(levels[at + step] - levels[at - step]) / size for step, size in zip(strides, sizes, strict=True)]
        scale = reach / np.maximum(np.sqrt(sum(slope * slope for slope in slopes)), 1e-6)
        for slope, stride, size in zip(slopes, strides, sizes, strict=True):
            target += np.rint(slope * scale / size).astype(int) * stride
    np.copyto(levels, -np.inf, where=~framed.ravel())
    moves = np.array(list(product((-1, 0, 1), repeat=inside.ndim)))
    if reach is None:
        moves = moves[np.abs(moves).sum(axis=1) <= 1]
    stuck = np.flatnonzero(levels[target] <= levels[at])
    target[stuck] = _highest(levels, at[stuck], moves @ strides)

    index = np.empty(framed.size, np.int32)
    index[at] = np.arange(len(at), dtype=np.int32)
    numbers = np.zeros(inside.shape, np.int32)
    numbers[inside] = np.cumsum(target == at, dtype=np.int32).take(roots(index[target]))
    return numbers


def _highest(levels: Array, at: Array, offsets: Array) -> Array:
    """The highest of the pixels at these offsets. Of equals it is the last, so that a plateau drains one way."""
    best, highest = at.copy(), np.full(len(at), -np.inf, levels.dtype)
    for offset in offsets:
        level = levels[at + offset]
        np.copyto(best, at + offset, where=level >= highest)
        np.maximum(highest, level, out=highest)
    return best


def strides_of(shape: tuple[int, ...]) -> Array:
    """How far apart the neighbours along each axis lie in the flattened array."""
    return np.cumprod([1, *shape[:0:-1]])[::-1]
