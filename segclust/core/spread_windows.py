"""An even sample of an image's windows, of which only those with valid pixels count."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import ceil, prod
from typing import Any, TypeVar

import numpy as np

from segclust.core.image import Image, Window
from segclust.core.sampling import spread
from segclust.core.tiles import tile_shape

Part = TypeVar("Part")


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
