"""Thresholds on one variable: Otsu's (1979), drawn towards the histogram's valleys (after Ng 2006)."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from segclust.core.image import Array

FINE_BINS, BINS = 4096, 96
TAIL = 0.0005  # the share of the values at each end that is put in the end bins
FENCE = 1.5  # gaps beyond an outer class's mean; what lies farther out, such as lint, counts as lying there
VALLEY = 0.7  # the weight of the valley's depth against the variance within classes, both as logarithms
EMPTY = 0.02  # a valley's density counts as at least this
REACH = 0.3  # of the gap between two classes: how far their threshold may move from Otsu's
SMOOTHING = 2.5  # bins

_STEPS = np.linspace(0, 1, BINS + 1)
_POWERS = (np.arange(BINS) + 0.5) ** np.arange(3)[:, None]


@dataclass(frozen=True, eq=False)
class Split:
    thresholds: Array  # (c - 1,) rising
    shares: Array  # (c,)
    means: Array
    variances: Array
    valleys: Array  # (c - 1,) the density at each threshold: 2.5 amid a normal curve, 2 where values are even

    @cached_property
    def spreads(self) -> Array:
        """Each class's variance, as a share of the whole."""
        return self.variances / (self.shares @ (self.variances + np.square(self.means - self.shares @ self.means)))

    @property
    def distinctness(self) -> float:
        return float(distinctness(self.shares @ self.spreads, self.valleys.max()))


def distinctness(unexplained: Array | float, valley: Array | float) -> Array:
    """From the share of the variance that is left within classes. It is 0.4 for the halves of a normal curve."""
    return -np.log(unexplained) - VALLEY * np.log(valley + EMPTY)


def likelihood(shares: Array, variances: Array) -> Array:
    """Kittler & Illingworth's (1986), along the first axis. It rewards a narrow class beside a broad one."""
    return (shares * (2 * np.log(shares) - np.log(variances))).sum(0)


@dataclass(frozen=True, eq=False)
class Distribution:
    values: Array  # rising
    below: Array  # the share that lies below each, from 0 to 1

    @classmethod
    def of(cls, points: Array) -> "Distribution":
        """From (n,) float32."""
        low, high = cv2.minMaxLoc(points[None])[:2]
        high += 1e-3 * (high - low) + 1e-6 * max(abs(low), abs(high), 1e-3)
        counts = cv2.calcHist([points[None]], [0], None, [FINE_BINS], [low, high]).ravel()
        below = np.zeros(FINE_BINS + 1)
        np.cumsum(counts, out=below[1:], dtype=float)
        return cls(low + (high - low) / FINE_BINS * np.arange(FINE_BINS + 1), below / below[-1])

    def quantile(self, share: float) -> float:
        return float(self.values[self.below.searchsorted(share)])

    def between(self, low: float, high: float) -> "Distribution":
        first, last = np.interp([low, high], self.values, self.below)
        return Distribution(self.values, np.clip((self.below - first) / (last - first), 0, 1))

    def split(self, count: int) -> Split | None:
        """None if fewer than `count` bins hold values."""
        first, last = self.below.searchsorted([TAIL, 1 - TAIL])
        low, high = self.values[[first - 1, last]].tolist()
        if high - low < 1e-5 * max(abs(low), abs(high), 1e-3) or not (found := self._split(count, low, high)):
            return None
        means = found.means.tolist()
        inner = max(low, means[0] - FENCE * (means[1] - means[0]))
        outer = min(high, means[-1] + FENCE * (means[-1] - means[-2]))
        return (self._split(count, inner, outer) if outer - inner < 0.8 * (high - low) else None) or found

    def _split(self, count: int, low: float, high: float) -> Split | None:
        below, width = np.interp(low + (high - low) * _STEPS, self.values, self.below), (high - low) / BINS
        below[0], below[-1] = 0, 1
        if np.count_nonzero((shares := below[1:] - below[:-1]) > 1e-9) < count:
            return None
        histogram = _Histogram(shares)
        edges, shares, means, variances, valleys = histogram.two() if count == 2 else histogram.many(count)
        return Split(low + width * edges[1:-1], shares, low + width * means, width**2 * variances, valleys)


class _Histogram:
    """Edges are numbered from 0 to BINS, and a class runs from one to another."""

    def __init__(self, shares: Array) -> None:
        self.sums = np.zeros((3, BINS + 1))
        np.cumsum(shares * _POWERS, axis=1, out=self.sums[:, 1:])
        smooth = cv2.GaussianBlur(shares[None], (0, 0), SMOOTHING, borderType=cv2.BORDER_REPLICATE)[0]
        self.density = np.convolve(smooth, [0.5, 0.5])

    def two(self) -> list[Array]:
        """The edges of the best two classes, with what `_classes` says of them."""
        tried = self._classes(_EVERY_CUT)
        _, shares, means, variances, valleys = tried
        within = (shares * variances).sum(0)
        least = np.flatnonzero(within <= within.min() * (1 + 1e-9))
        otsu = least[len(least) // 2]  # the middle of an empty stretch
        away = np.abs(_EVERY_CUT[1] - _EVERY_CUT[1, otsu]) / (means[1, otsu] - means[0, otsu])
        best = np.where(away <= REACH, distinctness(within, valleys[0]) - 1e-6 * away, -np.inf).argmax()
        return [each[:, best] for each in tried]

    def many(self, count: int) -> list[Array]:
        """Likewise, by dynamic programming, for a few prices of the density at the thresholds."""
        shares, _, variances = _moments(self.sums[:, None, :] - self.sums[:, :, None])
        costs = shares * variances
        plain = _cheapest(costs, 1e-6 * self.density, count)
        price = VALLEY * costs[plain[:-1], plain[1:]].sum() / (self.density[plain[1:-1]].sum() + 1e-4)
        priced = [_cheapest(costs, times * price * self.density, count) for times in (1, 3, 9)]
        tried = self._classes(np.array([plain, *priced]).T)
        _, shares, _, variances, valleys = tried
        best = (distinctness((shares * variances).sum(0), valleys.max(0)) + likelihood(shares, variances)).argmax()
        return [each[:, best] for each in tried]

    def _classes(self, edges: Array) -> list[Array]:
        """(c + 1, n) edges, and their classes' shares, means, variances and valleys."""
        sums = self.sums.take(edges, axis=1)
        shares, means, variances = _moments(sums[:, 1:] - sums[:, :-1])
        valleys = self.density[edges[1:-1]] * np.abs(means[1:] - means[:-1]) * (1 / shares[1:] + 1 / shares[:-1])
        return [edges, shares, means, variances, valleys]


_EVERY_CUT = np.array([[0, cut, BINS] for cut in range(1, BINS)]).T


def _moments(sums: Array) -> tuple[Array, Array, Array]:
    """Shares, means and variances; the last are infinite for an empty class."""
    shares = np.maximum(sums[0], 1e-12)
    means = sums[1] / shares
    return shares, means, np.where(sums[0] > 1e-9, np.abs(sums[2] / shares - means**2) + 1 / 12, np.inf)


def _cheapest(costs: Array, tolls: Array, count: int) -> Array:
    best, ways, edges = costs[0], [], [BINS]
    for _ in range(count - 1):
        totals = (best + tolls)[:, None] + costs
        ways.append(totals.argmin(0))
        best = totals[ways[-1], np.arange(BINS + 1)]
    for way in reversed(ways):
        edges.append(way[edges[-1]])
    return np.array([0, *edges[::-1]])
