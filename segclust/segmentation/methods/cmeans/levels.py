"""The coarse levels of an excerpt."""

from math import ceil, log, prod
from typing import Any

import numpy as np

from segclust.clustering.cmeans import Solution
from segclust.core.image import ArrayImage, Block
from segclust.core.sampling import spread
from segclust.core.scale import Scale
from segclust.features import pyramid
from segclust.segmentation.excerpt import Excerpt, whole

MOST_AUTO_LEVELS = 3
LEAST_PIXELS = 2**14
STRETCHES = 8  # along each axis of a patchwork
SHORTEST_STRETCH = 16


def auto_depth(excerpt: Excerpt, coarsest_pixels: int) -> int:
    """Levels are added until the image is that small."""
    return min(MOST_AUTO_LEVELS, max(0, ceil(log(excerpt.size / coarsest_pixels, 2 ** len(excerpt.block.shape)))))


def coarse_levels(block: Block, scale: Scale, depth: int) -> list[tuple[int, Excerpt]]:
    """Levels `depth` down to 1 on the 0..1 scale, without those that a mask leaves empty."""
    if not depth:
        return []
    planes, valid, levels = scale.planes(block), block.valid, []
    for level in range(1, depth + 1):
        planes, valid = pyramid.reduce(planes, valid)
        levels.append((level, whole(ArrayImage(np.moveaxis(planes, 0, -1), valid))))
    return [(level, excerpt) for level, excerpt in reversed(levels) if excerpt.size]


def patchwork(block: Block, most_values: int, depth: int) -> Block:
    """A bounded part of a block to build a pyramid on: evenly spread stretches of each axis, side by side."""
    ndim = len(block.shape)
    pixels = max(most_values // block.values.shape[-1], LEAST_PIXELS, 64 << ndim * depth)
    share = (pixels / prod(block.shape)) ** (1 / ndim)
    for axis, size in enumerate(block.shape):
        length = max(SHORTEST_STRETCH, int(size * share / STRETCHES))
        if share < 0.8 and size >= 2 * length:
            starts = spread(size // length, ceil(size * share / length)) * length
            kept = (starts[:, None] + np.arange(length)).reshape(-1)
            block = Block(block.values.take(kept, axis), None if block.valid is None else block.valid.take(kept, axis))
    return block


def level_entry(level: int, found: Solution) -> dict[str, Any]:
    return {"level": level, "centres": found.centres, "iterations": found.iterations}
