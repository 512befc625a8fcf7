"""Support vector clustering that chooses its own kernel width and bound.

Real clusters survive a change of either parameter, and accidents of the sample do not. So many pairs are tried, and
the partition wins that most of the others agree with, discounted if its borders run through dense ground.
"""

from collections import Counter
from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from segclust.clustering import svc
from segclust.core.image import Array
from segclust.scores.agreement import agreement
from segclust.scores.contingency import Contingency

SPACING_NEIGHBOUR = 5
WIDTHS = 2 ** np.arange(-1, 3.5, 0.5)  # sigma, in median distances to that neighbour
OUTSIDE_SHARES = (0.03, 0.15, 0.3, 0.5, 0.7, 0.85)  # of the rows left outside the sphere: 1 / (rows x C)
LEAST_ROWS, LEAST_SHARE = 4, 0.005  # a contour that holds less is no cluster
VOTE_POWER = 4  # a partition's vote for another is their ARI to this power, so only near copies count
ONE_CLUSTER_VOTES = 2.0  # what a partition must beat
GRAPH_NEIGHBOUR = 10
# In a single column any chance gap cuts the data in two, so kernels are wider there and gaps must be significant.
LINE_SPACING_SHARE = 0.1  # of the points, in place of SPACING_NEIGHBOUR
SIGNIFICANT_DIP = 4.0  # standard errors of the counts; high, because the place and the window are the best of many


def tuned(cloud: svc.Cloud, shape: svc.Kernel, bound: float | None, count: int | None) -> tuple[svc.Sphere, Array]:
    """The best sphere for a kernel like `shape`, and its labels. `bound` and `count` are kept to if given."""
    rows = cloud.counts.sum()
    least_rows = max(min(LEAST_ROWS, rows / 4), 2, LEAST_SHARE * rows)
    neighbour = max(SPACING_NEIGHBOUR, int(LINE_SPACING_SHARE * len(cloud)) if _is_line(cloud) else 0)
    spacing = np.sqrt(np.median(_squared_reach(cloud, neighbour)))
    bounds = [bound] if bound else [1 / (share * rows) for share in OUTSIDE_SHARES]
    spheres = [
        svc.smallest_sphere(cloud, replace(shape, sigma=spacing * width), each, svc.ROUGH)
        for width in WIDTHS
        for each in bounds
    ]
    partitions = [svc.clusters(cloud, sphere, least_rows, count) for sphere in spheres]
    scores = _scores(cloud, partitions) * len(OUTSIDE_SHARES) / len(bounds)
    if not count and scores.max() <= ONE_CLUSTER_VOTES:
        return spheres[-len(bounds)], np.zeros(len(cloud), int)

    def preference(k: int) -> tuple[int, float, int]:
        """Rank a sphere.

        Of the spheres that give the best partition, the one with the fewest vectors is the plainest.
        """
        return partitions[k].max() if count else 0, scores[k], -int(np.count_nonzero(spheres[k].weights))

    best = max(range(len(spheres)), key=preference)
    return spheres[best], partitions[best]


def _scores(cloud: svc.Cloud, partitions: list[Array]) -> Array:
    split = {labels.tobytes(): labels for labels in partitions if labels.any()}
    if _is_line(cloud):
        split = {key: labels for key, labels in split.items() if _least_dip(cloud, labels) > SIGNIFICANT_DIP}
    copies = Counter(labels.tobytes() for labels in partitions)
    votes = {key: float(copies[key]) for key in split}
    for one, other in combinations(split, 2):
        ari = agreement([Contingency.count(split[one], split[other])], match=False, unlabelled=None)["ari"]
        votes[one] += copies[other] * max(ari, 0) ** VOTE_POWER
        votes[other] += copies[one] * max(ari, 0) ** VOTE_POWER
    graph = _neighbour_graph(cloud)
    scores = {key: votes[key] * np.exp(-_border_density(cloud, graph, labels)) for key, labels in split.items()}
    return np.array([scores.get(labels.tobytes(), 0.0) for labels in partitions])


def _is_line(cloud: svc.Cloud) -> bool:
    return cloud.points.shape[1] == 1


def _least_dip(cloud: svc.Cloud, labels: Array) -> float:
    """How clearly the count of rows dips at the least clear border, in the window that shows that border best."""
    line = np.repeat(cloud.points[:, 0], cloud.counts)  # rising
    groups = np.split(line, np.flatnonzero(np.diff(np.repeat(labels, cloud.counts))) + 1)

    def dip(left: Array, right: Array) -> float:
        if right[0] - left[-1] > max(np.ptp(left), np.ptp(right)):
            return np.inf  # a gap wider than either group needs no statistics
        widths = (right[-1] - left[0]) * 0.8 ** np.arange(2, 20)[:, None]
        peaks = [(np.searchsorted(side, side + widths) - np.arange(len(side))).max(axis=1) for side in (left, right)]
        valley = (np.abs(line - (left[-1] + right[0]) / 2) < widths / 2).sum(axis=1)
        return float(np.max(np.sqrt(2 * np.minimum(*peaks)) - np.sqrt(2 * valley)))

    return min(dip(left, right) for left, right in pairwise(groups))


def _squared_reach(cloud: svc.Cloud, neighbour: int) -> Array:
    """The squared distance from each point to that neighbour, or to a nearer one where the points are few."""
    return cloud.squared[np.arange(len(cloud)), cloud.nearest[:, _rank(cloud, neighbour) - 1]]


def _rank(cloud: svc.Cloud, neighbour: int) -> int:
    return max(min(neighbour, len(cloud) // 4), 1)


def _neighbour_graph(cloud: svc.Cloud) -> tuple[Array, Array, Array]:
    """Both ends and the weight of each edge. Lengths are judged at the denser end, so a step in density is a border."""
    a, b = cloud.pairs(3 * _rank(cloud, GRAPH_NEIGHBOUR))
    reach = _squared_reach(cloud, GRAPH_NEIGHBOUR)
    closeness = np.exp(-2 * cloud.squared[a, b] / np.minimum(reach[a], reach[b]))
    return a, b, closeness * cloud.counts[a] * cloud.counts[b]


def _border_density(cloud: svc.Cloud, graph: tuple[Array, Array, Array], labels: Array) -> float:
    """The graph's weight across a cluster's border, over that across its middle, as a mean over the clusters.

    It is 0 for clusters that lie apart, and 1 or more for arbitrary pieces of one cloud.
    """
    a, b, weights = graph
    crossing = labels[a] != labels[b]
    sizes = np.bincount(labels)
    border = sum(np.bincount(labels[end[crossing]], weights[crossing], len(sizes)) for end in (a, b))
    # Order each cluster's points from its border inwards, and add up the edges that pass each place in that order.
    depth = np.where(labels[:, None] != labels, cloud.squared, np.inf).min(axis=1)
    place = np.argsort(np.lexsort((depth, labels)))
    enter, leave = np.sort([place[a[~crossing]], place[b[~crossing]]], axis=0)
    passing = np.cumsum(
        np.bincount(enter, weights[~crossing], len(cloud)) - np.bincount(leave, weights[~crossing], len(cloud))
    )
    passing = passing + np.bincount(place, cloud.counts**2 - 1) / 4  # equal rows are neighbours too
    middle = [
        cuts[len(cuts) // 4 : len(cuts) - len(cuts) // 4].mean() for cuts in np.split(passing, sizes.cumsum()[:-1])
    ]
    return float(np.mean(border / np.maximum(middle, 1e-9)))
