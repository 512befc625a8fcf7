"""Rescue a small or thin class. k-means would rather cut a large class in two than spend a centre on it."""

from dataclasses import replace

import numpy as np

from segclust.image import Array
from segclust.sampling import spread
from segclust.segmentation.auto.impulses import stands_alone
from segclust.segmentation.auto.points import (
    class_sigmas,
    gaps,
    kmeans,
    lloyd,
    medians,
    nearest,
    residuals,
    robust_sigma,
    variance_about,
)
from segclust.segmentation.auto.sample import Sample, at
from segclust.segmentation.auto.start import FEW, POINTS, Start

# The gap between two classes over the sum of their spreads: 1.3 for the halves of a normal curve, and a little more
# for those of an even ramp.
ONE_CLASS, TWO_CLASSES = 1.5, 1.7
FAINT = 5.0  # unblurred, the gap may be this many times smaller
ONLY_BORDERS = 0.03  # a class with this small a share of flat pixels is the blur between two others
WIDER, FLATTEST = 2.0, 25  # times the first blur, and the percentage of pixels, for telling close classes apart
GENTLE = 0.1  # a slope a pixel, as a share of the smallest gap
VIEWS = ((0.0, 3.2), (1.5, 5.0))  # a blur, and how many standard deviations from every centre is far at that blur
LEAST_PIXELS = 24
TINY = 1e-4  # of the values' range


def with_rare_classes(sample: Sample, start: Start, clusters: int) -> tuple[Sample, Start]:
    """Trade spare classes for groups of pixels that no class explains. The unusual patches count from then on."""
    views = None
    for _ in range(clusters - 1):
        short = len(start.centres) < clusters
        rest = start if short else _without_spare_class(sample, start)
        if rest is None:
            break
        views = views or [(sample.blurred(blur), far, blur) for blur, far in VIEWS]
        found = (_strays(sample, rest, *view, short) for view in views[: 1 if short else None])
        if (strays := max(found, key=len)).size == 0:
            break
        classes = rest.classes.astype(np.intp)
        classes.reshape(-1)[strays] = len(rest.centres)
        centres = np.vstack([rest.centres, np.median(at(sample.planes, strays), axis=1)])
        start, sample = (
            replace(rest, centres=centres, classes=classes, rescued=True),
            replace(sample, counted=sample.searched),
        )
    return sample, start


def with_close_classes(sample: Sample, start: Start) -> Start:
    """Cluster again under a wider blur and without the borders, in case two close classes were lumped together."""
    clusters = len(start.centres)
    if clusters < 3 or not start.blur or start.rescued:
        return start
    guide, positions = sample.blurred(WIDER * start.blur), sample.some(4 * POINTS)
    slopes = _slopes(guide, positions)
    points = at(guide, positions[slopes <= np.percentile(slopes, FLATTEST)])
    centres = kmeans(points, clusters)
    if len(centres) < clusters or len(set(nearest(centres.T.astype(np.float32), start.centres))) == clusters:
        return start
    everywhere = at(guide, positions)  # the flattest pixels may all be of one quiet class
    new, old = (variance_about(everywhere, c, nearest(everywhere, c)) for c in (centres, start.centres))
    if new > 2 * old or _separations(points, nearest(points, centres), centres).min() < TWO_CLASSES:
        return start
    return replace(start, centres=centres, classes=nearest(start.guide, centres))


def _without_spare_class(sample: Sample, start: Start) -> Start | None:
    """A class is spare if it only lines the borders of others, or if it is half of one."""
    positions = sample.some(POINTS)
    points, classes = at(start.guide, positions), start.classes.take(positions)
    slopes, distances = _slopes(start.guide, positions), gaps(start.centres)
    between = _lie_between(distances)
    usual = class_sigmas(slopes, classes, len(between))[~between].max(initial=0) / 2
    flat = slopes <= max(np.median(slopes), usual, GENTLE * distances.min())
    counts, flat_counts = (np.bincount(k, minlength=len(start.centres)) for k in (classes, classes[flat]))
    flat_shares = np.where(between, (flat_counts + 1) / (counts + 1), 1)
    separations = np.minimum(
        _separations(points[:, flat], classes[flat], start.centres),
        FAINT * _separations(at(sample.planes, positions), classes, start.centres),
    )
    if flat_shares.min() < ONLY_BORDERS and start.blur:
        spare = flat_shares.argmin()
    elif separations.min() < ONE_CLASS:
        spare = np.lexsort((counts, separations.round(6)))[0]
    else:
        return None
    centres = lloyd(points[:, flat], np.delete(start.centres, spare, 0), 3)
    renamed = np.insert(np.arange(len(centres)), spare, 0).take(start.classes)
    return replace(
        start, centres=centres, classes=np.where(start.classes == spare, nearest(start.guide, centres), renamed)
    )


