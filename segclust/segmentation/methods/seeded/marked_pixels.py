"""A bounded sample of a scene's pixels that holds the marks of every class, however few they are."""

from dataclasses import dataclass
from functools import partial
from math import ceil, prod

import numpy as np

from segclust.clustering.kmeans import class_means
from segclust.core.image import Array, Block, Image, Window, both
from segclust.core.sampling import spread
from segclust.core.tiles import extent, windows
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Job, Scene

UNMARKED = -1
MOST_TILES = 9
NEIGHBOURS = 12
LINK = 2.5  # sampled pixels of one stroke lie within this many times their usual distance
MOST_VALUES = 8_000_000  # pixels x channels, of the marked pixels and again of the others


@dataclass(frozen=True, eq=False)
class MarkedPixels:
    """Some of the marked pixels of one image, and some of the others."""

    places: Array  # (n, axes) pixel coordinates
    classes: Array  # (n,) indices of the marks' values, or UNMARKED
    values: Array  # (n, channels) float32 on the 0..1 scale
    thinning: Array  # (classes,) how many marked pixels there are for each one here

    @property
    def marked(self) -> Array:
        return self.classes != UNMARKED

    @property
    def marked_in_all(self) -> float:
        """How many marked pixels the image has."""
        return float(self.thinning[self.classes[self.marked]].sum())

    def strokes(self) -> Array:
        """Number the strokes of the marked pixels, as the connected components of near ones."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components
        from scipy.spatial import KDTree

        places, classes = self.places[self.marked], self.classes[self.marked]
        strokes = np.zeros(len(places), int)
        for index in np.unique(classes):
            tree = KDTree(places[classes == index])
            beside = tree.query(tree.data, NEIGHBOURS, distance_upper_bound=LINK * self.thinning[index] ** 0.5)[1]
            first, rank = np.nonzero(beside < tree.n)
            near = coo_array((np.ones(len(first)), (first, beside[first, rank])), shape=(tree.n, tree.n))
            strokes[classes == index] = strokes.max() + 1 + connected_components(near, directed=False)[1]
        return strokes

    def __getitem__(self, kept: Array) -> "MarkedPixels":
        return MarkedPixels(self.places[kept], self.classes[kept], self.values[kept], self.thinning)

    def centres(self, found: Array) -> Array:
        return class_centres(self.values, self.classes, found)


def class_centres(values: Array, classes: Array, found: Array) -> Array:
    """Each class's mean, of (n, channels) sampled values that are marked as `classes` and labelled as `found`.

    Marks are sampled more densely than other pixels, so they count only for a class that has nothing else.
    """
    centres, marked = np.zeros((classes.max() + 1, values.shape[1])), classes != UNMARKED
    centres = class_means(values[marked].T, classes[marked], centres)
    return class_means(values[~marked].T, found[~marked], centres)


def sample_pixels(job: Job, scene: Scene, marked: int, unmarked: int) -> MarkedPixels:
    """At most `marked` pixels, of which each class may have an equal part, and `unmarked` others; all evenly spread."""
    count, workers = len(job.mark_values), job.workers.over(scene.image)
    tiles = windows(scene.image)
    counts = np.array(list(workers.map(partial(_count, scene, job.mark_values), tiles)))
    most = MOST_VALUES // scene.image.channels
    limits = [min(unmarked, most)] + [max(1, min(marked, most) // count)] * count
    ranks = [spread(int(total), limit) for total, limit in zip(counts.sum(axis=0), limits, strict=True)]
    ends = counts.cumsum(axis=0)

    def take(index: int) -> tuple[Array, ...]:
        bounds = zip(ranks, ends[index] - counts[index], ends[index], strict=True)
        wanted = [rank[slice(*np.searchsorted(rank, [start, end]))] - start for rank, start, end in bounds]
        return _take(job, scene, tiles[index], wanted)

    parts = workers.map(take, np.flatnonzero(counts.any(axis=1)).tolist())
    places, classes, values = map(np.concatenate, zip(*parts, strict=True))
    return MarkedPixels(places, classes, values, np.maximum(counts.sum(axis=0)[1:] / limits[1], 1))


def even_places(image: Image, count: int, workers: Workers) -> Array:
    """About `count` valid (n, axes) pixels, evenly spread over a bounded number of tiles."""
    tiles = windows(image)
    tiles = [tiles[index] for index in spread(len(tiles), MOST_TILES)]
    density = count / sum(prod(extent(tile)) for tile in tiles)

    def places_in(window: Window) -> Array:
        shape, valid = extent(window), image.read(window).valid
        flat = spread(prod(shape), ceil(density * prod(shape)))
        flat = flat if valid is None else flat[valid.ravel()[flat]]
        return np.column_stack(np.unravel_index(flat, shape)) + [axis.start for axis in window]

    return np.vstack(list(workers.local.map(places_in, tiles)))


def _strata(marks: Block, valid: Array | None, mark_values: tuple[int, ...]) -> Array:
    """Flat: 0 where unmarked, then the classes from 1, and one more for invalid pixels."""
    strata = np.zeros(marks.shape, np.uint16)
    marked = both(marks.values[..., 0] != 0, marks.valid)
    strata[marked] = np.searchsorted(mark_values, marks.values[marked, 0]) + 1
    if valid is not None:
        strata[~valid] = len(mark_values) + 1
    return strata.ravel()


def _count(scene: Scene, mark_values: tuple[int, ...], window: Window) -> Array:
    assert scene.marks is not None
    strata = _strata(scene.marks.read(window), scene.image.read(window).valid, mark_values)
    counts = np.bincount(strata[strata > 0], minlength=len(mark_values) + 2)
    counts[0] = strata.size - counts.sum()
    return counts[:-1]


def _take(job: Job, scene: Scene, window: Window, wanted: list[Array]) -> tuple[Array, ...]:
    """The fields of a MarkedPixels, for the pixels that have the `wanted` ranks within each stratum of one tile."""
    assert scene.marks is not None
    block = scene.image.read(window)
    strata = _strata(scene.marks.read(window), block.valid, job.mark_values)
    flat = np.concatenate([np.flatnonzero(strata == k)[rank] if len(rank) else rank for k, rank in enumerate(wanted)])
    places = np.column_stack(np.unravel_index(flat, block.shape))
    values = job.scale.apply(block.values[*places.T].T).T
    return places + [axis.start for axis in window], strata[flat].astype(int) - 1, values
