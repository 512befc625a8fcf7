"""A bounded sample of a scene's pixels that holds the marks of every class, however few they are."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from segclust.core.image import Array, Block, Window, both
from segclust.core.sampling import spread
from segclust.core.tiles import read_tile, windows
from segclust.segmentation.engine import Job, Scene

UNMARKED = -1
MOST_VALUES = 8_000_000  # pixels x channels, of the marked pixels and again of the others
OWN_WEIGHT = 2  # in `softened`, against 1 for each neighbour
MEDIAN_DEVIATION = 0.6745  # of a standard normal variable


@dataclass(frozen=True, eq=False)
class Sample:
    places: Array  # (n, axes) pixel coordinates
    classes: Array  # (n,) indices of the marks' values, or UNMARKED
    values: Array  # (n, channels) float32 on the 0..1 scale
    softened: Array  # the same, averaged with the adjacent pixels

    @property
    def marked(self) -> Array:
        return self.classes != UNMARKED

    def class_means(self, values: Array) -> Array:
        """The mean of `values`, (n, features), over each class's marks."""
        return np.array([values[self.classes == k].mean(axis=0) for k in range(self.classes.max() + 1)])

    def centres(self, found: Array) -> Array:
        """Each class's mean value, given the class `found` for every pixel.

        Marks are sampled more densely than other pixels, so they count only for a class that has nothing else.
        """
        centres = self.class_means(self.values)
        for k in np.unique(found[~self.marked]):
            centres[k] = self.values[(found == k) & ~self.marked].mean(axis=0)
        return centres

    def noise_left(self, removed: Array) -> float:
        """The variance of the white noise that is still in `softened`, from the (n, features) that softening took."""
        neighbours = 2 * self.places.shape[1]
        deviations = np.median(np.abs(removed), axis=0) / MEDIAN_DEVIATION
        return float(np.square(deviations).sum()) * (OWN_WEIGHT**2 + neighbours) / (neighbours**2 + neighbours)


def take_sample(job: Job, marked: int, unmarked: int, index: int = 0) -> Sample:
    """At most `marked` pixels, of which each class may have an equal part, and `unmarked` others; all evenly spread."""
    scene, count, workers = job.scenes[index], len(job.mark_values), job.workers.local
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
    return Sample(*map(np.concatenate, zip(*parts, strict=True)))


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
    """The fields of a Sample, for the pixels that have the `wanted` ranks within each stratum of one tile."""
    assert scene.marks is not None
    tile = read_tile(scene.image, window, 1)
    core = tile.block[tile.core]
    strata = _strata(scene.marks.read(window), core.valid, job.mark_values)
    flat = np.concatenate([np.flatnonzero(strata == k)[rank] if len(rank) else rank for k, rank in enumerate(wanted)])
    places = np.column_stack(np.unravel_index(flat, core.shape)) + [axis.start for axis in tile.core]
    steps = np.eye(places.shape[1], dtype=int)
    values = job.scale.apply(tile.block.values[*places.T].T).T
    softened = OWN_WEIGHT * values
    for step in (*steps, *-steps):
        beside = np.clip(places + step, 0, np.subtract(tile.block.shape, 1))
        if tile.block.valid is not None:
            beside = np.where(tile.block.valid[*beside.T][:, None], beside, places)
        softened += job.scale.apply(tile.block.values[*beside.T].T).T
    softened /= OWN_WEIGHT + 2 * len(steps)
    return places + [axis.start for axis in tile.outer], strata[flat].astype(int) - 1, values, softened
