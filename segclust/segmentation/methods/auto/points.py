"""Small helpers on points of shape (channels, ...) and centres of shape (c, channels)."""

import numpy as np

from segclust.clustering.acceleration import hasten
from segclust.clustering.cmeans import Sweep
from segclust.clustering.distance import Rule
from segclust.clustering.samples import plain
from segclust.core.classwise import largest
from segclust.core.image import Array

MAD_TO_SIGMA = 1.4826
LLOYD_STEPS = 25


def closeness(points: Array, centres: Array) -> Array:
    """Minus half the squared distance to each centre, up to a term that is the same for all of them."""
    middle = centres.mean(0)
    offsets = centres - middle
    rows = points.reshape(len(points), -1)
    weights = offsets.astype(np.float32)
    scores = weights * rows if len(rows) == 1 else weights @ rows
    scores -= (offsets * (offsets / 2 + middle)).sum(1, keepdims=True).astype(np.float32)
    return scores.reshape(-1, *points.shape[1:])


def nearest(points: Array, centres: Array) -> Array:
    return largest(closeness(points, centres))


def residuals(points: Array, centres: Array, classes: Array) -> Array:
    return points - centres.T.astype(np.float32).take(classes, axis=1)


def medians(points: Array, classes: Array, centres: Array, share: float = 0.2) -> Array:
    """The mean of the middle `share` of each class's values: a median that does not stick to whole grey levels."""
    found = np.array(centres, float)
    for index in np.flatnonzero(np.bincount(classes)):
        ordered = np.sort(points.compress(classes == index, axis=1), axis=1)
        cut = int(ordered.shape[1] * (1 - share) / 2)
        found[index] = ordered[:, cut : ordered.shape[1] - cut].mean(1, dtype=float)
    return found


def variance_about(points: Array, centres: Array, classes: Array) -> Array:
    """Along one channel, and never 0."""
    return np.array(max(np.square(residuals(points, centres, classes)).mean(dtype=float), 1e-12))


def class_sigmas(sizes: Array, classes: Array, clusters: int) -> Array:
    """`robust_sigma` of each class, from the sizes (n,) of its deviations; 0 for an empty one."""
    return MAD_TO_SIGMA * medians(sizes[None], classes, np.zeros((clusters, 1)))[:, 0]


def robust_sigma(deviations: Array) -> Array:
    """Along the last axis."""
    return MAD_TO_SIGMA * np.median(np.abs(deviations), axis=-1)


def gaps(centres: Array) -> Array:
    """(c, c) distances, never 0, and infinite on the diagonal."""
    distances = np.maximum(np.linalg.norm(centres[:, None] - centres, axis=-1), 1e-12)
    np.fill_diagonal(distances, np.inf)
    return distances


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
    """Some steps of k-means. No centre is lost."""
    sweep = Sweep(plain(points.T, len(centres)), Rule(hard=True), keep=False)
    moved = hasten(sweep, centres, steps, 2e-3 * min(gaps(centres).min(), 1)).centres
    return moved if len(moved) == len(centres) else centres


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
