"""Rescue a small or thin class. k-means would rather cut a large class in two than spend a centre on it."""

from dataclasses import replace
from functools import cache

import numpy as np

from segclust.clustering.kmeans import kmeans, lloyd, nearest
from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.segmentation.methods.auto.first_classes import FEW, POINTS, Start
from segclust.segmentation.methods.auto.impulses import stands_alone
from segclust.segmentation.methods.auto.patches import CELL, Sample, at
from segclust.segmentation.methods.auto.points import class_sigmas, gaps, medians, residuals, robust_sigma

# The gap between two classes over the sum of their spreads: 1.3 for the halves of a normal curve, and a little more
# for those of an even ramp.
ONE_CLASS, TWO_CLASSES = 1.5, 1.7
FAINT = 5.0  # unblurred, the gap may be this many times smaller
ONLY_BORDERS = 0.03  # a class with this small a share of flat pixels is the blur between two others
WIDER, FLATTEST = 2.0, 25  # times the first blur, and the percentage of pixels, for telling close classes apart
GENTLE = 0.1  # a slope a pixel, as a share of the smallest gap
# A blur, how many standard deviations from every centre is far at that blur, and whether a pixel may stand alone.
VIEWS = ((0.0, 3.2, False), (1.5, 5.0, False), (0.0, 4.5, True))
LAST_VIEW = (0.7, 3.8, False)  # for faint specks and lines; it fattens plain ones, and takes a long tail for a class
DETACHED = 3  # lone pixels must outnumber by this much those that are only just far, or they are a long tail
LEAST_PIXELS = 24
SCATTERED = 5  # a group seen in more patches than this has members outside the sample too
TINY = 1e-4  # of the values' range


def with_rare_classes(sample: Sample, start: Start, clusters: int) -> tuple[Sample, Start]:
    """Trade spare classes for groups of pixels that no class explains. The unusual patches count from then on."""
    blurred = cache(sample.blurred)
    for _ in range(clusters - 1):
        short = len(start.centres) < clusters
        rest = start if short else _without_spare_class(sample, start)
        if rest is None:
            break
        found = (_strays(sample, rest, blurred(view[0]), *view, short) for view in VIEWS[: 1 if short else None])
        strays = max(found, key=len)
        if not (strays.size or short) and _is_noise_even(sample, start):
            strays = _strays(sample, rest, blurred(LAST_VIEW[0]), *LAST_VIEW, short)
        if not strays.size:
            break
        classes = rest.classes.astype(np.intp)
        classes.reshape(-1)[strays] = len(rest.centres)
        centres = np.vstack([rest.centres, np.median(at(sample.planes, strays), axis=1)])
        rescued = (classes == len(rest.centres)) | (False if start.rescued is None else start.rescued)
        start = replace(rest, centres=centres, classes=classes, rescued=rescued)
        sample = replace(sample, counted=sample.searched)
    return sample, start


def with_close_classes(sample: Sample, start: Start) -> Start:
    """Cluster again under a wider blur and without the borders, in case two close classes were lumped together."""
    clusters = len(start.centres)
    if clusters < 3 or not start.blur or start.rescued is not None or not _is_noise_even(sample, start):
        return start
    guide, positions = sample.blurred(WIDER * start.blur), sample.some(4 * POINTS)
    slopes = _slopes(guide, positions)
    points = at(guide, positions[slopes <= np.percentile(slopes, FLATTEST)])
    centres = kmeans(points, clusters)
    if len(centres) < clusters or len(set(nearest(centres.T.astype(np.float32), start.centres))) == clusters:
        return start
    if _separations(points, nearest(points, centres), centres).min() < TWO_CLASSES:
        return start
    return replace(start, centres=centres, classes=nearest(start.guide, centres))


def _is_noise_even(sample: Sample, start: Start) -> bool:
    """Whether all sizeable classes are about as noisy. Under speckle the dark ones are far flatter."""
    positions = sample.some(POINTS)
    classes = start.classes.take(positions)
    noise = class_sigmas(_slopes(sample.planes, positions), classes, len(start.centres)).take(classes)
    return bool(np.percentile(noise, 90) <= 2 * np.percentile(noise, 10))


