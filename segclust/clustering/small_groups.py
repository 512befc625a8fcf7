"""Small, distinct groups of points. A sum of squares gains more by halving a large group, so it would miss them."""

from collections.abc import Callable

import numpy as np

from segclust.clustering.distance import point_distances, separations
from segclust.core.classwise import cheapest
from segclust.core.image import Array
from segclust.core.sampling import spread

FAR = 5  # root-mean-square distances between a distinct group and the nearest centre
ONE_MODE = 3.6  # standard deviations between the halves of a group: 2.7 if it is Gaussian, 3.5 if it is flat
SMALLEST_GROUP = 5e-4  # as a share; anything rarer is an outlier


def with_small_groups(centres: Array, points: Array, find: Callable[[Array], Array | None] | None = None) -> Array:
    """Give a centre to each group that `find(centres)` gives, as long as two other centres share one mode."""
    for _ in range(len(centres) - 1):
        group = find(centres) if find else distinct_group(points, centres)
        if group is None:
            break
        nearest = cheapest(point_distances(points, centres))
        nearest[group] = len(centres)
        if (pair := _halves(centres, points, nearest)) is None:
            break
        merged = points[np.isin(nearest, pair)]
        centres = centres.copy()
        centres[pair[0]] = merged.mean(0) if len(merged) else centres[pair[0]]
        centres[pair[1]] = points[group].mean(0)
    return centres


def distinct_group(points: Array, centres: Array, genuine: Callable[[Array], bool] | None = None) -> Array | None:
    """The rows of a compact group that is far from every centre and joined to none. `genuine` may call it noise."""
    gaps = point_distances(points, centres).min(0)
    least = max(3, int(SMALLEST_GROUP * len(points)))
    typical = np.minimum(gaps, 9 * gaps.mean()).mean()  # so that the group cannot hide behind its own distance
    typical = np.minimum(gaps, 9 * typical).mean()
    far = np.flatnonzero(gaps > max(FAR**2 * typical, 1e-4 * points.var(0).sum()))
    for _ in range(3):
        if len(far) < least:
            break
        probes = far[spread(len(far), 64)]
        between = np.square(points[probes, None] - points[probes]).sum(-1)
        heart = probes[(between < gaps[probes, None] / 9).sum(1).argmax()]
        around = np.square(points - points[heart]).sum(1) / gaps[heart]
        group = np.flatnonzero(around < 1 / 9)
        bridge = int(np.count_nonzero(around < 0.36)) - len(group)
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
