"""From the regions of a miniature to labels at full size, with each border moved onto the picture's own edge."""

from dataclasses import dataclass

import cv2
import numpy as np

from segclust.features.filters import gaussian, gaussian_halo
from segclust.image import Array, Window
from segclust.segmentation.engine import Positions
from segclust.segmentation.photo.miniature import Miniature
from segclust.segmentation.scale import Scale
from segclust.tiles import Tile

# In cells of the miniature:
SLACK = 0.6  # how far a border may move
COLOUR_SIGMA = 1.5  # the neighbourhood that gives a region's colour at a place
GRAIN_SIGMA = 1 / 8  # keeps noise from fraying a border
MARGIN = gaussian_halo(COLOUR_SIGMA) + 2

RIM_WEIGHT = 0.01  # a region's outermost cells mix two colours, so they count only where it has no others
FAINT = 0.02  # on the 0..1 scale; a smaller difference in colour does not move a border


@dataclass(frozen=True, eq=False)
class BorderPlacer:
    small: Miniature
    regions: Array  # of `small`'s cells, of the type that classes have
    count: int
    scale: Scale

    @property
    def halo(self) -> int:
        return gaussian_halo(GRAIN_SIGMA * self.small.factor)

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        classes = np.ascontiguousarray(self._classes(tile)[tile.core])
        return classes, (classes.ravel()[soft] == np.arange(self.count)[:, None]).astype(np.float32)

    def _classes(self, tile: Tile) -> Array:
        """Each pixel takes the region that is nearest in both place and colour."""
        cells, pixels = self._cells_round(tile.outer)
        regions = self.regions[cells]
        classes = self._enlarged(regions, cv2.INTER_NEAREST_EXACT)[pixels]
        if self.small.factor == 1 or (regions == regions[0, 0]).all():
            return classes
        planes, best = self.scale.planes(tile.block), np.zeros(classes.shape, np.float32)
        for region in np.unique(regions):
            inside = (regions == region).astype(np.float32)
            nearness = self._enlarged(gaussian(inside, SLACK))[pixels]
            unlike = np.zeros(classes.shape, np.float32)
            for plane, colour in zip(planes, self._local_colours(inside, cells), strict=True):
                cv2.accumulateSquare(plane - self._enlarged(colour)[pixels], unlike)
            unlike = gaussian(unlike, GRAIN_SIGMA * self.small.factor, tile.block.valid) + FAINT**2
            claim = nearness / np.square(unlike)
            classes[claim > best] = region
            np.maximum(best, claim, out=best)
        return classes

    def _cells_round(self, window: Window) -> tuple[tuple[Array, ...], Window]:
        """An index of the cells under and round `window`, and where `window` lies once those are enlarged."""
        cells, pixels, factor = [], [], self.small.factor
        for axis, corner, size in zip(window, self.small.corner, self.regions.shape, strict=True):
            start, stop = axis.start - corner, axis.stop - corner
            first = start // factor - MARGIN
            cells.append(np.arange(first, stop // factor + 1 + MARGIN).clip(0, size - 1))
            pixels.append(slice(start - first * factor, stop - first * factor))
        return np.ix_(*cells), tuple(pixels)

    def _local_colours(self, inside: Array, cells: tuple[Array, ...]) -> list[Array]:
        weight = (cv2.erode(inside, np.ones((3, 3))) + RIM_WEIGHT * inside) * self.small.weight[cells]
        total = np.maximum(gaussian(weight, COLOUR_SIGMA), 1e-30)
        return [
            gaussian(plane * weight, COLOUR_SIGMA) / total for plane in np.moveaxis(self.small.values[cells], -1, 0)
        ]

    def _enlarged(self, plane: Array, interpolation: int = cv2.INTER_LINEAR) -> Array:
        return cv2.resize(plane, None, fx=self.small.factor, fy=self.small.factor, interpolation=interpolation)
