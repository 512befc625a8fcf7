"""A first labelling of flat classes, in which a small or thin class is not passed over."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from segclust.clustering.kmeans import kmeans, lloyd, nearest
from segclust.clustering.small_groups import distinct_group
from segclust.core.image import Array
from segclust.features.filters import gradient_magnitude, pairs
from segclust.features.steps import Clip, Step, run_steps
from segclust.segmentation.methods.auto.candidate import Reading, sigma_of
from segclust.segmentation.methods.auto.impulses import stands_alone
from segclust.segmentation.methods.auto.multiscale import Sample, Survey
from segclust.segmentation.methods.auto.partition import DISTINCT, by_centres
from segclust.segmentation.methods.auto.points import Start, at, medians, residuals, robust_sigma, variance_about

POINTS = 2**14
NO_VALLEY = 1.4  # two classes with this much between them are the halves of one
WIDER, WIDEST, WORTH_IT = 1.5, 4.0, 0.95  # each blur tried, the last, and the share that it must leave unexplained
SEARCH_BLURS = (0, 0.7, 1.5)
COARSE_PIXELS = 2**18
STRAY, LEAST_STRAYS = 3.2, 24  # standard deviations from every centre; pixels
FLATTEST = 0.5  # the share of the pixels that are surely off the borders
MOST_HALO, SMALL = 1.25, 0.1  # times a class, which has at most this share
RAMP = 4  # times what noise makes of `_ramps`


def first_classes(sample: Sample, reading: Reading, survey: Survey, transform: list[Step], may_add: int) -> Start:
    """By k-means: classes of equal noise meet half-way between their levels, wherever the histogram's valleys lie.

    It would rather cut a large class in two than spend one on a few pixels, so those are sought on their own, in
    `sample` and in all of `survey` as seen through `transform`.
    """
    blur, guide, centres = _best_blur(sample, reading)

    def with_small_class(start: Start) -> Start | None:
        places = _places(sample, survey, transform)
        found = (_with_small_class(start, sample, *place) for place in places)
        return next(found) or _with_strays(start, sample) or next(filter(None, found), None)

    def from_centres(centres: Array) -> Start:
        return Start(blur, centres, nearest(guide, centres))

    def under_wider_blur() -> Start | None:
        """Two classes may be so close that only this parts them."""
        level = _level_points(sample, sample.blurred(sample.planes, 2 * blur), FLATTEST)
        found = kmeans(level, reading.count)
        return None if _has_spare_class(level, found, reading.count) else from_centres(found)

    start = from_centres(centres)
    if reading.count == 2 and reading.partition.distinctness > DISTINCT:  # k-means would halve a large, noisy class
        start = _without_halo(sample, _as_read(sample, reading, start))
    if start.centres is centres and _has_spare_class(_level_points(sample, guide), centres, reading.count):
        fewer = from_centres(kmeans(sample.points(guide, POINTS), reading.count - 1))
        start = with_small_class(fewer) or under_wider_blur() or start
    for _ in range(may_add):
        start = with_small_class(start) or start
    return start


def _as_read(sample: Sample, reading: Reading, start: Start) -> Start:
    classes = reading.partition.classes(run_steps(reading.steps, sample.unclipped, sample.valid))
    values, known = (sample.points(each, 4 * POINTS) for each in (sample.planes, classes[None]))
    if len(np.unique(known)) < reading.count:
        return start
    return Start(start.blur, medians(values, known[0], np.zeros((reading.count, len(values)))), classes)


def _without_halo(sample: Sample, start: Start) -> Start:
    """Under a wide blur, small objects take in the faint halo round them. k-means under a narrow one leaves it."""
    guide = sample.blurred(sample.planes, SEARCH_BLURS[1])
    centres = lloyd(sample.points(guide, 4 * POINTS), start.centres, 10)
    classes = nearest(guide, centres)
    before, after = (np.bincount(each[sample.inside], minlength=2).min() for each in (start.classes, classes))
    return (
        Start(start.blur, centres, classes) if 0 < MOST_HALO * after < before < SMALL * len(sample.positions) else start
    )


def _level_points(sample: Sample, planes: Array, flattest: float = 1) -> Array:
    level = _level_pixels(sample, planes)[:: 1 + planes[0].size // POINTS]
    if flattest < 1:
        slopes = np.sum([gradient_magnitude(plane, sample.valid).take(level) for plane in planes], 0)
        level = level[slopes <= np.quantile(slopes, flattest)]
    return at(planes, level)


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
    return _with_class(start, own, level[group] if where is sample else level[:0])


def _with_strays(start: Start, sample: Sample) -> Start | None:
    """Faint lines and specks lie in the tail of a class, but their pixels touch more often than the tail's own do."""
    points, hosts = sample.points(sample.planes, POINTS), sample.points(start.classes[None], POINTS)[0]
    centres = medians(points, hosts, start.centres)
    closest = nearest(sample.planes, centres)
    sizes = np.linalg.norm(residuals(sample.planes, centres, closest), axis=0)
    strays = sample.inside & (sizes > STRAY * robust_sigma(sample.points(sizes[None], POINTS)[0]))
    if not strays.any():
        return None
    hosts = start.classes[strays]
    rates = np.bincount(hosts).take(hosts) / np.bincount(start.classes[sample.inside]).take(hosts)
    by_chance = (1 - (1 - rates) ** (3**strays.ndim - 1)).sum()
    touching = np.flatnonzero(strays & ~stands_alone(strays, None) & (_ramps(sample.planes) < np.square(sizes) / 9))
    if len(touching) < max(2 * by_chance, LEAST_STRAYS):
        return None
    values = at(sample.planes, touching)
    centre = np.median(values, axis=1)
    alike = np.linalg.norm(values - centre[:, None], axis=0) < np.linalg.norm(centres - centre, axis=1).min() / 2
    return _with_class(start, centre, touching[alike]) if alike.mean() > 0.5 else None


def _with_class(start: Start, centre: Array, members: Array) -> Start:
    centres = np.vstack([start.centres, centre])
    classes, rescued = start.classes.astype(np.intp), np.zeros(start.classes.shape, bool)
    rescued.flat[members], classes.flat[members] = True, len(start.centres)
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
