"""The coarse levels of an excerpt."""

from math import ceil, log, prod
from typing import Any

import numpy as np

from segclust.clustering.cmeans import Solution
from segclust.core.image import Array, ArrayImage, Block
from segclust.core.sampling import spread
from segclust.core.scale import Scale
from segclust.features import pyramid
from segclust.segmentation.excerpt import Excerpt, whole

MOST_AUTO_LEVELS = 3
LEAST_PIXELS = 2**14
STRETCHES = 8  # along each axis of a thinned block
SHORTEST_STRETCH = 16


def auto_depth(excerpt: Excerpt, coarsest_pixels: int) -> int:
    """The number of levels that brings the excerpt down to `coarsest_pixels`."""
    return min(MOST_AUTO_LEVELS, max(0, ceil(log(excerpt.size / coarsest_pixels, 2 ** len(excerpt.block.shape)))))


def pyramid_levels(block: Block, scale: Scale, depth: int, most_values: int) -> list[Block]:
    """Levels 0 to `depth` of a bounded part of the block, on the 0..1 scale."""
    block = _thinned(block, max(most_values // block.values.shape[-1], LEAST_PIXELS, 64 << len(block.shape) * depth))
    levels = [(scale.planes(block), block.valid)]
    for _ in range(depth):
        levels.append(pyramid.reduce(*levels[-1]))
    return [Block(np.moveaxis(planes, 0, -1), valid) for planes, valid in levels]


def coarse_first(levels: list[Block], least_pixels: int = 1) -> dict[int, Excerpt]:
    """The levels above 0 that have at least `least_pixels` valid pixels, coarsest first."""
    excerpts = {k: whole(ArrayImage(levels[k].values, levels[k].valid)) for k in range(len(levels) - 1, 0, -1)}
    return {level: excerpt for level, excerpt in excerpts.items() if excerpt.size >= least_pixels}


def _thinned(block: Block, pixels: int) -> Block:
    """Evenly spread stretches of each axis, side by side, if that at least halves the block."""
    total = prod(block.shape)
    share = (pixels / total) ** (1 / len(block.shape))
    for axis, size in enumerate(block.shape):
        length = max(SHORTEST_STRETCH, int(size * share / STRETCHES))
        if 2 * pixels < total and size >= 2 * length:
            starts = spread(size // length, ceil(size * share / length)) * length
            kept = (starts[:, None] + np.arange(length)).reshape(-1)
            block = Block(block.values.take(kept, axis), None if block.valid is None else block.valid.take(kept, axis))
    return block


def level_entry(level: int, start: Array, found: Solution) -> dict[str, Any]:
    return {"level": level, "start": start, "centres": found.centres, "iterations": found.iterations}
