"""How unlike the taught images another one is: the distance of its small squares from their prototypes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segclust.clustering.distance import point_distances
from segclust.clustering.kmeans import kmeans
from segclust.core.image import Array, Image
from segclust.core.scale import Scale
from segclust.features.lattice import window_steps
from segclust.features.steps import Clip, Linear
from segclust.parallel.workers import Workers
from segclust.segmentation.excerpt import take_excerpt

POINTS, PLANES, PROTOTYPES = 2000, 3, 16
VALUES = 2**19
TAIL = 0.002  # of the values at each end, which do not count towards the spread
LEAST_DISTANCE = 0.02  # in spreads; a drawing without noise is no more familiar than this
LEAST_SPREAD = 1e-6
WILD, LEAST_ROOM = 30, 10  # in an image's spreads, and on the 0..1 scale


@dataclass(frozen=True, eq=False)
class Squares:
    """Squares of 3 x 3 pixels of an image's planes, from all over it."""

    levels: Array  # (planes, n) their means
    grain: Array  # (n,) their standard deviations in the first plane
    pixels: Array  # (channels, n) their middle pixels, in the file's units

    @classmethod
    def of(cls, image: Image, scale: Scale, mixing: Linear, workers: Workers) -> "Squares | None":
        """Sample the squares. Returns None if the image has no valid pixel."""
        excerpt = take_excerpt([image], workers)
        if not excerpt.size:
            return None
        block, positions = excerpt.block, excerpt.positions(min(POINTS, VALUES // image.channels))
        places = np.column_stack(np.unravel_index(positions, block.shape))
        steps = np.pad(window_steps(3, 2), [(0, 0), (len(block.shape) - 2, 0)])
        around = np.clip(places + steps[:, None], 0, np.subtract(block.shape, 1))
        if block.valid is not None:
            around = np.where(block.valid[*around.T].T[..., None], around, places)
        squares = mixing(scale.apply(block.values[*around.T].T))
        levels = squares.mean(1)
        ends = np.quantile(levels, [TAIL, 1 - TAIL], axis=1, keepdims=True)
        return cls(np.clip(levels, *ends), squares[0].std(0), block.values[*places.T].T)

    @property
    def means(self) -> Array:
        return self.levels.mean(1, dtype=float)

    @property
    def spread(self) -> float:
        return float(self.levels[0].std()) + LEAST_SPREAD

    @property
    def clip(self) -> Clip:
        """The step that bounds wild values, such as an unmarked "no data", which would swamp the wide blurs."""
        room = np.maximum(WILD * self.levels.std(1), LEAST_ROOM)
        return Clip(np.column_stack([self.means - room, self.means + room]))


@dataclass(frozen=True, eq=False)
class Prototypes:
    """The typical squares of the taught images, by k-means on their levels and grain."""

    means: Array  # (planes,) of the levels
    spread: float  # of the first plane's levels
    grain: float  # finer grain is as good as none
    centres: Array  # (prototypes, up to 4)
    distance: float  # the mean distance of the taught squares from the nearest of those

    @classmethod
    def of(cls, images: Sequence[Squares]) -> "Prototypes":
        means, spread = np.mean([own.means for own in images], 0), float(np.mean([own.spread for own in images]))
        grain = 0.3 * float(np.mean([own.grain.mean() for own in images])) + 0.01 * spread
        units = cls(means, spread, grain, centres=np.zeros(0), distance=1)
        points = np.hstack([units._points(own) for own in images])
        centres = kmeans(points, PROTOTYPES)
        return replace(units, centres=centres, distance=_mean_distance(points, centres))

    def novelty(self, squares: Squares) -> float:
        """An image's mean distance from the prototypes, as a multiple of the taught images' own; at least 1."""
        return max(_mean_distance(self._points(squares), self.centres) / self.distance, 1)

    def _points(self, squares: Squares) -> Array:
        levels = (squares.levels[:PLANES] - self.means[:PLANES, None]) / self.spread
        return np.vstack([np.arcsinh(levels), np.log(squares.grain + self.grain) / 2])


def _mean_distance(points: Array, centres: Array) -> float:
    return float(np.sqrt(point_distances(points.T, centres).min(0).clip(0)).mean()) + LEAST_DISTANCE
