"""Steps from planes to each class's log-odds, and a vote among neighbours."""

from dataclasses import dataclass

import numpy as np

from segclust.core.classwise import softmax
from segclust.core.image import Array
from segclust.features.filters import gradient_magnitude, pairs, second_differences
from segclust.features.steps import Linear

BARRED = 1e6


def nearest_level(levels: Array, variance: float) -> Linear:
    """Minus half the squared distance to each of (c, in) levels over `variance`, but for a term that all share."""
    middle = levels.mean(0)
    offsets = levels - middle
    return Linear(offsets / variance, -(offsets * (offsets / 2 + middle)).sum(1) / variance)


def by_thresholds(thresholds: Array, means: Array, variances: Array) -> Linear:
    """Log-odds that change class at the thresholds, as steeply as between normal curves with these moments."""
    gaps = np.diff(means)
    slopes = 2 * gaps / np.maximum(variances[1:] + variances[:-1], 1e-6 * gaps**2)
    return Linear(np.cumsum([0, *slopes])[:, None], -np.cumsum([0, *slopes * thresholds]))


@dataclass(frozen=True, eq=False)
class Rimless:
    """The nearest level of one plane, but a steep border between two classes gets no rim of those between them."""

    levels: Array  # (c, 1)
    variance: float
    steepest: Array  # (c,) a class is barred where the plane crosses its whole band more steeply; 0 is never
    halo: int = 2  # within which the band must be crossed

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        scores, plane = nearest_level(self.levels, self.variance)(planes), planes[0]
        slopes, lowest, highest = gradient_magnitude(plane, valid), plane.copy(), plane.copy()
        for axis in range(plane.ndim):
            for here, there in (pairs(axis, self.halo), pairs(axis, self.halo)[::-1]):
                seen = True if valid is None else valid[there]
                np.minimum(lowest[here], plane[there], out=lowest[here], where=seen)
                np.maximum(highest[here], plane[there], out=highest[here], where=seen)
        for score, (low, high), slope in zip(scores, bands(self.levels).tolist(), self.steepest.tolist(), strict=True):
            if slope:
                score[(slopes > slope) & (lowest < low) & (highest > high)] -= BARRED
        return scores


def bands(levels: Array) -> Array:
    """(c, 2): the values that are nearest to each of (c, 1) levels."""
    ordered, ranks = np.sort(levels[:, 0]), levels[:, 0].argsort().argsort()
    edges = np.r_[-np.inf, (ordered[1:] + ordered[:-1]) / 2, np.inf]
    return np.column_stack([edges[ranks], edges[ranks + 1]])


@dataclass(frozen=True, eq=False)
class Vote:
    """Adds to each class's log-odds its mean membership among the adjacent pixels."""

    weight: float  # in nats, when all agree
    temperature: float = 1.0  # smoothing makes pixels look surer than they are; this moves no label
    halo = 1

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        scores = softmax(planes)
        for share in scores:
            share += sum(second_differences(share, valid, axis) for axis in range(share.ndim)) / (2 * share.ndim)
        return (planes + self.weight * scores) / np.float32(self.temperature)
