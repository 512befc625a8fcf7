"""Single linkage, in memory that grows only with the number of points."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from segclust.core.image import Array


def single_linkage(points: Array) -> Array:
    """The merges of (n, features) points, lowest first, as scipy.cluster.hierarchy has them.

    A row holds the two groups, their distance and their joint size. Point k is group k; merge k makes group n + k.
    """
    joined, groups, merges = DisjointSet(range(len(points))), list(range(len(points))), []
    for number, (distance, one, other) in enumerate(sorted(_spanning_tree(points)), len(points)):
        first, second = sorted(groups[joined[end]] for end in (one, other))
        joined.merge(one, other)
        groups[joined[one]] = number
        merges.append((first, second, distance, joined.subset_size(one)))
    return np.array(merges, float).reshape(-1, 4)


def widest_gap(merges: Array) -> int:
    """The number of groups at the largest gap between successive merge heights."""
    gaps = np.diff(merges[:, 2])
    return len(merges) - int(gaps.argmax()) if gaps.any() else 1


def cut(merges: Array, groups: int) -> Array:
    """Labels from 0, in order of first appearance, with the last merges undone until there are that many groups."""
    count = len(merges) + 1
    top = list(range(2 * count - 1))
    for step in reversed(range(count - groups)):
        for group in merges[step, :2]:
            top[int(group)] = top[count + step]
    numbers: dict[int, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in top[:count]])


def _spanning_tree(points: Array) -> list[tuple[float, int, int]]:
    """Prim's algorithm. The points not yet in the tree are kept at the front of each array."""
    planes, names = points.T.astype(float, order="C"), np.arange(len(points))
    gaps, partners = np.full(len(points), np.inf), np.zeros(len(points), int)
    edges = []
    for left in range(len(points) - 1, 0, -1):
        offsets = planes[:, :left] - planes[:, left, None]
        squared = np.einsum("ij,ij->j", offsets, offsets)
        closer = np.flatnonzero(squared < gaps[:left])
        gaps[closer], partners[closer] = squared[closer], names[left]
        nearest = int(gaps[:left].argmin())
        edges.append((float(np.sqrt(gaps[nearest])), int(partners[nearest]), int(names[nearest])))
        for array in (planes.T, names, gaps, partners):
            array[[nearest, left - 1]] = array[[left - 1, nearest]]
    return edges
