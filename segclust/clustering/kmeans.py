"""Deterministic k-means, and the nearest centre. Points are (channels, ...) and centres (c, channels)."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from segclust.clustering.distance import separations
from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.core.sampling import spread

SCORES_AT_ONCE = 2**17  # centres x points that stay in cache
START_POINTS, START_POINTS_A_CLUSTER = 2048, 32
MOST_SPARE = 16  # groups beyond those asked for, before merging
AT_REST = 2e-3  # a move, as a share of the gap between the two closest centres


def closeness(points: Array, centres: Array) -> Array:
    """(c, ...) float32: minus half the squared distance to each centre, up to a term that is the same for all."""
    middle = centres.mean(0)
    offsets = centres - middle
    rows, weights = points.reshape(len(points), -1), offsets.astype(np.float32)
    scores = weights * rows if len(rows) == 1 else weights @ rows
    scores -= (offsets * (offsets / 2 + middle)).sum(1, keepdims=True).astype(np.float32)
    return scores.reshape(len(centres), *points.shape[1:])


def nearest(points: Array, centres: Array) -> Array:
    """The row of the nearest centre, in the smallest unsigned type. Values must not be far from 0 for their range."""
    rows, step = points.reshape(len(points), -1), max(SCORES_AT_ONCE // len(centres), 1024)
    if rows.shape[1] <= step:
        return largest(closeness(points, centres))
    parts = [largest(closeness(rows[:, first : first + step], centres)) for first in range(0, rows.shape[1], step)]
    return np.concatenate(parts).reshape(points.shape[1:])


def class_means(points: Array, classes: Array, centres: Array) -> Array:
    """The mean of each class's (channels, n) points. An empty class keeps its row of `centres`."""
    if len(centres) <= 4 * len(points):
        members = (classes == np.arange(len(centres), dtype=classes.dtype)[:, None]).astype(np.float32)
        sums, counts = members @ points.T, members.sum(1)
    else:
        classes = classes.astype(np.intp)
        sums = np.array([np.bincount(classes, row, len(centres)) for row in points]).T
        counts = np.bincount(classes, minlength=len(centres))
    return np.divide(sums, counts[:, None], out=np.array(centres, float), where=counts[:, None] > 0)


def kmeans(points: Array, clusters: int, steps: int = 25) -> Array:
    """Centres of (channels, n) points; fewer than `clusters` only if a sample of them has fewer distinct values.

    The sample is split into too many groups, and the cheapest pairs are merged (Ward), which avoids most poor minima.
    """
    return lloyd(points, next(centres for centres in _merging(points, clusters) if len(centres) <= clusters), steps)


def nested_kmeans(points: Array, counts: Sequence[int], steps: int) -> dict[int, Array]:
    """`kmeans` for each count that the points allow, from one run of merges."""
    merged = takewhile(lambda centres: len(centres) >= min(counts), _merging(points, max(counts)))
    return {len(centres): lloyd(points, centres, steps) for centres in merged if len(centres) in counts}


def _merging(points: Array, clusters: int) -> Iterator[Array]:
    """Centres, from more than `clusters` down to one."""
    few = points.take(spread(points.shape[1], max(START_POINTS, START_POINTS_A_CLUSTER * clusters)), axis=1)
    groups = bisect(few, clusters + min(clusters + 2, MOST_SPARE))
    centres = lloyd(few, np.array([group.mean(1, dtype=float) for group in groups]), 3)
    counts = np.bincount(nearest(few, centres), minlength=len(centres))
    centres, counts = centres[counts > 0], counts[counts > 0]
    yield centres.copy()
    while len(centres) > 1:
        kept, gone = divmod(int((separations(centres) / (1 / counts[:, None] + 1 / counts)).argmin()), len(centres))
        counts[kept] += counts[gone]
        centres[kept] += (centres[gone] - centres[kept]) * (counts[gone] / counts[kept])
        others = np.arange(len(centres)) != gone
        centres, counts = centres[others], counts[others]
        yield centres.copy()


def lloyd(points: Array, centres: Array, steps: int) -> Array:
    """Move each centre to the mean of its points, until they rest or `steps` are done. No centre is lost."""
    least_move = AT_REST * separations(centres).min() ** 0.5
    for _ in range(steps):
        before, centres = centres, class_means(points, nearest(points, centres), centres)
        if np.abs(centres - before).max() <= least_move:
            break
    return centres


def bisect(points: Array, count: int) -> list[Array]:
    """Halve the most scattered group across its length (Orchard & Bouman 1991), until there are `count` groups."""

    def entry(group: Array, order: int) -> tuple[float, int, Array, Array]:
        offsets = group - group[:, :1]  # exactly 0 in a group of equal points
        offsets -= offsets.sum(1, keepdims=True) / group.shape[1]
        scatter = np.vecdot(offsets, offsets)
        along = offsets[scatter.argmax()]
        upper = (along if len(group) == 1 else (offsets @ along) @ offsets) > 0  # one step of the power method
        return -float(scatter.sum()) * (0 < np.count_nonzero(upper) < len(upper)), order, group, upper

    heap = [entry(points.astype(float), 0)]
    while (size := len(heap)) < count and heap[0][0] < 0:
        *_, group, upper = heapq.heappop(heap)
        heapq.heappush(heap, entry(group.compress(~upper, axis=1), 2 * size))
        heapq.heappush(heap, entry(group.compress(upper, axis=1), 2 * size + 1))
    return [group for _, _, group, _ in heap]
