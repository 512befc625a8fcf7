"""Support vector clustering of any number of rows: fit a bounded sample, and label the rest by their nearest."""

import numpy as np
from scipy.spatial import KDTree

from segclust.clustering import svc
from segclust.core.errors import SegclustError
from segclust.core.image import Array
from segclust.tables.partition import TablePartition
from segclust.tables.scaling import spreads
from segclust.tables.svc_tuning import tuned

TUNED_ROWS = 1100  # distinct rows that are fitted when tens of spheres are tried
GIVEN_ROWS = 2500  # and when there is one
GRID = 1e-6  # of the data's spread. On a grid, distances are exact, so a change of units breaks no tie another way


def support_vector_clusters(
    points: Array,
    count: int | None = None,
    *,
    sigma: float | None = None,
    C: float | None = None,
    g: int = 1,
    R: float = 0.0,
    seed: int = 0,
) -> TablePartition:
    """Cluster (rows, columns) `points` with the kernel (exp(-d^2 / sigma^2) + R)^g. Their order does not matter.

    `C` is the most weight that a row may take. Without `sigma` it is chosen, and so is `C` unless given.
    """
    if C is not None and C * len(points) < 1:
        raise SegclustError(
            f"C is {C:g}, but the weights of {len(points)} rows must sum to 1. Give C above {1 / len(points):.3g}."
        )
    step = GRID * spreads(points).max() or 1.0
    on_grid = np.round((points - np.median(points, axis=0)) / step)
    distinct, of_row, counts = np.unique(on_grid, axis=0, return_inverse=True, return_counts=True)
    if len(distinct) == 1:
        return TablePartition(np.zeros(len(points), int))
    chosen, fitted_counts = _sample(counts, GIVEN_ROWS if sigma else TUNED_ROWS, seed)
    cloud = svc.Cloud(distinct[chosen], fitted_counts)
    stands_for = len(points) / fitted_counts.sum()  # so that the same share of the sample may lie outside the sphere
    kernel = svc.Kernel((sigma or 1.0) / step, g, R)
    if sigma:
        sphere = svc.smallest_sphere(cloud, kernel, (C or 1.0) * stands_for)
        labels = svc.clusters(cloud, sphere, most=count)
    else:
        sphere, labels = tuned(cloud, kernel, C * stands_for if C else None, count)
    nearest = KDTree(distinct[chosen]).query(distinct)[1]
    return TablePartition(
        labels[nearest][of_row],
        {"sigma": sphere.kernel.sigma * step, "C": sphere.bound / stands_for, "g": g, "R": R, "seed": seed},
        {"fitted_rows": int(fitted_counts.sum())},
        support=np.isin(of_row, chosen[sphere.support]),
        bounded=np.isin(of_row, chosen[sphere.bounded]),
    )


def _sample(counts: Array, most: int, seed: int) -> tuple[Array, Array]:
    """Which distinct rows are fitted, and how often each counts."""
    if len(counts) <= most:
        return np.arange(len(counts)), counts
    rows = np.repeat(np.arange(len(counts)), counts)
    return np.unique(np.random.default_rng(seed).choice(rows, most, replace=False), return_counts=True)
