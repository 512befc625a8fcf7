"""Indices of how well a number of clusters suits the data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from segclust.clustering.cmeans import objective
from segclust.clustering.distance import Rule, separations
from segclust.clustering.samples import Samples
from segclust.core.image import Array


def xie_beni(chunks: Sequence[Samples], rule: Rule, centres: Array) -> float:
    """Compactness over separation (Xie & Beni 1991), both in the rule's own distance. Low is good."""
    total = sum(chunk.size if chunk.counts is None else float(chunk.counts.sum()) for chunk in chunks)
    apart = float(separations(centres).min())
    if rule.width is not None:
        apart = -float(np.expm1(-apart / rule.width))
    return objective(chunks, replace(rule, beta=0.0), centres) / total / apart if apart else np.inf
