"""Where the iteration starts. Every start is seeded and gives distinct centres, fewer than asked only if it must."""

from itertools import islice

import numpy as np

from segclust.clustering.acceleration import nesterov
from segclust.clustering.cmeans import Sweep, objective
from segclust.clustering.density import MOST_POINTS, density_peaks
from segclust.clustering.distance import Rule, separations, squared_distances
from segclust.clustering.samples import Samples, plain
from segclust.core.image import Array
from segclust.core.sampling import spread

TRIAL_POINTS = 768
TRIAL_POINTS_PER_CLUSTER = 48
TRIAL_ITERATIONS = 12
TRIAL_CENTRES = 48  # over all trials, so that many clusters get few trials
MOST_TRIALS = 8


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
    generator = np.random.default_rng(seed)
    if init == "auto":
        centres = _best_of_trials(points, clusters, generator)
    elif init == "kmeans++":
        centres = _seeded(points, clusters, 1, generator)[0]
    elif init == "random":
        centres = points[generator.permutation(len(points))[:clusters]]
    else:
        few = points[spread(len(points), MOST_POINTS)]
        centres = few[[peak for peak, _ in islice(density_peaks(few, init, None, width, radius, wide), clusters)]]
    return completed(centres, points, clusters)


def completed(centres: Array, points: Array, clusters: int) -> Array:
    """Without repeats, and filled up with the points that are farthest from those chosen."""
    chosen = list(dict.fromkeys(map(tuple, centres.tolist())))
    if len(chosen) < clusters:
        gaps = np.min([np.square(points - centre).sum(1) for centre in np.array(chosen)], axis=0)
        while len(chosen) < clusters and gaps.max() > 1e-12 * np.square(points).max():
            farthest = points[gaps.argmax()]
            chosen.append(tuple(farthest))
            gaps = np.minimum(gaps, np.square(points - farthest).sum(1))
    return np.array(chosen, float)


def _seeded(points: Array, clusters: int, trials: int, generator: np.random.Generator) -> Array:
    """k-means++ (Arthur & Vassilvitskii 2007), (trials, clusters, channels)."""
    samples = Samples.of([points.T], [], len(points))
    chosen = [points[generator.integers(len(points), size=trials)]]
    gaps = np.full(len(points), np.inf)
    for draws in generator.random((clusters - 1, trials, 1)):
        gaps = np.minimum(gaps, squared_distances(samples, chosen[-1]))
        ladder = gaps.cumsum(1, dtype=float)
        chosen.append(points[(ladder < draws * ladder[:, -1:]).sum(1)])
    return np.stack(chosen, axis=1).astype(float)


def _best_of_trials(points: Array, clusters: int, generator: np.random.Generator) -> Array:
    """Several short fuzzy c-means runs on a sample, side by side; the lowest objective wins."""
    few = points[spread(len(points), max(TRIAL_POINTS, TRIAL_POINTS_PER_CLUSTER * clusters))]
    trials = _seeded(few, clusters, min(MOST_TRIALS, max(1, TRIAL_CENTRES // clusters)), generator)
    # In many dimensions all distances are alike, and m = 2 would draw every centre to the mean.
    chunks, rule = plain(few, clusters), Rule(hard=few.shape[1] > 8 or clusters > 12)
    trials = nesterov(Sweep(chunks, rule, keep=False), trials, TRIAL_ITERATIONS, 0).centres
    best = trials[objective(chunks, rule, trials).argmin()]
    size = np.square(best).max()
    return best[~np.tril(separations(best) <= 1e-10 * size).any(1)]
