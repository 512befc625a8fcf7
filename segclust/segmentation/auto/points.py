"""Small helpers on points of shape (channels, ...) and centres of shape (c, channels)."""

import numpy as np

from segclust.image import Array
from segclust.segmentation.engine import class_type

MAD_TO_SIGMA = 1.4826


def closeness(points: Array, centres: Array) -> Array:
    """Minus half the squared distance to each centre, up to a term that is the same for all of them."""
    middle = centres.mean(0)
    offsets = centres - middle
    rows = points.reshape(len(points), -1)
    weights = offsets.astype(np.float32)
    scores = weights * rows if len(rows) == 1 else weights @ rows
    scores -= (offsets * (offsets / 2 + middle)).sum(1, keepdims=True).astype(np.float32)
    return scores.reshape(-1, *points.shape[1:])


def largest(scores: Array) -> Array:
    """`scores.argmax(0)`, several times faster for few classes."""
    kind = class_type(len(scores))
    best, index = scores[0].copy(), np.zeros(scores.shape[1:], kind)
    for number, plane in enumerate(scores[1:], 1):
        np.maximum(index, (plane > best) * kind(number), out=index)
        np.maximum(best, plane, out=best)
    return index


def nearest(points: Array, centres: Array) -> Array:
    return largest(closeness(points, centres))


def residuals(points: Array, centres: Array, classes: Array) -> Array:
    return points - centres.T.astype(np.float32).take(classes, axis=1)


def means(points: Array, classes: Array, centres: Array) -> Array:
    """Each class's mean. An empty class keeps its centre."""
    counts = np.bincount(classes, minlength=len(centres))[:, None]
    sums = np.column_stack([np.bincount(classes, row, len(centres)) for row in points])
    return np.where(counts > 0, sums / np.maximum(counts, 1), centres)


def medians(points: Array, classes: Array, centres: Array, share: float = 0.2) -> Array:
    """The mean of the middle `share` of each class's values: a median that does not stick to whole grey levels."""
    found = np.array(centres, float)
    for index in np.flatnonzero(np.bincount(classes)):
        ordered = np.sort(points.compress(classes == index, axis=1), axis=1)
        cut = int(ordered.shape[1] * (1 - share) / 2)
        found[index] = ordered[:, cut : ordered.shape[1] - cut].mean(1, dtype=float)
    return found


def robust_sigma(deviations: Array) -> Array:
    """Along the last axis."""
    return MAD_TO_SIGMA * np.median(np.abs(deviations), axis=-1)


def gaps(centres: Array) -> Array:
    """(c, c) distances, infinite on the diagonal."""
    distances = np.linalg.norm(centres[:, None] - centres, axis=-1)
    np.fill_diagonal(distances, np.inf)
    return distances
