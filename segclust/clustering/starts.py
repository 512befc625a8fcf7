"""Where the iteration starts. Every start gives distinct centres, fewer than asked only if it must."""

from itertools import islice
from typing import Any

import numpy as np

from segclust.clustering.density import MOST_POINTS, density_peaks
from segclust.clustering.distance import squared_distances
from segclust.clustering.kmeans import kmeans
from segclust.clustering.samples import Samples
from segclust.core.image import Array
from segclust.core.sampling import spread

DRAWN_POINTS, DRAWN_VALUES = 4096, 2**21
KMEANS_STEPS = 4  # the iteration itself does the rest


def start(
    points: Array,
    clusters: int,
    init: str = "auto",
    seed: int = 0,
    width: float | None = None,
    radius: float = 1.0,
    wide: float | None = None,
) -> Array:
    """Centres, (c, channels) float64, for (n, channels) points. The last three arguments are the density starts'."""
    if init == "auto":
        centres = kmeans(np.ascontiguousarray(points.T), clusters, KMEANS_STEPS)
    elif init == "kmeans++":
        centres = _kmeans_plus_plus(points, clusters, seed)
    elif init == "random":
        centres = points[np.random.default_rng(seed).permutation(len(points))[:clusters]]
    else:
        few = points[spread(len(points), MOST_POINTS)]
        centres = few[[peak for peak, _ in islice(density_peaks(few, init, width, radius, wide), clusters)]]
    return completed(centres, points, clusters)


def weighted_start(points: Array, weights: Array, clusters: int, *how: Any) -> Array:
    """`start`, on points that are drawn as often as they weigh."""
    count = max(min(DRAWN_POINTS, DRAWN_VALUES // points.shape[1]), 32 * clusters)
    ladder = weights.cumsum(dtype=float)
    drawn = ladder.searchsorted((np.arange(count) + 0.5) * (ladder[-1] / count))
    return completed(start(points[drawn], clusters, *how), points[weights > 0], clusters)


def completed(centres: Array, points: Array, clusters: int) -> Array:
    """The distinct centres, made up to `clusters` by farthest-point sampling."""
    chosen = list(dict.fromkeys(map(tuple, centres.tolist())))
    if len(chosen) < clusters:
        gaps = np.min([np.square(points - centre).sum(1) for centre in np.array(chosen)], axis=0)
        while len(chosen) < clusters and gaps.max() > 1e-12 * np.square(points).max():
            farthest = points[gaps.argmax()]
            chosen.append(tuple(farthest))
            gaps = np.minimum(gaps, np.square(points - farthest).sum(1))
    return np.array(chosen, float)


def _kmeans_plus_plus(points: Array, clusters: int, seed: int) -> Array:
    """k-means++ (Arthur & Vassilvitskii 2007)."""
    generator = np.random.default_rng(seed)
    samples, gaps = Samples.of([points.T], [], len(points)), np.inf
    chosen = [int(generator.integers(len(points)))]
    for draw in generator.random(clusters - 1):
        gaps = np.minimum(gaps, squared_distances(samples, points[chosen[-1:]])[0])
        ladder = np.cumsum(gaps, dtype=float)
        chosen.append(int(ladder.searchsorted(draw * ladder[-1])))
    return points[chosen]
