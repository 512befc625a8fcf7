"""Single linkage of a table's rows, or of its variables."""

import numpy as np

from segclust.clustering.linkage import cut, single_linkage, widest_gap
from segclust.core.errors import SegclustError
from segclust.core.image import Array
from segclust.tables.partition import TablePartition

MOST_POINTS = 50_000  # the time grows with the square of their number


def linked_clusters(points: Array, count: int | None = None) -> TablePartition:
    """Cut the tree of (n, features) `points` into `count` groups, or else at its widest gap."""
    if len(points) > MOST_POINTS:
        raise SegclustError(f"single linkage takes up to {MOST_POINTS:,} rows, not {len(points):,}. Use -a svc.")
    merges = single_linkage(points)
    distinct = 1 + int(np.count_nonzero(merges[:, 2]))
    return TablePartition(cut(merges, min(count or widest_gap(merges), distinct)), merges=merges)


def z_scores(values: Array) -> Array:
    """Standardise columns that vary. Two then lie sqrt(2 (rows - 1) (1 - r)) apart, with r their correlation."""
    return (values - values.mean(axis=0)) / values.std(axis=0, ddof=1)


def merge_table(merges: Array, names: list[str], rows: int) -> list[dict[str, object]]:
    """Each merge of variables: the two groups, and the distance and correlation of their closest members."""
    groups, table = [[name] for name in names], []
    for step, (first, second, distance, _) in enumerate(merges.tolist(), 1):
        one, other = groups[int(first)], groups[int(second)]
        groups.append(one + other)
        correlation = 1 - distance**2 / (2 * (rows - 1))
        table.append({"step": step, "first": one, "second": other, "distance": distance, "correlation": correlation})
    return table