def _lie_between(distances: Array) -> Array:
    """Which centres lie on the way from one other centre to another."""
    detours = distances[:, :, None] + distances[:, None, :]
    return np.asarray((detours < 1.05 * np.where(np.isfinite(distances), distances, 0)).any((1, 2)))


def _separations(points: Array, classes: Array, centres: Array) -> Array:
    """The gap between each class and its nearest, over the sum of their spreads in that direction."""
    separations = np.full(len(centres), np.inf)
    for index, other in enumerate(gaps(centres).argmin(1)):
        along = (centres[index] - centres[other]) @ points
        first, second = along[classes == index], along[classes == other]
        if len(first) and len(second):
            spreads = sum(float(robust_sigma(side - np.median(side))) for side in (first, second))
            separations[index] = (np.median(first) - np.median(second) + 1e-12) / max(spreads, 1e-30)
    return separations


def _strays(sample: Sample, rest: Start, planes: Array, far: float, blur: float, any_at_all: bool) -> Array:
    """The positions of the largest group of like pixels that are far from every centre, if it amounts to a class."""
    nothing, some = np.empty(0, np.intp), sample.some(POINTS)
    points, classes = at(planes, some), rest.classes.take(some)
    centres = medians(points, classes, rest.centres)
    sizes = np.linalg.norm(residuals(points, centres, classes), axis=0)
    sigmas = np.maximum(class_sigmas(sizes, classes, len(centres)), max(float(robust_sigma(sizes)), TINY))
    closest = nearest(planes, centres)
    distances = np.linalg.norm(residuals(planes, centres, closest), axis=0)
    stray = (distances > far * sigmas.take(closest)) & sample.searched
    positions = np.flatnonzero(stray)
    if not any_at_all:
        together = ~stands_alone(stray, None).take(positions)
        by_chance = 1 - (1 - len(positions) / sample.searched.sum()) ** (3**stray.ndim - 1)
        if together.sum() < min(3 * by_chance, (1 + by_chance) / 2) * len(positions):
            return nothing
        positions = positions[together]
        # A pixel on a blurred border is far from the centres too, but it lies on a slope.
        positions = positions[_slopes(planes, positions) < distances.take(positions) / (3 + 4 * blur)]
    if not len(positions):
        return nothing
    values = at(planes, positions)
    tried = values[:, spread(len(positions), 64)]
    alike = np.array([np.linalg.norm(values - value[:, None], axis=0) < 2 * sigmas.max() for value in tried.T])
    group = positions[alike[alike.sum(1).argmax()]]
    if any_at_all:
        return group
    return nothing if len(group) < LEAST_PIXELS * (1 + 2 * blur) or _is_blemish(sample, group) else group


def _is_blemish(sample: Sample, group: Array) -> bool:
    """Whether the group is made by a few saturated pixels."""
    values = at(sample.planes, np.flatnonzero(sample.searched))
    low, high = values.min(1, keepdims=True), values.max(1, keepdims=True)
    members = at(sample.planes, group)
    for end in (low, high):
        if (members == end).any(0).sum() > len(group) / 4:
            return bool((values == end).any(0).sum() <= 2 * FEW)
    return False


def _neighbours(shape: tuple[int, ...], positions: Array, step: tuple[int, ...]) -> Array:
    moved = np.add(np.unravel_index(positions, shape), np.array(step)[:, None])
    return np.ravel_multi_index(tuple(moved), shape, mode="clip")


def _slopes(planes: Array, positions: Array) -> Array:
    """The size of the gradient, by central differences, which are blind to a line one pixel wide."""
    shape = planes.shape[1:]
    rises = [
        at(planes, _neighbours(shape, positions, tuple(step))) - at(planes, _neighbours(shape, positions, tuple(-step)))
        for step in np.eye(len(shape), dtype=int)
    ]
    return np.sqrt(np.square(rises).sum((0, 1))) / 2
