"""Histograms of many planes at once, and the table of rules that cut them into classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segclust.core.image import Array

BINS = 256
EDGES = 40  # among which dynamic programming chooses
SHIFT = 0.2  # of the gap between two classes, for a lower and a higher threshold
TAIL = 4  # standard deviations
TINY = 1e-12
MIDDLES = (np.arange(BINS) + 0.5) / BINS


class Histograms:
    """Of (planes, stencil, n) values, each plane between its own ends. A threshold is a number of bins."""

    def __init__(self, stencils: Array, weights: Array, ends: Array) -> None:
        self.low, self.span = ends[:, 0], np.maximum(ends[:, 1] - ends[:, 0], 1e-6)
        units = stencils - self.low[:, None, None].astype(np.float32)
        units *= (1 / self.span[:, None, None]).astype(np.float32)
        self.weights, self.rows = weights, np.arange(len(stencils))
        lowest, highest = units.min(1), units.max(1)
        self.bins, self._lowest, self._highest = (self._binned(each) for each in (units[:, 0], lowest, highest))
        self.ranges = highest - lowest  # round each point
        self.bends = units[:, 1:].sum(1) - 4 * units[:, 0]
        self.mass = self.summed(np.ones(1))
        usual = (self.ranges @ weights.astype(np.float32))[:, None] + np.float32(1e-6)
        self.flat_mass = self.summed(1 / (1 + np.square(np.square(self.ranges / usual))))

    def _binned(self, units: Array) -> Array:
        """Flat indices into (planes, BINS)."""
        bins = units * np.float32(BINS)
        np.minimum(np.maximum(bins, 0, out=bins), BINS - 1, out=bins)
        return bins.astype(np.intp) + BINS * self.rows[:, None]

    def summed(self, values: Array) -> Array:
        """(planes, BINS): the weighted sum of (n,) or (planes, n) values in each bin."""
        return self._counted(self.bins, self._weighted(values))

    def crossing(self, values: Array) -> Array:
        """(planes, BINS + 1): for each threshold, the weighted sum over the points that lie on its border."""
        weighted = self._weighted(values)
        return np.maximum(cumulative(self._counted(self._lowest, weighted) - self._counted(self._highest, weighted)), 0)

    def _weighted(self, values: Array) -> Array:
        return (values * self.weights).ravel() if values.ndim > 1 else np.tile(values * self.weights, len(self.rows))

    def _counted(self, bins: Array, weighted: Array) -> Array:
        return np.bincount(bins.ravel(), weighted, len(bins) * BINS).reshape(-1, BINS)

    @cached_property
    def borders(self) -> Array:
        return self.crossing(np.ones(1))

    @cached_property
    def border_contrast(self) -> Array:
        return self.crossing(self.ranges)

    @cached_property
    def below(self) -> Array:
        return cumulative(self.mass)

    def quantile(self, share: float) -> Array:
        """(planes, 1), in 0..1."""
        return MIDDLES[(self.below[:, 1:-1] < share).sum(1, keepdims=True)]

    @cached_property
    def tail_side(self) -> Array:
        """(planes, 1): 1 where the longer tail is the upper one, and -1 elsewhere."""
        return np.where((self.mass @ MIDDLES)[:, None] >= self.quantile(0.5), 1, -1)

    @cached_property
    def edges(self) -> Array:
        """(planes, EDGES + 1) thresholds, which lie closer together where there are many values."""
        density = np.sqrt(self.mass)
        rising = cumulative(density / density.sum(1, keepdims=True) + 0.5 / BINS) / 1.5
        steps = np.minimum((rising[:, 1:] * EDGES).astype(np.intp), EDGES - 1) + EDGES * self.rows[:, None]
        return cumulative(np.bincount(steps.ravel(), minlength=len(steps) * EDGES).reshape(-1, EDGES)).astype(np.intp)


def cumulative(sums: Array) -> Array:
    """Along the last axis, from 0."""
    found = np.zeros((*sums.shape[:-1], sums.shape[-1] + 1))
    np.cumsum(sums, axis=-1, out=found[..., 1:])
    return found


@dataclass(frozen=True)
class Criterion:
    """A cut that minimises a sum over the classes, of the bins as `weigh` gives them: their values and masses."""

    weigh: Callable[[Histograms], tuple[Array, Array]]
    by_likelihood: bool = False  # Kittler and Illingworth's (1986) sum; otherwise Otsu's (1979)


def _plain(histograms: Histograms) -> tuple[Array, Array]:
    return MIDDLES, histograms.mass


def _logarithms(histograms: Histograms) -> tuple[Array, Array]:
    """Measured from the end of the short tail, as suits fluorescence and radar."""
    side = histograms.tail_side
    end, quartile = (np.where(side > 0, histograms.quantile(q), histograms.quantile(1 - q)) for q in (0.001, 0.25))
    floor = np.maximum(np.abs(quartile - end), 2 / BINS)
    return side * np.log(np.maximum(side * (MIDDLES - end), 0) + floor), histograms.mass


def _bulk(histograms: Histograms) -> tuple[Array, Array]:
    """Winsorised, so that lint and glints take no class."""
    return np.clip(MIDDLES, histograms.quantile(0.03), histograms.quantile(0.97)), histograms.mass


def _levels(histograms: Histograms) -> tuple[Array, Array]:
    """Of the flat places only, in which a small class counts nearly as much as a large one."""
    mass = histograms.flat_mass
    return MIDDLES, np.sqrt(mass + np.roll(mass, 1, 1) * (MIDDLES > 1 / BINS)) * (mass > 0)


CRITERIA = {
    "otsu": Criterion(_plain),
    "levels": Criterion(_levels),
    "ratio": Criterion(_logarithms),
    "bulk": Criterion(_bulk),
    "min-error": Criterion(_plain, by_likelihood=True),
}
TWO_CLASS_CUTS = ("lower", "higher", "tail", "edges")
CUTS = (*CRITERIA, *TWO_CLASS_CUTS, "k-means")


def optimal_thresholds(histograms: Histograms, planes: Mapping[int, Array]) -> dict[int, Array]:
    """For each count, (criteria, planes, count - 1) thresholds of the planes that it lists, by dynamic programming.

    A larger count must list only planes that the smaller ones list.
    """
    weighed = [np.broadcast_arrays(*criterion.weigh(histograms)) for criterion in CRITERIA.values()]
    values, mass = np.array(weighed).swapaxes(0, 1)
    running = cumulative(np.array([mass, mass * values, mass * values * values]))
    sums = np.take_along_axis(running, histograms.edges[None, None], -1)
    by_likelihood = np.array([criterion.by_likelihood for criterion in CRITERIA.values()])
    best, last = _costs(sums, by_likelihood), _costs(sums[..., -1:] - sums, by_likelihood)
    kept, between, ways, found = histograms.rows, None, list[Array](), {}
    for count in range(2, max(planes) + 1):
        wanted = planes[min(later for later in planes if later >= count)]
        if len(wanted) < len(kept):
            among, kept = kept.searchsorted(wanted), wanted
            best, last, ways = best[:, among], last[:, among], [way[:, among] for way in ways]
            between = None if between is None else between[:, among]
        if count > 2:
            if between is None:
                few = sums[:, :, kept]
                between = _costs(few[..., :, None] - few[..., None, :], by_likelihood)  # to an edge, from an edge
            totals = between + best[..., None, :]
            ways.append(totals.argmin(-1))
            best = np.take_along_axis(totals, ways[-1][..., None], -1)[..., 0]
        if count in planes:
            path = [(best + last).argmin(-1)[..., None]]
            for way in reversed(ways):
                path.insert(0, np.take_along_axis(way, path[0], -1))
            edges = np.take_along_axis(histograms.edges[None, kept], np.concatenate(path, -1), -1)
            halfway = _halfway(edges, running[:2, :, kept], values[:, kept])
            found[count] = np.where(by_likelihood[:, None, None], edges, halfway)
    return found


def _costs(sums: Array, by_likelihood: Array) -> Array:
    """Of classes with these (moments, criteria, ...) sums. An empty class costs more than any other."""
    mass = np.maximum(sums[0], TINY)
    costs = sums[2] - sums[1] * sums[1] / mass
    shares = mass[by_likelihood]
    variances = np.abs(costs[by_likelihood]) / shares + 1 / BINS**2
    costs[by_likelihood] = shares * np.log(variances / (shares * shares))
    costs[sums[0] < 1e-9] = 1e6
    return costs


def _halfway(edges: Array, running: Array, values: Array) -> Array:
    """Each threshold, moved to half-way between the means of its classes."""
    ends = np.zeros((*edges.shape[:-1], edges.shape[-1] + 2), np.intp)
    ends[..., 1:-1], ends[..., -1] = edges, BINS
    mass, first = np.diff(np.take_along_axis(running, ends[None], -1))
    means = first / np.maximum(mass, TINY)
    return np.count_nonzero(values[..., None, :] < (means[..., 1:] + means[..., :-1])[..., None] / 2, axis=-1)


def two_class_thresholds(histograms: Histograms, otsu: Array) -> Array:
    """(TWO_CLASS_CUTS, planes, 1), from Otsu's (planes, 1) thresholds."""
    first = cumulative(histograms.mass * MIDDLES)
    share, part = (np.take_along_axis(each, otsu, 1) for each in (histograms.below, first))
    gap = (first[:, -1:] - part) / np.maximum(1 - share, TINY) - part / np.maximum(share, TINY)
    side, middle = histograms.tail_side, histograms.quantile(0.5)
    spread = np.abs(middle - np.where(side > 0, histograms.quantile(0.16), histograms.quantile(0.84)))
    tail = middle + side * TAIL * np.maximum(spread, 1 / BINS)
    # Koehler's (1981) threshold has the most contrast along its border. A short border counts for less.
    contrast = histograms.border_contrast / (
        histograms.borders + 0.1 * histograms.borders.mean(1, keepdims=True) + TINY
    )
    found = [otsu - SHIFT * BINS * gap, otsu + SHIFT * BINS * gap, BINS * tail, contrast.argmax(1)[:, None]]
    return np.clip(np.rint(found), 0, BINS).astype(np.intp)
