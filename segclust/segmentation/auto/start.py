"""A first labelling: k-means at whichever blur makes the classes most distinct."""

from dataclasses import dataclass

import numpy as np

from segclust.image import Array
from segclust.segmentation.auto.points import gaps, means, nearest, residuals
from segclust.segmentation.auto.sample import Sample, at

BLURS = (0.0, 0.55, 0.8, 1.2, 1.8, 2.7, 4.0)
POINTS = 2**13
WORTH_A_BLUR = 0.98  # a wider blur must cut the classes' share of the variance to this much of the best so far
PAST_THE_BEST = 1.04
FEW = 80  # this many wild pixels are a blemish, not a class
LLOYD_STEPS = 25


@dataclass(frozen=True, eq=False)
class Start:
    blur: float
    centres: Array  # (c, channels); fewer than asked if the values run out
    classes: Array  # of every pixel of the sample


def first_classes(sample: Sample, clusters: int) -> Start:
    tamed = sample.with_planes(_tamed(sample))
    positions = sample.some(POINTS)
    best = np.inf, 0.0, np.empty(0), sample.planes
    for blur in BLURS[: 7 if sample.counted.ndim == 2 else 5]:
        planes = tamed.blurred(blur)
        points = at(planes, positions)
        centres = kmeans(points, clusters)
        within = np.square(residuals(points, centres, nearest(points, centres))).mean(dtype=float)
        share = within / max(points.var(1, dtype=float).mean(), 1e-30)
        if share < WORTH_A_BLUR * best[0]:
            best = share, blur, centres, planes
        if share > PAST_THE_BEST * best[0] or share < 1e-9:
            break
    _, blur, centres, planes = best
    return Start(blur, centres, nearest(planes, centres))


def _tamed(sample: Sample) -> Array:
    """Pull the few wildest values in towards the others."""
    values = at(sample.planes, sample.positions)
    few = min(FEW, values.shape[1] // 100)
    low, high = np.sort(values, axis=1)[:, [few, -1 - few]].T
    margin = (high - low).max() / 4
    if not margin:
        return sample.planes
    return np.array(
        [np.clip(plane, a - margin, b + margin) for plane, a, b in zip(sample.planes, low, high, strict=True)]
    )


def kmeans(points: Array, clusters: int) -> Array:
    """Without chance: split into too many groups, merge the cheapest pairs (Ward), and settle."""
    few = points[:, :: max(1, points.shape[1] // max(2048, 64 * clusters))]
    centres = lloyd(few, _split(few, 2 * clusters + 2), 4)
    counts = np.bincount(nearest(few, centres), minlength=len(centres))
    centres, counts = centres[counts > 0], counts[counts > 0]
    while len(centres) > clusters:
        costs = gaps(centres) ** 2 / (1 / counts[:, None] + 1 / counts)
        pair = list(np.unravel_index(costs.argmin(), costs.shape))
        centres[pair[0]], counts[pair[0]] = np.average(centres[pair], 0, counts[pair]), counts[pair].sum()
        centres, counts = np.delete(centres, pair[1], 0), np.delete(counts, pair[1])
    return lloyd(points, centres, LLOYD_STEPS)


def lloyd(points: Array, centres: Array, steps: int) -> Array:
    settled = 2e-3 * min(gaps(centres).min(), 1)
    for _ in range(steps):
        centres, before = means(points, nearest(points, centres), centres), centres
        if np.abs(centres - before).max() <= settled:
            break
    return centres


def _split(points: Array, count: int) -> Array:
    """Halve the most scattered group along its widest channel, until there are `count` or all are single values."""

    def described(group: Array) -> tuple[float, Array, Array]:
        offsets = group - group.mean(1, keepdims=True)
        scatter = np.square(offsets).sum(1)
        upper = offsets[scatter.argmax()] > 0
        return (float(scatter.sum()) if upper.any() and not upper.all() else 0.0), group, upper

    groups = [described(points.astype(float))]
    while len(groups) < count and groups[-1][0] > 0:
        _, group, upper = groups.pop()
        groups = sorted([*groups, described(group[:, ~upper]), described(group[:, upper])], key=lambda g: g[0])
    return np.array([group.mean(1) for _, group, _ in groups])
