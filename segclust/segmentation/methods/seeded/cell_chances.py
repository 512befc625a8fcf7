"""From the memberships of cells to those of pixels."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segclust.core.classwise import largest
from segclust.core.image import Array, Block
from segclust.core.scale import Scale
from segclust.core.tiles import Tile
from segclust.segmentation.borders import BorderPlacer
from segclust.segmentation.methods.seeded.projection import Projection
from segclust.segmentation.miniature import Miniature, interpolate

FAINT = 0.5  # a squared difference, in units of the noise, that is too small to move a border


@dataclass(frozen=True, eq=False)
class Regions:
    memberships: Array  # (classes, *cells)
    place: BorderPlacer

    @classmethod
    def of(cls, small: Miniature, memberships: Array, projection: Projection, scale: Scale) -> "Regions":
        memberships = np.where(small.valid, memberships.reshape(-1, *small.valid.shape), np.float32(1e-12))
        features, describe = replace(small, planes=projection(small.planes)), partial(_features, projection, scale)
        return cls(memberships, BorderPlacer(features, largest(memberships), describe, FAINT))

    @property
    def halo(self) -> int:
        return self.place.halo

    def chances(self, tile: Tile) -> Array:
        """(classes, *spatial), for the tile with its halo."""
        cells, weights = self.place.small.lattice.around(tile.outer, 0)
        chances = interpolate(self.memberships[:, *cells], weights)
        chances /= chances.sum(axis=0)
        if self.halo:
            _promote(chances.reshape(len(chances), -1), self.place(tile).ravel())
        return chances


def _features(projection: Projection, scale: Scale, block: Block) -> Array:
    return projection(scale.planes(block))


def _promote(chances: Array, winners: Array) -> None:
    """Make each pixel's winner its likeliest class, by swapping the two chances."""
    own = np.take_along_axis(chances, winners[None], axis=0)[0]
    moved = np.flatnonzero(own < chances.max(axis=0))
    winners, losers = winners[moved], chances[:, moved].argmax(axis=0)
    chances[winners, moved], chances[losers, moved] = chances[losers, moved], own[moved]
