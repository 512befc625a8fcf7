"""The features of one scene's marked pixels, and of some unmarked ones."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from segclust.core.image import Array, Image
from segclust.core.sampling import spread
from segclust.core.scale import Scale
from segclust.core.tiles import read_tile, windows
from segclust.features.filter_bank import Bank, Feature, reach
from segclust.features.steps import Linear
from segclust.parallel.workers import Workers
from segclust.segmentation.methods.seeded.deep_planes import DeepPlanes
from segclust.segmentation.methods.seeded.familiarity import Look
from segclust.segmentation.methods.seeded.marked_pixels import Sample

UNMARKED_TILES = 6
TILE_WEIGHT = 5  # the bank takes the memory of this many classes
NEIGHBOURS = 12
LINK = 2.5  # sampled pixels of one stroke lie within this many times their usual distance


@dataclass(frozen=True, eq=False)
class Lesson:
    sample: Sample
    rows: Array  # (features, n) of the sample
    look: Look
    deep: DeepPlanes | None = None


@dataclass(frozen=True, eq=False)
class Describer:
    scale: Scale
    tones: Linear
    grids: Array
    features: tuple[Feature, ...]

    def __call__(self, image: Image, sample: Sample, look: Look, workers: Workers) -> Lesson:
        """The sample's marked pixels and its unmarked ones in a few tiles, with their features."""
        tiles = windows(image, self._halo, TILE_WEIGHT)
        starts = [np.unique([tile[axis].start for tile in tiles]) for axis in range(len(image.shape))]
        cells = [own.searchsorted(along, "right") - 1 for own, along in zip(starts, sample.places.T, strict=True)]
        homes = np.ravel_multi_index(cells, list(map(len, starts)))
        others = np.unique(homes[~sample.marked])
        kept = sample.marked | np.isin(homes, others[spread(len(others), UNMARKED_TILES)])
        groups = [np.flatnonzero(kept & (homes == home)) for home in np.unique(homes[kept])]
        rows = np.empty((len(self.features), len(homes)), np.float32)
        found = workers.local.map(partial(self._at, image, look), [sample.places[group] for group in groups])
        for group, own in zip(groups, found, strict=True):
            rows[:, group] = own
        return Lesson(sample[kept], rows[:, kept], look)

    @property
    def _halo(self) -> tuple[int, ...]:
        sides = np.maximum(self.grids[-1], 1)
        return tuple((-(-np.array(reach(self.grids)) // sides) * sides).tolist())

    def _at(self, image: Image, look: Look, places: Array) -> Array:
        sides = np.maximum(self.grids[-1], 1)
        ends = np.minimum((places.max(0) // sides + 1) * sides, image.shape)
        tile = read_tile(image, tuple(map(slice, (places.min(0) // sides * sides).tolist(), ends.tolist())), self._halo)
        planes = look.clip(self.tones(self.scale.planes(tile.block)))
        return Bank(planes, tile.block.valid, self.grids, self.features).at(places - [s.start for s in tile.outer])


def strokes_of(sample: Sample) -> Array:
    """Number the strokes of the marked pixels."""
    places, classes = sample.places[sample.marked], sample.classes[sample.marked]
    strokes = np.zeros(len(places), int)
    for index in np.unique(classes):
        tree = KDTree(places[classes == index])
        beside = tree.query(tree.data, NEIGHBOURS, distance_upper_bound=LINK * sample.thinning[index] ** 0.5)[1]
        first, rank = np.nonzero(beside < tree.n)
        near = coo_array((np.ones(len(first)), (first, beside[first, rank])), shape=(tree.n, tree.n))
        strokes[classes == index] = strokes.max() + 1 + connected_components(near, directed=False)[1]
    return strokes


def halves(strokes: Array, classes: Array) -> Array:
    """0 or 1: each class's strokes in turn from the longest, or the halves of its only one. -1 for a lone pixel."""
    folds = np.full(len(classes), -1)
    for index in np.unique(classes):
        _, own, sizes = np.unique(strokes[classes == index], return_inverse=True, return_counts=True)
        if len(sizes) > 1:
            folds[classes == index] = (np.argsort(-sizes, kind="stable").argsort()[own] + 1) // 2 % 2
        elif len(own) > 1:
            folds[classes == index] = np.arange(len(own)) * 2 // len(own)
    return folds
