"""Where the iteration starts. Every start is seeded and gives distinct centres, fewer than asked only if it must."""

from collections.abc import Callable
from itertools import islice

import numpy as np

from segclust.clustering.cmeans import Sweep, hasten, objective
from segclust.clustering.density import MOST_POINTS, density_peaks
from segclust.clustering.distance import Rule, cheapest, separations, squared_distances
from segclust.clustering.samples import Samples, plain
from segclust.image import Array
from segclust.sampling import spread

TRIAL_POINTS = 768
TRIAL_POINTS_PER_CLUSTER = 48
TRIAL_ITERATIONS = 12
TRIAL_CENTRES = 48  # over all trials, so that many clusters get few trials
MOST_TRIALS = 8

FAR = 5  # root-mean-square distances between a distinct group and the nearest centre
ONE_MODE = 3.6  # standard deviations between the halves of a group: 2.7 if it is Gaussian, 3.5 if it is flat
SMALLEST_GROUP = 5e-4  # as a share; anything rarer is an outlier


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
    gaps = np.inf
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
    trials = hasten(Sweep(chunks, rule, keep=False), trials, TRIAL_ITERATIONS, 0).centres
    best = trials[objective(chunks, rule, trials).argmin()]
    size = np.square(best).max()
    return best[~np.tril(separations(best) <= 1e-10 * size).any(1)]


def with_small_groups(centres: Array, points: Array, genuine: Callable[[Array], bool] | None = None) -> Array:
    """Give a centre to each small, distinct group of points, as long as two other centres share one mode.

    A sum of squares gains more by halving a large group than by finding a small one, so no trial would do this.
    `genuine` is given the rows of such a group, and may call it noise.
    """
    samples = Samples.of([points.T], [], len(points))
    for _ in range(len(centres) - 1):
        squares = squared_distances(samples, centres)
        group = _distinct_group(points, squares.min(0), genuine)
        if group is None:
            break
        nearest = cheapest(squares)
        nearest[group] = len(centres)
        if (pair := _halves(centres, points, nearest)) is None:
            break
        centres = centres.copy()
        centres[pair[0]], centres[pair[1]] = points[np.isin(nearest, pair)].mean(0), points[group].mean(0)
    return centres


def _distinct_group(points: Array, gaps: Array, genuine: Callable[[Array], bool] | None) -> Array | None:
    least = max(3, SMALLEST_GROUP * len(points))
    typical = np.minimum(gaps, 9 * gaps.mean()).mean()  # so that the group cannot hide behind its own distance
    typical = np.minimum(gaps, 9 * typical).mean()
    far = np.flatnonzero(gaps > FAR**2 * typical)
    for _ in range(3):
        if len(far) < least:
            break
        probes = far[spread(len(far), 64)]
        between = np.square(points[probes, None] - points[probes]).sum(-1)
        heart = probes[(between < gaps[probes, None] / 9).sum(1).argmax()]
        around = np.square(points - points[heart]).sum(1) / gaps[heart]
        group = np.flatnonzero(around < 1 / 9)
        bridge = np.count_nonzero(around < 0.36) - len(group)
        if len(group) >= max(least, 2 * bridge) and (genuine is None or genuine(group)):
            return group
        far = far[around[far] >= 1 / 9]
    return None


def _halves(centres: Array, points: Array, nearest: Array) -> tuple[int, int] | None:
    """The two neighbouring centres whose points are least apart, if those look like one mode."""
    scores = {}
    for one, other in enumerate(separations(centres).argmin(1).tolist()):
        sides = [points[nearest == index] @ (centres[one] - centres[other]) for index in (one, other)]
        if not (len(sides[0]) and len(sides[1])):
            return one, other
        scatter = np.sqrt((sides[0].var() + sides[1].var()) / 2)
        scores[one, other] = abs(sides[0].mean() - sides[1].mean()) / scatter if scatter else np.inf
    pair = min(scores, key=scores.__getitem__)
    return pair if scores[pair] < ONE_MODE else None
