"""From the regions of a miniature to those of its pixels, with each border moved onto the image's own edge."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array, Block
from segclust.core.tiles import Tile
from segclust.features.filters import gaussian, gaussian_halo, minimum
from segclust.segmentation.miniature import Miniature, interpolate

# In cells:
SLACK = 0.6  # how far a border may move
LOOK_SIGMA = 1.5  # the neighbourhood that gives a region's look at a place
GRAIN_SIGMA = 0.15  # keeps noise from fraying a border

RIM_WEIGHT = 0.01  # a region's outermost cells mix two looks, so they count only where it has no others


@dataclass(frozen=True, eq=False)
class BorderPlacer:
    small: Miniature  # of the planes that `describe` gives
    regions: Array  # (*cells,) unsigned
    describe: Callable[[Block], Array]  # (planes, *spatial) float32
    faint: float  # a squared difference in those planes that is too small to move a border

    @property
    def halo(self) -> int:
        return 0 if (side := self.small.lattice.sides.max()) == 1 else gaussian_halo(GRAIN_SIGMA * side)

    def __call__(self, tile: Tile) -> Array:
        """Place a tile's borders.

        Each pixel of the tile and its halo takes the region that is nearest in both place and look.
        """
        cells, weights = self.small.lattice.around(tile.outer, gaussian_halo(LOOK_SIGMA) + 1)
        regions, valid = self.regions[cells], self.small.valid[cells]
        classes = regions[np.ix_(*(weight.argmax(axis=1) for weight in weights))]
        if not self.halo or len(present := np.unique(regions[valid])) < 2:
            return classes
        planes, best = self.describe(tile.block), np.zeros(classes.shape, np.float32)
        for region in present:
            inside = ((regions == region) & valid).astype(np.float32)
            nearness = gaussian(inside, SLACK)
            reached = [
                np.flatnonzero(weight[:, np.unique(at)].any(axis=1))
                for weight, at in zip(weights, nearness.nonzero(), strict=True)
            ]
            if not all(map(len, reached)):
                continue
            reach = tuple(slice(pixels[0], pixels[-1] + 1) for pixels in reached)
            near = [weight[axis] for weight, axis in zip(weights, reach, strict=True)]
            trust = minimum(inside, 3) + RIM_WEIGHT * inside
            total = np.maximum(gaussian(trust, LOOK_SIGMA), 1e-30)
            unlike: Array = np.zeros(best[reach].shape, np.float32)
            for fine, coarse in zip(planes[:, *reach], self.small.planes[:, *cells], strict=True):
                unlike += np.square(fine - interpolate((gaussian(coarse * trust, LOOK_SIGMA) / total)[None], near)[0])
            unlike = gaussian(unlike, (GRAIN_SIGMA * self.small.lattice.sides).tolist(), tile.block[reach].valid)
            claim = interpolate(nearness[None], near)[0] / np.square(unlike + self.faint)
            classes[reach][claim > best[reach]] = region
            np.maximum(best[reach], claim, out=best[reach])
        return classes
