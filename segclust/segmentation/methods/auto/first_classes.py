"""A first labelling of flat classes, in which a small or thin class is not passed over."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from segclust.clustering.kmeans import kmeans, nearest
from segclust.clustering.small_groups import distinct_group
from segclust.core.image import Array
from segclust.features.filters import pairs
from segclust.features.steps import Clip, Step, run_steps
from segclust.segmentation.methods.auto.candidate import Reading, sigma_of
from segclust.segmentation.methods.auto.multiscale import Sample, Survey
from segclust.segmentation.methods.auto.partition import DISTINCT, by_centres
from segclust.segmentation.methods.auto.points import Start, at, medians, variance_about

POINTS = 2**14
NO_VALLEY = 1.6  # two classes with this much between them are the halves of one
WIDER, WIDEST, WORTH_IT = 1.5, 4.0, 0.95  # each blur tried, the last, and the share that it must leave unexplained
SEARCH_BLURS = (0, 0.7, 1.5)
COARSE_PIXELS = 2**18
RAMP = 4  # times what noise makes of `_ramps`


def first_classes(sample: Sample, reading: Reading, survey: Survey, transform: list[Step], may_add: int) -> Start:
    """By k-means: classes of equal noise meet half-way between their levels, wherever the histogram's valleys lie.

    It would rather cut a large class in two than spend one on a few pixels, so those are sought on their own, in
    `sample` and in all of `survey` as seen through `transform`.
    """
    blur, guide, centres = _best_blur(sample, reading)

    def with_small_class(start: Start) -> Start | None:
        return next(
            filter(None, (_with_small_class(start, sample, *at) for at in _places(sample, survey, transform))), None
        )

    def from_centres(centres: Array) -> Start:
        return Start(blur, centres, nearest(guide, centres))

    start = from_centres(centres)
    if reading.count == 2 and reading.partition.distinctness > DISTINCT:  # k-means would halve a large, noisy class
        classes = reading.partition.classes(run_steps(reading.steps, sample.unclipped, sample.valid))
        values, known = (sample.points(each, 4 * POINTS) for each in (sample.planes, classes[None]))
        if known.any() and not known.all():
            start = Start(blur, medians(values, known[0], np.tile(centres[0], (2, 1))), classes)
    level = at(guide, _level_pixels(sample, guide)[:: 1 + guide[0].size // POINTS])
    if np.array_equal(start.centres, centres) and _has_spare_class(level, centres, reading.count):
        start = with_small_class(from_centres(kmeans(sample.points(guide, POINTS), reading.count - 1))) or start
    for _ in range(may_add):
        start = with_small_class(start) or start
    return start


def _best_blur(sample: Sample, reading: Reading) -> tuple[float, Array, Array]:
    """From the reading's on, the blur under which k-means leaves least unexplained; the blurred planes; the centres."""
    planes, blur, least = Clip(usual_ranges(sample))(sample.planes), min(sigma_of(reading.blur), WIDEST), np.inf
    while blur <= WIDEST:
        guide = sample.blurred(planes, blur)
        points = sample.points(guide, POINTS)
        centres = kmeans(points, reading.count)
        left = variance_about(points, centres, nearest(points, centres)) / max(points.var(1).mean(), 1e-30)
        if left > WORTH_IT * least:
            break
        best, least, blur = (blur, guide, centres), left, WIDER * blur
    return best


def _has_spare_class(points: Array, centres: Array, count: int) -> bool:
    """Whether a class is missing, or only lines the borders that `points` leave out, or no valley parts two."""
    if len(centres) < count or np.bincount(nearest(points, centres), minlength=count).min() < 1e-3 * points.shape[1]:
        return True
    return bool(by_centres(points, centres).valleys.max() > NO_VALLEY)


def usual_ranges(sample: Sample, centres: Array | None = None) -> Array:
    """(channels, 2): wide enough for the bulk of the values and for any `centres`, but not for a few wild values."""
    ordered = np.sort(sample.points(sample.planes, POINTS))
    usual = ordered[:, [ordered.shape[1] // 50, -1 - ordered.shape[1] // 50]]
    usual = usual if centres is None else np.column_stack([usual, centres.T])
    low, high = usual.min(1), usual.max(1)
    return np.column_stack([low, high]) + ((high - low).max() or 4) * np.array([-0.25, 0.25])


def _places(sample: Sample, survey: Survey, transform: list[Step]) -> Iterator[tuple[Sample, float]]:
    """The sample under some blurs, and then a coarse view of all, if the patches have left something out."""
    yield from ((sample, blur) for blur in SEARCH_BLURS)
    if sample.planes.shape[1:] != survey.shape:
        coarse = survey.whole(next(level for level in count(1) if survey.size(level) <= COARSE_PIXELS))
        yield replace(coarse, planes=run_steps(transform, coarse.planes, None)), 0


def _with_small_class(start: Start, sample: Sample, where: Sample, blur: float) -> Start | None:
    planes = where.blurred(where.planes, blur)
    level = _level_pixels(where, planes)
    if (group := distinct_group(at(planes, level).T, start.centres, faint=True)) is None:
        return None
    blurred, own = (np.median(at(each, level[group]), axis=1) for each in (planes, where.planes))
    if np.linalg.norm(start.centres - own, axis=1).min() < np.linalg.norm(start.centres - blurred, axis=1).min() / 2:
        return None  # only the blur sets it apart: it lines a border
    centres = np.vstack([start.centres, own])
    classes, rescued = start.classes.astype(np.intp), np.zeros(start.classes.shape, bool)
    if where is sample:
        rescued.flat[level[group]], classes.flat[level[group]] = True, len(start.centres)
    return Start(start.blur, centres, classes, rescued if start.rescued is None else rescued | start.rescued)


def _level_pixels(sample: Sample, planes: Array) -> Array:
    """The counted positions that are on no ramp. A blurred border passes through other values, but is no class."""
    ramps = _ramps(planes).take(sample.positions)
    return sample.positions[ramps <= RAMP * np.quantile(ramps[::7], 0.85) + 1e-12]


def _ramps(planes: Array) -> Array:
    """The squared slope where it runs on through a pixel. That of a thin line, a speck or a sharp step is 0."""
    squares = np.zeros(planes.shape[1:], np.float32)
    for axis in range(squares.ndim):
        rises, (before, after) = np.diff(planes, axis=axis + 1), pairs(axis, 1)
        squares[(*before[:-1], slice(1, -1))] += np.maximum((rises[:, *before] * rises[:, *after]).sum(0), 0)
    return squares
