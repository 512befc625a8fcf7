"""Even samples of indices, pixels and windows. They need no random numbers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from math import ceil, prod
from typing import Any, TypeVar

import numpy as np

from segclust.core.image import Array, Image, Window
from segclust.core.tiles import tile_shape

Part = TypeVar("Part")
GOLDEN = (5**0.5 - 1) / 2


@lru_cache(maxsize=16)
def spread(total: int, count: int, draw: int = 0) -> Array:
    """`count` of range(total), one from each equal stretch, placed so that no stripe pattern can line up with them.

    Each `draw` gives other places.
    """
    chosen = np.arange(min(total, count))
    if total > count:
        edges = np.arange(count + 1) * total // count
        turns = chosen * GOLDEN + draw * 2**0.5
        chosen = edges[:-1] + ((turns - np.floor(turns)) * np.diff(edges)).astype(int)
    chosen.flags.writeable = False
    return chosen


def spread_inside(mask: Array, count: int) -> Array:
    """Rising flat indices of at most `count` of the true pixels of `mask`."""
    inside = np.flatnonzero(mask)
    return inside[spread(len(inside), count)]


def spread_by_weight(weights: Array, count: int) -> list[int]:
    """At most `count` indices, each likely in proportion to its weight: systematic sampling, without the repeats."""
    ends = np.cumsum(weights)
    return np.unique(np.searchsorted(ends, (np.arange(count) + 0.5) / count * ends[-1])).tolist()


def spread_windows(
    image: Image,
    sides: Sequence[int],
    wanted: int,
    read: Callable[[list[Window]], list[Part]],
    spread_over: Callable[[Any, Any], Iterable[Any]],
    draw: int = 0,
) -> list[Part]:
    """What `read` makes of about `wanted` windows. It is given a tile's at a time, and leaves out the masked ones."""
    counts = tuple(ceil(size / side) for size, side in zip(image.shape, sides, strict=True))
    tile, tried = tile_shape(image, 0), wanted
    while True:
        by_tile: dict[tuple[int, ...], list[Window]] = defaultdict(list)
        for corner in (np.column_stack(np.unravel_index(spread(prod(counts), tried, draw), counts)) * sides).tolist():
            window = tuple(slice(a, min(a + n, size)) for a, n, size in zip(corner, sides, image.shape, strict=True))
            by_tile[tuple(a // side for a, side in zip(corner, tile, strict=True))].append(window)
        found = [part for parts in spread_over(read, [by_tile[key] for key in sorted(by_tile)]) for part in parts]
        if 2 * len(found) >= wanted or tried >= prod(counts):
            return [found[index] for index in spread(len(found), wanted)]
        tried = tried * wanted // max(len(found), ceil(wanted / 64))  # most of the image is masked: look closer
