"""Classes of a sample's values, and how distinct they are."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from segclust.clustering.distance import separations
from segclust.clustering.kmeans import closeness, kmeans
from segclust.clustering.thresholds import Distribution, Split, distinctness
from segclust.core.classwise import largest, thresholded
from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.features.steps import Linear
from segclust.segmentation.steps.classifiers import nearest_level

MOST_THRESHOLDS = 8  # more classes than this are left to k-means
POINTS = 4096
BORDERLAND = 0.1  # of the gap between two centres, on each side of their border
LOG_HANDICAP = 0.5  # by which the logarithm must make classes more distinct
DEBRIS = 0.02  # the most that it covers, as a share of the average class
DISTINCT = 1.2


@dataclass(frozen=True, eq=False)
class Partition:
    classifier: Linear  # from the planes to each class's log-odds
    centres: Array  # (c, planes)
    shares: Array
    spreads: Array  # (c,) each class's variance across its borders, as a share of the whole
    valleys: Array  # for each border, as in `Split`
    thresholds: Array | None = None  # of a single plane
    by_ratio: bool = False  # they were placed on its logarithm

    @cached_property
    def distinctness(self) -> float:
        return float(distinctness(self.shares @ self.spreads, self.valleys.max())) - LOG_HANDICAP * self.by_ratio

    @property
    def impurity(self) -> float:
        """The chance that two pixels are of different classes."""
        return float(1 - self.shares @ self.shares)

    @property
    def contrast(self) -> float:
        """The usual distance between two classes."""
        return (
            float(self.shares @ np.square(self.centres - self.shares @ self.centres).sum(1) * 2 / self.impurity) ** 0.5
        )

    def shifted(self, shift: float) -> "Partition":
        """With each border moved by this share of the way to the higher of its two centres."""
        if not shift:
            return self
        order, offsets = self.centres[:, 0].argsort(), self.classifier.offsets.copy()
        rises = (np.diff(self.classifier.matrix[order], axis=0) * np.diff(self.centres[order], axis=0)).sum(1)
        offsets[order[1:]] -= np.cumsum(shift / 2 * rises)
        return replace(self, classifier=Linear(self.classifier.matrix, offsets), thresholds=None)

    def classes(self, planes: Array) -> Array:
        if self.thresholds is None:
            return largest(self.classifier(planes))
        return thresholded(planes[0], self.thresholds.tolist())


def partition(points: Array, count: int) -> Partition | None:
    """Of (planes, n) points; None if they have too few distinct values."""
    if len(points) > 1 or count > MOST_THRESHOLDS + 1:
        points = points.take(spread(points.shape[1], max(POINTS, 64 * count)), axis=1)
        return by_centres(points, centres) if len(centres := kmeans(points, count)) == count else None
    values = Distribution.of(np.ascontiguousarray(points[0]))
    if (plain := values.split(count)) is None:
        return None
    if rest := _without_debris(values, plain, count):
        return _by_thresholds(rest)
    logs = _by_logarithm(values, count) if plain.shares[0] > 1.2 / count else None
    return logs if logs and logs.distinctness > plain.distinctness else _by_thresholds(plain)


def _without_debris(values: Distribution, plain: Split, count: int) -> Split | None:
    """If an outer class is only a speck or a thread, and the rest holds distinct classes."""
    for end, rest in ((-1, (-np.inf, plain.thresholds[-1])), (0, (plain.thresholds[0], np.inf))):
        cut = values.between(*rest).split(count) if plain.shares[end] < DEBRIS / count else None
        if cut and cut.distinctness > DISTINCT and cut.shares.min() > 2 * plain.shares[end]:
            return cut
    return None


def _by_logarithm(values: Distribution, count: int) -> Partition | None:
    """Where most values are low and a long tail rises from them, as in fluorescence, ratios may part them better."""
    zero = values.quantile(0.001)
    floor = max(values.quantile(0.25) - zero, 1e-3 * (values.values[-1] - zero))
    first = values.values.searchsorted(zero)
    logs = Distribution(np.log(values.values[first - 1 :].clip(zero) - zero + floor), np.r_[0, values.below[first:]])
    if (found := logs.split(count)) is None:
        return None
    thresholds, means, origin = np.exp(found.thresholds), np.exp(found.means), zero - floor
    linear = replace(found, thresholds=thresholds + origin, means=means + origin, variances=found.variances * means**2)
    return replace(_by_thresholds(linear), spreads=found.spreads, by_ratio=True)


def _by_thresholds(found: Split) -> Partition:
    thresholds, means, variances = found.thresholds, found.means, found.variances
    slopes = np.diff(means) * 2 / (variances[1:] + variances[:-1])
    classifier = Linear(np.cumsum([0, *slopes])[:, None], -np.cumsum([0, *slopes * thresholds]))
    return Partition(classifier, means[:, None], found.shares, found.spreads, found.valleys, thresholds)


def by_centres(points: Array, centres: Array) -> Partition:
    """Each point is judged on the line from its centre to the next nearest, so other directions' noise is no fault."""
    count = len(centres)
    scores, every = closeness(points, centres), np.arange(points.shape[1])
    own = largest(scores)
    leads = scores[own, every]
    scores[own, every] = -np.inf
    rivals = largest(scores)
    squares = separations(centres)[own, rivals]
    margins = (leads - scores[rivals, every]) / squares  # 0 on the border, and 1/2 at the centre
    counts = np.bincount(own, minlength=count) + 1e-3
    shares, close = counts / counts.sum(), margins < BORDERLAND
    between = float(shares @ np.square(centres - shares @ centres).sum(1))
    variances = np.bincount(own, np.square(margins - 0.5) * squares, count) / counts + 1e-4 * between
    pairs = np.bincount(own[close].astype(int) * count + rivals[close], minlength=count**2).reshape(count, count)
    valleys = ((pairs + pairs.T) / (2 * BORDERLAND) * (1 / counts + 1 / counts[:, None])).max(1)
    within = float(shares @ variances)
    return Partition(nearest_level(centres, within), centres, shares, variances / (within + between), valleys)
