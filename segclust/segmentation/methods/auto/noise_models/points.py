"""Robust statistics of points (channels, ...) about centres (c, channels)."""

from dataclasses import dataclass

import numpy as np

from segclust.clustering.distance import separations
from segclust.core.image import Array

MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True, eq=False)
class Start:
    """A first labelling of some patches."""

    blur: float
    centres: Array  # (c, channels)
    classes: Array  # of every pixel


def at(planes: Array, positions: Array) -> Array:
    """(planes, n) from (planes, *spatial)."""
    return planes.reshape(len(planes), -1).take(positions, axis=1)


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


def variance_about(points: Array, centres: Array, classes: Array) -> float:
    """Along one channel, and never 0."""
    return float(max(np.square(residuals(points, centres, classes)).mean(dtype=float), 1e-12))


def class_sigmas(sizes: Array, classes: Array, clusters: int) -> Array:
    """`robust_sigma` of each class, from the sizes (n,) of its deviations; 0 for an empty one."""
    return MAD_TO_SIGMA * medians(sizes[None], classes, np.zeros((clusters, 1)))[:, 0]


def robust_sigma(deviations: Array) -> Array:
    """Along the last axis."""
    return MAD_TO_SIGMA * np.median(np.abs(deviations), axis=-1)


def gaps(centres: Array) -> Array:
    """(c, c) distances, never 0, and infinite on the diagonal."""
    distances = np.sqrt(separations(centres))
    return np.maximum(distances, 1e-12)
