"""How well a number of clusters suits the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segclust.clustering.cmeans import objective
from segclust.clustering.distance import Rule, separations
from segclust.clustering.samples import Samples
from segclust.core.image import Array

LEAST_GAP = 0.1  # standard deviations over the count; an even ramp leaves 3.5


def run_together(centres: Array, variance: float) -> bool:
    """Whether two centres all but coincide, as they do with many channels or a large fuzzifier."""
    return bool(separations(centres).min() < variance * (LEAST_GAP / len(centres)) ** 2)


def silhouette(distances: Array, labels: Array) -> float:
    """The mean silhouette (Rousseeuw 1987), from the (n, n) distances. It is 0 for one cluster, and for a lone point.

    scikit-learn has it too, but takes longer to load than a table takes to cluster.
    """
    members = labels[:, None] == np.unique(labels)
    sizes, sums = members.sum(0), distances @ members
    if len(sizes) < 2:
        return 0.0
    companions = members @ sizes - 1
    within, nearest = sums[members] / np.maximum(companions, 1), np.where(members, np.inf, sums / sizes).min(1)
    widths = (nearest - within) / np.maximum(np.maximum(nearest, within), np.finfo(float).tiny)
    return float(np.mean(widths * (companions > 0)))


def xie_beni(chunks: Sequence[Samples], rule: Rule, centres: Array) -> float:
    """Compactness over separation (Xie & Beni 1991), both in the rule's own distance. Low is good."""
    total = sum(chunk.size if chunk.counts is None else float(chunk.counts.sum()) for chunk in chunks)
    apart = float(separations(centres).min())
    if rule.width is not None:
        apart = -float(np.expm1(-apart / rule.width))
    return objective(chunks, replace(rule, beta=0.0), centres) / total / apart if apart else np.inf
