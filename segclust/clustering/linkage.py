"""Single linkage (Sneath 1957). Unlike SciPy's, scikit-learn's holds no matrix of all the distances."""

import numpy as np
from scipy.cluster.hierarchy import fcluster
from sklearn.cluster import linkage_tree

from segclust.core.image import Array


def single_linkage(points: Array) -> Array:
    """The merges of (n, features) points, lowest first, as scipy.cluster.hierarchy has them.

    A row holds the two groups, their distance and their joint size. Point k is group k; merge k makes group n + k.
    """
    if len(points) < 2:
        return np.empty((0, 4))
    children, *_, distances = linkage_tree(points, linkage="single", return_distance=True)
    sizes = [1] * len(points)
    for first, second in children.tolist():
        sizes.append(sizes[first] + sizes[second])
    return np.column_stack([np.sort(children, axis=1), distances, sizes[len(points) :]])


def widest_gap(merges: Array) -> int:
    """The number of groups at the largest gap between successive merge heights."""
    gaps = np.diff(merges[:, 2])
    return len(merges) - int(gaps.argmax()) if gaps.any() else 1


def cut(merges: Array, groups: int) -> Array:
    """Labels from 0, in order of first appearance, with the last merges undone until there are that many groups."""
    if not len(merges):
        return np.zeros(1, int)
    ranked = merges.copy()
    ranked[:, 2] = np.arange(len(merges))  # equal heights would be undone together
    _, firsts, labels = np.unique(fcluster(ranked, groups, "maxclust"), return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[labels]
