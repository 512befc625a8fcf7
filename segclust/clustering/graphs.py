"""Sparse neighbour graphs on points, and marks spread along them (Zhou et al. 2004). No n x n matrix is made."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg
from scipy.spatial import KDTree

from segclust.clustering.samples import stretches
from segclust.core.image import Array
from segclust.parallel.workers import Map

Matrix = Any  # a scipy sparse array

TREE_DIMENSIONS = 8  # with more, blocked matrix products beat a k-d tree
QUERY_ROWS = 2048  # that a worker takes at a time
MOST_MARKED_PAIRS = 1_000_000
TOLERANCE = 1e-8


def nearest(points: Array, among: Array, count: int, spread_over: Map = map) -> tuple[Array, Array]:
    """The `count` rows of `among` nearest to each of (n, features) `points`, nearest first, and their distances."""
    if points.shape[1] <= TREE_DIMENSIONS:
        distances, indices = KDTree(among).query(points, range(1, count + 1))
        return indices, distances
    if not len(points):
        return np.empty((0, count), int), np.empty((0, count))
    from sklearn.neighbors import NearestNeighbors

    middle = among.mean(axis=0, dtype=float)  # about which the products lose no digits
    index = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(among - middle)
    found = spread_over(lambda rows: index.kneighbors(points[rows] - middle), stretches(len(points), QUERY_ROWS))
    distances, indices = zip(*found, strict=True)
    return np.concatenate(indices), np.concatenate(distances)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Each of some points with the nearest others."""

    size: int  # of the whole set
    rows: Array  # (m,)
    columns: Array  # (m, count)
    gaps: Array  # (m, count) distances or angles, rising

    @classmethod
    def by_distance(cls, points: Array, count: int, spread_over: Map = map) -> "Neighbours":
        rows, count = np.arange(len(points)), min(count, len(points) - 1)
        if count < 1:
            return cls(len(points), rows[:0], np.empty((0, 1), int), np.empty((0, 1)))
        columns, gaps = nearest(points, points, count + 1, spread_over)
        others = columns != rows[:, None]
        others[others.all(axis=1), -1] = False  # among many equal points, a point need not find itself
        return cls(len(points), rows, columns[others].reshape(-1, count), gaps[others].reshape(-1, count))

    @classmethod
    def by_angle(cls, points: Array, count: int, spread_over: Map = map) -> "Neighbours":
        """A point at the origin has no direction, and so no neighbours."""
        lengths = np.linalg.norm(points, axis=1)
        kept = np.flatnonzero(lengths)
        chords = cls.by_distance(points[kept] / lengths[kept, None], count, spread_over)
        return cls(len(points), kept[chords.rows], kept[chords.columns], 2 * np.arcsin(np.minimum(chords.gaps / 2, 1)))

    def usual_gap(self) -> float:
        """The median gap to the farthest neighbour, where that is not 0."""
        farthest = self.gaps[:, -1]
        return float(np.median(farthest[farthest > 0])) if farthest.any() else 1.0

    def affinities(self, width: float) -> Matrix:
        """exp(-gap^2 / width^2), made symmetric by keeping an edge that either end chose."""
        with np.errstate(over="ignore"):
            weights = np.exp(-np.square(self.gaps / width)).ravel()
        ends = self.rows.repeat(self.columns.shape[1]), self.columns.ravel()
        chosen = sparse.csr_array((weights, ends), shape=(self.size, self.size))
        return chosen.maximum(chosen.T)


def constrained(affinities: Matrix, classes: Array) -> Matrix:
    """Between marked points, 1 if their classes agree and 0 if not. Negative `classes` are unmarked.

    With very many marks, only the edges that exist are changed.
    """
    edges, marked = affinities.tocoo(), np.flatnonzero(classes >= 0)
    first, second = classes[edges.row], classes[edges.col]
    between_marks = (first >= 0) & (second >= 0)
    if np.square(np.bincount(classes[marked])).sum() > MOST_MARKED_PAIRS:
        return sparse.csr_array((np.where(between_marks, first == second, edges.data), edges.coords), edges.shape)
    members = sparse.csr_array((np.ones(len(marked)), (marked, classes[marked])), (len(classes), classes.max() + 1))
    cliques = members @ members.T - sparse.diags_array((classes >= 0).astype(float))
    return sparse.csr_array((edges.data * ~between_marks, edges.coords), edges.shape) + cliques


def spread_marks(affinities: Matrix, points: Array, classes: Array, gamma: float) -> Array:
    """(n, classes) shares of F, where (I - gamma S) F = (1 - gamma) Y and S is the normalised affinity.

    A point that no mark reaches takes the class of the nearest marked point.
    """
    degrees = affinities.sum(axis=1)
    scaling = sparse.diags_array(np.divide(1, np.sqrt(degrees), out=np.zeros(len(degrees)), where=degrees > 0))
    system = (sparse.eye_array(len(degrees)) - gamma * (scaling @ affinities @ scaling)).tocsr()
    scores = np.empty((len(classes), classes.max() + 1))
    for k in range(scores.shape[1]):
        scores[:, k] = cg(system, (1 - gamma) * (classes == k), rtol=TOLERANCE)[0].clip(0)
    marked, lost = np.flatnonzero(classes >= 0), np.flatnonzero(~scores.any(axis=1))
    scores[lost, classes[marked[nearest(points[lost], points[marked], 1)[0][:, 0]]]] = 1
    return scores / scores.sum(axis=1, keepdims=True)


def composite(distances: Matrix, angles: Matrix, classes: Array, mix: float) -> Matrix:
    """SSGCK's affinity, from the two kernels'."""
    return mix * constrained(distances, classes) + (1 - mix) * angles
