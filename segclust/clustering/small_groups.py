"""Small, distinct groups of points. A sum of squares gains more by halving a large group, so it would miss them."""

from collections.abc import Callable

import numpy as np

from segclust.clustering.distance import point_distances, separations
from segclust.clustering.kmeans import nearest
from segclust.core.image import Array
from segclust.core.sampling import spread

FAR = 5  # root-mean-square distances between a distinct group and the nearest centre
ONE_MODE = 3.6  # standard deviations between the halves of a group: 2.7 if it is Gaussian, 3.5 if it is flat
SMALLEST_GROUP = 5e-4  # as a share; anything rarer is an outlier
CONNECTED_SHARE = 0.6

Windows = Callable[[Array], Array]  # from rows of the points to the pixels round them, (window, rows, channels)


def with_small_groups(centres: Array, points: Array, windows: Windows | None = None) -> Array:
    """Give a centre to each `distinct_group` of (n, channels) points, as long as two other centres share one mode."""
    for _ in range(len(centres) - 1):
        if (group := distinct_group(points, centres, windows)) is None:
            break
        classes = nearest(points.T, centres)
        classes[group] = len(centres)
        if (pair := _halves(centres, points, classes)) is None:
            break
        merged = points[np.isin(classes, pair)]
        centres = centres.copy()
        centres[pair[0]] = merged.mean(0) if len(merged) else centres[pair[0]]
        centres[pair[1]] = points[group].mean(0)
    return centres


def distinct_group(points: Array, centres: Array, windows: Windows | None = None) -> Array | None:
    """The rows of a compact group that is far from every centre and joined to none. With `windows`, not impulses."""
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
        densest = probes[(between < gaps[probes, None] / 9).sum(1).argmax()]
        around = np.square(points - points[densest]).sum(1) / gaps[densest]
        group = np.flatnonzero(around < 1 / 9)
        bridge = int(np.count_nonzero(around < 0.36)) - len(group)
        if len(group) >= max(least, 2 * bridge) and (not windows or _is_connected(windows, group, centres)):
            return group
        far = far[around[far] >= 1 / 9]
    return None


def _is_connected(windows: Windows, group: Array, centres: Array) -> bool:
    """Whether most of these pixels have neighbours like them, as those of a line do and impulses do not."""
    around = windows(group[spread(len(group), 256)])
    own = around[len(around) // 2]
    alike = np.square(around - own).sum(-1) < np.square(centres - own.mean(0)).sum(1).min() / 4
    return bool(np.mean(alike.sum(0) > len(around) // 4) > CONNECTED_SHARE)


def _halves(centres: Array, points: Array, classes: Array) -> tuple[int, int] | None:
    """The two neighbouring centres whose points are least apart, if those look like one mode."""
    scores = {}
    for one, other in enumerate(separations(centres).argmin(1).tolist()):
        sides = [points[classes == index] @ (centres[one] - centres[other]) for index in (one, other)]
        if not (len(sides[0]) and len(sides[1])):
            return one, other
        scatter = np.sqrt((sides[0].var() + sides[1].var()) / 2)
        scores[one, other] = abs(sides[0].mean() - sides[1].mean()) / scatter if scatter else np.inf
    pair = min(scores, key=scores.__getitem__)
    return pair if scores[pair] < ONE_MODE else None
