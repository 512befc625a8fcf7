"""The modes of a weighted sample's density, and how clearly each stands apart (after Chazal et al. 2013)."""

import numpy as np

from segclust.clustering.distance import separations, squared_distances
from segclust.clustering.samples import Samples
from segclust.core.classwise import exp
from segclust.core.image import Array
from segclust.core.sampling import GOLDEN

MOST_PROBES = 96
PROBE_GAP = 1.5  # bandwidths
STANDARD_ERRORS = 1.5  # that a valley must be deep by


def valley_heights(points: Array, weights: Array, bandwidth: float) -> Array:
    """For each mode but the highest, the density on the best way to a higher one, as a share of its own; rising.

    0 is a mode that stands alone, and 1 no mode at all. Weights are at most 1; sampling error counts against a mode.
    """
    samples = Samples.of([points.T.astype(np.float32)], [], len(points))
    weights = weights.astype(np.float32)

    def kernel(places: Array) -> Array:
        return exp(np.maximum(squared_distances(samples, places) * np.float32(-0.5 / bandwidth**2), -30))

    probes = _probes(samples, weights, bandwidth)
    shares = kernel(probes) * weights
    probes = (shares @ points) / shares.sum(1, keepdims=True)  # one step uphill
    shares = kernel(probes) * weights
    heights = shares.sum(1)
    links = _links(probes)
    middles = kernel(probes[links].mean(1)) @ weights
    passes = np.minimum(middles, heights[links].min(1))
    summit, found = list(range(len(probes))), []
    for index in np.argsort(-passes).tolist():
        lower, higher = sorted((_top(summit, probe) for probe in links[index].tolist()), key=heights.__getitem__)
        if lower != higher:
            summit[lower] = higher
            found.append((passes[index] + STANDARD_ERRORS * heights[lower] ** 0.5) / heights[lower])
    return np.minimum(np.sort(found), 1)


def _probes(samples: Samples, weights: Array, bandwidth: float) -> Array:
    """Points spread over the data, more closely where it is dense."""
    points = samples.values.T
    chosen, gaps = [int(weights.argmax())], np.inf
    for turn in range(1, MOST_PROBES):
        gaps = np.minimum(gaps, squared_distances(samples, points[chosen[-1], None])[0])
        ladder = (np.where(gaps > (PROBE_GAP * bandwidth) ** 2, np.sqrt(gaps), 0) * weights).cumsum()
        if not ladder[-1]:
            break
        chosen.append(int(ladder.searchsorted(ladder[-1] * (turn * GOLDEN % 1))))
    return points[chosen].astype(float)


def _links(probes: Array) -> Array:
    """Pairs of probes with no other between them (the Gabriel graph, which is connected)."""
    squares = separations(probes)
    blocked = (squares[:, None] + squares).min(-1) < squares
    return np.argwhere(np.triu(~blocked, 1))


def _top(summit: list[int], probe: int) -> int:
    while summit[probe] != probe:
        probe = summit[probe]
    return probe
