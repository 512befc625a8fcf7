"""Rescue a small or thin class. k-means would rather cut a large class in two than spend a centre on it."""

from dataclasses import replace

import numpy as np

from segclust.image import Array
from segclust.segmentation.auto.points import gaps, medians, nearest, residuals, robust_sigma
from segclust.segmentation.auto.sample import Sample, at
from segclust.segmentation.auto.start import FEW, POINTS, Start, lloyd
from segclust.segmentation.excerpt import spread

# The gap between two classes over the sum of their spreads: 1.3 for the halves of a normal curve, and a little more
# for those of an even ramp.
ONE_CLASS = 1.5
ONLY_BORDERS = 0.15  # a class with this small a share of flat pixels is the blur between two others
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
        centre = np.median(at(sample.planes, strays), axis=1)
        start, sample = (
            Start(start.blur, np.vstack([rest.centres, centre]), classes),
            replace(sample, counted=sample.searched),
        )
    return sample, start


def _without_spare_class(sample: Sample, start: Start) -> Start | None:
    planes, positions = sample.blurred(start.blur), sample.some(POINTS)
    points, classes = at(planes, positions), start.classes.take(positions)
    slopes = _slopes(planes, positions)
    flat = slopes <= 2.5 * np.median(slopes) + TINY
    counts, flat_counts = (np.bincount(k, minlength=len(start.centres)) for k in (classes, classes[flat]))
    flat_shares = (flat_counts + 1) / (counts + 1)
    if flat_shares.min() < ONLY_BORDERS and start.blur:
        spare = flat_shares.argmin()
    else:
        distances = gaps(start.centres)
        separations = [
            _separation(points[:, flat], classes[flat], start.centres, [index, other])
            for index, other in enumerate(distances.argmin(1))
        ]
        if min(separations) > ONE_CLASS:
            return None
        spare = np.argmin(separations)
    kept = np.delete(start.centres, spare, 0)
    centres = lloyd(points[:, flat], kept, 3)
    renamed = np.insert(np.arange(len(kept)), spare, 0).take(start.classes)
    return Start(start.blur, centres, np.where(start.classes == spare, nearest(planes, centres), renamed))


def _separation(points: Array, classes: Array, centres: Array, pair: list[int]) -> float:
    along = (centres[pair[0]] - centres[pair[1]]) @ points
    first, second = (along[classes == index] for index in pair)
    if not len(first) or not len(second):
        return np.inf
    spreads = sum(float(robust_sigma(side - np.median(side))) for side in (first, second))
    return float(first.mean() - second.mean()) / max(spreads, 1e-30)


def _strays(sample: Sample, rest: Start, planes: Array, far: float, blur: float, any_at_all: bool) -> Array:
    """The positions of the largest group of like pixels that are far from every centre, if it amounts to a class."""
    nothing, some = np.empty(0, np.intp), sample.some(POINTS)
    points, classes = at(planes, some), rest.classes.take(some)
    centres = medians(points, classes, rest.centres)
    sigma = max(float(robust_sigma(np.linalg.norm(residuals(points, centres, classes), axis=0))), TINY)
    distances = np.linalg.norm(residuals(planes, centres, nearest(planes, centres)), axis=0)
    stray = (distances > far * sigma) & sample.searched
    positions = np.flatnonzero(stray)
    if not any_at_all:
        positions = positions[_has_company(stray, positions)]
        # A pixel on a blurred border is far from the centres too, but it lies on a slope.
        positions = positions[_slopes(planes, positions) < distances.take(positions) / (3 + 4 * blur)]
    if not len(positions):
        return nothing
    values = at(planes, positions)
    tried = values[:, spread(len(positions), 64)]
    alike = np.array([np.linalg.norm(values - value[:, None], axis=0) < 2 * sigma for value in tried.T])
    group = positions[alike[alike.sum(1).argmax()]]
    if any_at_all:
        return group
    return nothing if len(group) < LEAST_PIXELS or _is_blemish(sample, group) else group


def _is_blemish(sample: Sample, group: Array) -> bool:
    """Whether the group is made by a few saturated pixels."""
    values = at(sample.planes, np.flatnonzero(sample.searched))
    low, high = values.min(1, keepdims=True), values.max(1, keepdims=True)
    members = at(sample.planes, group)
    for end in (low, high):
        if (members == end).any(0).sum() > min(len(group) / 2, LEAST_PIXELS / 2):
            return bool((values == end).any(0).sum() <= 2 * FEW)
    return False


def _neighbours(shape: tuple[int, ...], positions: Array, step: tuple[int, ...]) -> Array:
    moved = np.add(np.unravel_index(positions, shape), np.array(step)[:, None])
    return np.ravel_multi_index(tuple(moved), shape, mode="clip")


def _has_company(stray: Array, positions: Array) -> Array:
    steps = [np.subtract(step, 1) for step in np.ndindex(*[3] * stray.ndim) if set(step) != {1}]
    return np.any([stray.take(_neighbours(stray.shape, positions, tuple(step))) for step in steps], axis=0)


def _slopes(planes: Array, positions: Array) -> Array:
    """The size of the gradient, by central differences, which are blind to a line one pixel wide."""
    shape = planes.shape[1:]
    rises = [
        at(planes, _neighbours(shape, positions, tuple(step))) - at(planes, _neighbours(shape, positions, tuple(-step)))
        for step in np.eye(len(shape), dtype=int)
    ]
    return np.sqrt(np.square(rises).sum((0, 1))) / 2
