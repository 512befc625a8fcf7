"""The regions that grow from an image's marks on a miniature of it, and their way back to its pixels."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segclust.clustering.mixture import log_odds
from segclust.core.classwise import largest
from segclust.core.image import Array, Block, Image
from segclust.core.scale import Scale
from segclust.core.tiles import Tile
from segclust.parallel.workers import Workers
from segclust.segmentation.borders import BorderPlacer
from segclust.segmentation.methods.seeded.growing import emphasised, grow_regions
from segclust.segmentation.methods.seeded.marked_pixels import MarkedPixels
from segclust.segmentation.methods.seeded.paths import Graph
from segclust.segmentation.methods.seeded.projection import Projection, noise_fraction
from segclust.segmentation.miniature import Miniature, interpolate, shrink

CELLS = {2: 30_000, 3: 100_000}  # in the miniature of a picture and of a volume
FAINT = 0.5  # a squared difference, in units of the noise, that is too small to move a border


@dataclass(frozen=True, eq=False)
class GrownRegions:
    small: Miniature
    graph: Graph
    projection: Projection
    rows: Array  # (features, cells) by which the regions grew
    contrasts: Array  # of the graph's pairs
    memberships: Array  # (classes, cells)
    cells: Array  # those that hold the sampled pixels

    @classmethod
    def of(cls, image: Image, scale: Scale, pixels: MarkedPixels, workers: Workers) -> "GrownRegions":
        small = shrink(image, scale, workers, CELLS[len(image.shape)])
        graph, cells = Graph.of(small.valid), small.lattice.cells_at(pixels.places)
        seeds = [np.unique(cells[pixels.classes == k]) for k in range(len(pixels.thinning))]
        projection = noise_fraction(small, pixels, graph.pairs)
        features = projection(small.planes)
        rows = graph.denoised(features.reshape(len(features), -1))
        contrasts = graph.contrasts(emphasised(rows, seeds))
        memberships = grow_regions(graph, rows, graph.aligned(contrasts), seeds)
        return cls(small, graph, projection, rows, contrasts, memberships, cells)

    @property
    def logits(self) -> Array:
        """The (classes, n) logits of the sampled pixels."""
        return log_odds(self.memberships[:, self.cells])


@dataclass(frozen=True, eq=False)
class Regions:
    """Gives the probabilities of grown regions on any tile, with their borders placed at full size."""

    memberships: Array  # (classes, *cells)
    place: BorderPlacer

    @classmethod
    def of(cls, grown: GrownRegions, scale: Scale) -> "Regions":
        small, projection = grown.small, grown.projection
        memberships = np.where(small.valid, grown.memberships.reshape(-1, *small.valid.shape), np.float32(1e-12))
        features, describe = replace(small, planes=projection(small.planes)), partial(_features, projection, scale)
        return cls(memberships, BorderPlacer(features, largest(memberships), describe, FAINT))

    @property
    def halo(self) -> int:
        return self.place.halo

    def probabilities(self, tile: Tile) -> Array:
        """The (classes, *spatial) probabilities of the tile with its halo."""
        cells, weights = self.place.small.lattice.around(tile.outer, 0)
        probabilities = interpolate(self.memberships[:, *cells], weights)
        probabilities /= probabilities.sum(axis=0)
        if self.halo:
            _promote(probabilities.reshape(len(probabilities), -1), self.place(tile).ravel())
        return probabilities


def _features(projection: Projection, scale: Scale, block: Block) -> Array:
    return projection(scale.planes(block))


def _promote(probabilities: Array, winners: Array) -> None:
    """Make each pixel's winner its likeliest class, by swapping the two probabilities."""
    own = np.take_along_axis(probabilities, winners[None], axis=0)[0]
    moved = np.flatnonzero(own < probabilities.max(axis=0))
    winners, losers = winners[moved], probabilities[:, moved].argmax(axis=0)
    probabilities[winners, moved], probabilities[losers, moved] = probabilities[losers, moved], own[moved]
