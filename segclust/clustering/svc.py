"""Support vector clustering (Ben-Hur, Horn, Siegelmann and Vapnik 2001).

The smallest sphere that holds the points in a kernel's feature space is, back in the data's space, a set of closed
contours. The points within one contour are a cluster.
"""

from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist

from segclust.core.image import Array

NEIGHBOURS = 10  # segments are tested to this many nearest points, and along the minimum spanning tree
MOST_STEPS_A_POINT = 200


@dataclass(frozen=True)
class Precision:
    tolerance: float  # of the optimality conditions, relative to the level of the contour
    segment_points: int


EXACT = Precision(1e-7, 20)
ROUGH = Precision(1e-3, 5)


@dataclass(frozen=True)
class Kernel:
    """(K + offset)^degree with K = exp(-d^2 / sigma^2): a weighted sum of Gaussians. Degree 1 is K alone."""

    sigma: float
    degree: int = 1
    offset: float = 0.0

    def __call__(self, squared_distances: Array) -> Array:
        """The kernel without its constant term, scaled to 1 at distance 0. Neither change moves a contour."""
        gaussian = np.exp(np.maximum(squared_distances * (-1 / self.sigma**2), -50.0))
        if self.degree == 1:
            return gaussian
        share = 1 / (1 + self.offset)
        powers = range(1, self.degree + 1)
        weights = [comb(self.degree, t) * share**t * (1 - share) ** (self.degree - t) for t in powers]
        return gaussian * np.polyval(weights[::-1], gaussian) / sum(weights)


class Cloud:
    """Distinct points with their multiplicities, and the geometry that fits with any kernel share."""

    def __init__(self, points: Array, counts: Array) -> None:
        self.points, self.counts = points, counts
        self.squared = cdist(points, points, "sqeuclidean")
        self.nearest = np.argsort(self.squared, axis=1, kind="stable")[:, 1:]
        self.tree = np.array(minimum_spanning_tree(coo_array(np.triu(self.squared))).nonzero())
        self.near_pairs = self.pairs(NEIGHBOURS)

    def pairs(self, neighbours: int) -> Array:
        """(2, pairs): each point with its nearest ones, every pair once."""
        linked = np.zeros(self.squared.shape, bool)
        np.put_along_axis(linked, self.nearest[:, :neighbours], True, axis=1)
        return np.array(np.triu(linked | linked.T).nonzero())

    def __len__(self) -> int:
        return len(self.counts)


@dataclass(frozen=True, eq=False)
class Sphere:
    kernel: Kernel
    bound: float  # C, the most weight that one row may take
    weights: Array  # (points,) summing to 1; 0 inside the sphere
    bounded: Array  # (points,) True outside it
    precision: Precision

    @property
    def support(self) -> Array:
        """Which points lie on the sphere, as (points,) booleans."""
        return (self.weights > 0) & ~self.bounded


def smallest_sphere(cloud: Cloud, kernel: Kernel, bound: float, precision: Precision = EXACT) -> Sphere:
    bounds = bound * cloud.counts
    weights = _solve(kernel(cloud.squared), bounds, precision.tolerance)
    return Sphere(kernel, bound, weights, weights >= bounds, precision)


def _solve(gram: Array, bounds: Array, tolerance: float) -> Array:
    """Minimise b' gram b with sum(b) = 1 and 0 <= b <= bounds, by moving weight within one pair at a time.

    The pair is chosen by its second-order gain (Fan, Chen and Lin 2005).
    """
    weights = _outermost_first(gram, bounds)
    field = gram @ weights
    full = np.where(weights < bounds, 0.0, np.inf)
    held = (weights > 0).astype(float)
    for _ in range(MOST_STEPS_A_POINT * len(weights)):
        room = field + full
        taker = room.argmin()
        excess = field * held - room[taker]
        if excess.max() <= tolerance * field[taker]:
            break
        steps = excess / (2 + 1e-12 - 2 * gram[taker])
        giver = (steps * np.abs(excess)).argmax()
        step = min(steps[giver], weights[giver], bounds[taker] - weights[taker])
        weights[taker] = bounds[taker] if step == bounds[taker] - weights[taker] else weights[taker] + step
        weights[giver] -= step
        field += step * (gram[taker] - gram[giver])
        held[taker], held[giver] = 1.0, weights[giver] > 0
        full[giver], full[taker] = 0.0, 0.0 if weights[taker] < bounds[taker] else np.inf
    return weights


def _outermost_first(gram: Array, bounds: Array) -> Array:
    """A feasible start near the answer: the points in the thinnest places take all the weight that they may."""
    order = np.argsort(gram @ bounds, kind="stable")
    weights = np.empty_like(bounds)
    weights[order] = np.clip(1 - (np.cumsum(bounds[order]) - bounds[order]), 0, bounds[order])
    return weights


def clusters(cloud: Cloud, sphere: Sphere, least_rows: float = 2, most: int | None = None) -> Array:
    """Labels from 0, in order of first appearance.

    The `most` largest contours that hold `least_rows` are the clusters. Every other point, bounded vectors among
    them, joins the cluster of the nearest point in one of those.
    """
    parts = _contours(cloud, sphere)
    sizes = np.bincount(parts, cloud.counts * ~sphere.bounded)
    largest = np.argsort(-sizes, kind="stable")[:most]
    kept = np.flatnonzero(np.isin(parts, largest[sizes[largest] >= least_rows]))
    if not len(kept):
        return np.zeros(len(cloud), int)
    parts = parts[kept[cloud.squared[kept].argmin(axis=0)]]
    _, first, labels = np.unique(parts, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[labels]


def _contours(cloud: Cloud, sphere: Sphere) -> Array:
    """Number the points so that two share a number if the segment between them stays within the sphere."""
    vectors = np.flatnonzero(sphere.weights)
    to_vectors, weights = cloud.squared[:, vectors], sphere.weights[vectors]
    field = sphere.kernel(to_vectors) @ weights
    level = field[sphere.support].min() if sphere.support.any() else field[sphere.bounded].max()
    level *= 1 - 10 * sphere.precision.tolerance
    # A segment that leaves the sphere mostly does so in its middle, so look there first.
    stops = sorted(np.linspace(0, 1, sphere.precision.segment_points + 2)[1:-1], key=lambda t: abs(t - 0.5))
    parts = np.arange(len(cloud))
    for pairs in (cloud.tree, cloud.near_pairs):  # the tree joins most, and leaves few of the other pairs to test
        a, b = pairs[:, (parts[pairs[0]] != parts[pairs[1]]) & ~sphere.bounded[pairs].any(axis=0)]
        for t in stops:
            squared = (1 - t) * to_vectors[a] + t * to_vectors[b] - t * (1 - t) * cloud.squared[a, b, None]
            inside = sphere.kernel(squared) @ weights >= level
            a, b = a[inside], b[inside]
        links = coo_array((np.ones(len(a)), (parts[a], parts[b])), shape=cloud.squared.shape)
        parts = connected_components(links, directed=False)[1][parts]
    return parts
