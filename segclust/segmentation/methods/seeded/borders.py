"""From the memberships of cells to those of pixels, with each border moved onto the image's own edge."""

from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array, Window
from segclust.core.scale import Scale
from segclust.core.tiles import Tile
from segclust.features.filters import gaussian, gaussian_halo
from segclust.segmentation.methods.seeded.projection import Projection
from segclust.segmentation.miniature import CellGrid, interpolate

# In cells:
SLACK = 0.6  # how far a border may move
LOOK_SIGMA = 1.5  # the neighbourhood that gives a class's look at a place
GRAIN_SIGMA = 0.2  # keeps noise from fraying a border

RIM_WEIGHT = 0.01  # a region's outermost cells mix two classes, so they count only where it has no others
FAINT = 0.5  # a squared difference, in units of the noise, that is too small to move a border


@dataclass(frozen=True, eq=False)
class Regions:
    lattice: CellGrid
    memberships: Array  # (classes, *cells)
    valid: Array  # (*cells,)
    features: Array  # (features, *cells)
    projection: Projection

    @property
    def halo(self) -> int:
        return 0 if self.lattice.sides.max() == 1 else gaussian_halo(GRAIN_SIGMA * self.lattice.sides.max())

    def chances(self, tile: Tile, scale: Scale) -> Array:
        """(classes, *spatial), for the tile with its halo."""
        cells, weights = self.lattice.around(tile.outer, gaussian_halo(LOOK_SIGMA))
        memberships = self.memberships[:, *cells]
        chances = interpolate(np.where(self.valid[cells], memberships, np.float32(1e-12)), weights)
        chances /= chances.sum(axis=0)
        classes = np.where(self.valid[cells], memberships.argmax(axis=0), -1)
        present = np.unique(classes[classes >= 0])
        if self.halo and len(present) > 1:
            features, valid = self.projection(scale.planes(tile.block)), tile.block.valid
            claims = np.stack([self._claim(classes == k, cells, weights, features, valid) for k in present])
            _promote(chances.reshape(len(chances), -1), present[claims.argmax(axis=0).ravel()])
        return chances

    def _claim(self, inside: Array, cells: Window, weights: list[Array], features: Array, valid: Array | None) -> Array:
        """High where a pixel is near the cells `inside`, and looks like them."""
        nearness = gaussian(inside, SLACK)
        trust = inside * np.where(nearness > 0.95, 1, np.float32(RIM_WEIGHT))
        total = gaussian(trust, LOOK_SIGMA) + np.float32(1e-12)
        unlike: Array = np.zeros(features.shape[1:], np.float32)
        for plane, coarse in zip(features, self.features[:, *cells], strict=True):
            look = gaussian(coarse * trust, LOOK_SIGMA) / total
            unlike += np.square(plane - interpolate(look[None], weights)[0])
        unlike = gaussian(unlike, (GRAIN_SIGMA * self.lattice.sides).tolist(), valid) + FAINT
        return interpolate(nearness[None], weights)[0] / np.square(unlike)


def _promote(chances: Array, winners: Array) -> None:
    """Make each pixel's winner its likeliest class, by swapping the two chances."""
    own = np.take_along_axis(chances, winners[None], axis=0)[0]
    moved = np.flatnonzero(own < chances.max(axis=0))
    winners, losers = winners[moved], chances[:, moved].argmax(axis=0)
    chances[winners, moved], chances[losers, moved] = chances[losers, moved], own[moved]