def _without_spare_class(sample: Sample, start: Start) -> Start | None:
    """A class is spare if it only lines the borders of others, or if it is half of one."""
    positions = sample.some(POINTS)
    points, classes = at(start.guide, positions), start.classes.take(positions)
    slopes, distances = _slopes(start.guide, positions), gaps(start.centres)
    between = _lie_between(distances)
    usual = class_sigmas(slopes, classes, len(between))[~between].max(initial=0) / 2
    flat = slopes <= max(np.median(slopes), usual, GENTLE * distances.min())
    counts, flat_counts = (np.bincount(k, minlength=len(start.centres)) for k in (classes, classes[flat]))
    flat_shares = np.where(between, flat_counts / (counts + 1), 1)
    separations = _separations(points[:, flat], classes[flat], start.centres)
    if _is_noise_even(sample, start):
        unblurred = _separations(at(sample.planes, positions), classes, start.centres)
        separations = np.minimum(separations, FAINT * unblurred)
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


def _strays(sample: Sample, rest: Start, planes: Array, blur: float, far: float, lone: bool, any_at_all: bool) -> Array:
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
    if not (any_at_all or lone):
        together = ~stands_alone(stray, None).take(positions)
        hosts = rest.classes.take(positions)  # a class with a long tail has more strays, which touch more often
        rates = np.bincount(hosts).take(hosts) / np.bincount(rest.classes[sample.searched]).take(hosts)
        by_chance = float((1 - (1 - rates) ** (3**stray.ndim - 1)).sum())
        if together.sum() < min(2 * by_chance, (len(positions) + by_chance) / 2):
            return nothing
        positions = positions[together]
    if not any_at_all:
        # A pixel on a blurred border is far from the centres too, but it lies on a slope.
        positions = positions[_slopes(planes, positions, steady=blur < 1) < distances.take(positions) / (3 + 4 * blur)]
    if not len(positions):
        return nothing
    values = at(planes, positions)
    tried = values[:, spread(len(positions), 64)]
    alike = np.array([np.linalg.norm(values - value[:, None], axis=0) < 2 * sigmas.max() for value in tried.T])
    group = positions[alike[alike.sum(1).argmax()]]
    if any_at_all:
        return group
    if lone and DETACHED * (abs(distances / sigmas.take(closest) - far) < 0.5)[sample.searched].sum() > len(group):
        return nothing
    return nothing if len(group) < LEAST_PIXELS * (1 + 2 * blur) or _is_blemish(sample, group) else group


def _is_blemish(sample: Sample, group: Array) -> bool:
    """Whether the group is made by a few saturated pixels."""
    values = at(sample.planes, np.flatnonzero(sample.searched))
    low, high = values.min(1, keepdims=True), values.max(1, keepdims=True)
    members = at(sample.planes, group)
    for end in (low, high):
        if (members == end).any(0).sum() > len(group) / 4:
            patches = np.unique(group % sample.counted.shape[-1] // CELL[2][1])  # they lie side by side
            scattered = len(patches) > SCATTERED
            return bool((values == end).any(0).sum() * (sample.stands_for if scattered else 1) <= 2 * FEW)
    return False


def _neighbours(shape: tuple[int, ...], positions: Array, step: Array) -> Array:
    moved = np.add(np.unravel_index(positions, shape), step[:, None])
    return np.ravel_multi_index(tuple(moved), shape, mode="clip")


def _slopes(planes: Array, positions: Array, steady: bool = False) -> Array:
    """The size of the gradient, which is blind to a thin line. A `steady` one is blind to a sharp step too."""
    shape, here = planes.shape[1:], at(planes, positions)
    steps = np.eye(len(shape), dtype=int)
    ahead = np.array([at(planes, _neighbours(shape, positions, step)) - here for step in steps])
    behind = np.array([here - at(planes, _neighbours(shape, positions, -step)) for step in steps])
    squares = np.maximum(ahead * behind, 0) if steady else np.square(ahead + behind) / 4
    return np.sqrt(squares.sum((0, 1)))
