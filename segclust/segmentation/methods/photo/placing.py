"""From the regions of a miniature to labels at full size, with each border moved onto the picture's own edge."""

from dataclasses import dataclass

import cv2
import numpy as np

from segclust.core.image import Array, Window
from segclust.core.scale import Scale
from segclust.core.tiles import Tile
from segclust.features.filters import gaussian, gaussian_halo
from segclust.segmentation.engine import Positions
from segclust.segmentation.miniature import Miniature, interpolate

# In cells of the miniature:
SLACK = 0.6  # how far a border may move
COLOUR_SIGMA = 1.5  # the neighbourhood that gives a region's colour at a place
GRAIN_SIGMA = 1 / 8  # keeps noise from fraying a border
MARGIN = gaussian_halo(COLOUR_SIGMA) + 1

RIM_WEIGHT = 0.01  # a region's outermost cells mix two colours, so they count only where it has no others
FAINT = 0.02  # on the 0..1 scale; a smaller difference in colour does not move a border


@dataclass(frozen=True, eq=False)
class BorderPlacer:
    small: Miniature
    regions: Array  # of `small`'s cells, in the type that classes have
    count: int
    scale: Scale

    @property
    def halo(self) -> int:
        return gaussian_halo(self._grain.max())

    @property
    def _grain(self) -> Array:
        return GRAIN_SIGMA * self.small.lattice.sides

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        classes = np.ascontiguousarray(self._classes(tile)[tile.core])
        return classes, (classes.ravel()[soft] == np.arange(self.count)[:, None]).astype(np.float32)

    def _classes(self, tile: Tile) -> Array:
        """Each pixel takes the region that is nearest in both place and colour."""
        cells, (down, across) = self.small.lattice.around(tile.outer, MARGIN)
        regions = self.regions[cells]
        classes = regions[down.argmax(axis=1)][:, across.argmax(axis=1)]
        if self.small.lattice.sides.max() == 1 or (regions == regions[0, 0]).all():
            return classes
        planes, best = self.scale.planes(tile.block), np.zeros(classes.shape, np.float32)
        for region in np.unique(regions):
            inside = (regions == region).astype(np.float32)
            nearness = gaussian(inside, SLACK)
            rows, columns = down @ nearness.any(axis=1), across @ nearness.any(axis=0)
            if not (rows.any() and columns.any()):
                continue
            reach = (_span(rows), _span(columns))
            coarse = np.stack([nearness, *self._local_colours(inside, cells)])
            fine = interpolate(coarse, [down[reach[0]], across[reach[1]]])
            unlike = np.square(planes[:, *reach] - fine[1:]).sum(axis=0)
            unlike = gaussian(unlike, self._grain.tolist(), tile.block[reach].valid) + FAINT**2
            claim = fine[0] / np.square(unlike)
            classes[reach][claim > best[reach]] = region
            np.maximum(best[reach], claim, out=best[reach])
        return classes

    def _local_colours(self, inside: Array, cells: Window) -> list[Array]:
        weight = (cv2.erode(inside, np.ones((3, 3))) + RIM_WEIGHT * inside) * self.small.valid[cells]
        total = np.maximum(gaussian(weight, COLOUR_SIGMA), 1e-30)
        return [gaussian(plane * weight, COLOUR_SIGMA) / total for plane in self.small.planes[:, *cells]]


def _span(weights: Array) -> slice:
    used = np.flatnonzero(weights)
    return slice(used[0], used[-1] + 1)
