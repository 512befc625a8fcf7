"""Each class's likelihood, from how its pixels scatter: a normal curve, a long tail, clipping and impulses.

Planes are taken as independent. Values are binned, so that fitting works on histograms and labelling is a look-up.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from segclust.core.classwise import exp, log
from segclust.core.image import Array

BINS = 512


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The largest at each pixel is 1, and all are 1 where it is invalid."""

    ends: Array  # (in, 2): the first and last bins hold all that lies beyond these values
    clipped: Array  # (in, 2): whether values pile up at that end
    skewed: Array  # (in,): whether the bins are even in the cube root of the value
    means: Array  # (in, c), in bins
    sigmas: Array  # (in, c), in bins
    piles: Array  # (in, c, 2): the shares of a class at the two ends
    parts: Array  # (in, 3): the shares of values on the normal curve, in its long tail, and anywhere at all
    tail: float = 2.0  # the width of the long tail, a Cauchy curve, in standard deviations
    least: float = 1e-7
    halo = 0

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        bins = binned(planes, self.ends, self.skewed)
        if len(bins) == 1:
            found = self._tables[0].take(bins[0], axis=1, mode="clip")
        else:
            logs = (np.log(t).take(b, axis=1, mode="clip") for t, b in zip(self._tables, bins, strict=True))
            found = reduce(iadd, logs)
            found -= found.max(0)
            exp(found.clip(np.float32(np.log(self.least)), 0, out=found))
        if valid is not None:
            np.copyto(found, 1, where=~valid)
        return found

    @cached_property
    def curves(self) -> Array:
        """(in, c, bins): the normal curves."""
        return np.exp(-np.minimum(self._scores**2, 200) / 2) / (np.sqrt(2 * np.pi) * self.sigmas[..., None])

    def densities(self) -> Array:
        """(3, in, c, bins), weighted by `parts`. The tail sends a far-off value to the nearest class."""
        curve, tail = self.curves, 1 / (1 + (self._scores / self.tail) ** 2)
        curve = curve / np.maximum(curve[..., 1:-1].sum(-1, keepdims=True), 0.3)
        shapes = np.array([curve, tail / tail.sum(-1, keepdims=True), np.full_like(curve, 1 / BINS)])
        return shapes * self.parts.T[..., None, None]

    @cached_property
    def _scores(self) -> Array:
        return (np.arange(BINS) - self.means[..., None]) / self.sigmas[..., None]

    @cached_property
    def _tables(self) -> Array:
        tables = self.densities().sum(0) * np.maximum(1 - self.piles.sum(-1, keepdims=True), 1e-4)
        tables[..., [0, -1]] = np.where(self.clipped[:, None], self.piles + 1e-12, tables[..., [0, -1]])
        return np.maximum(tables / tables.max(1, keepdims=True), self.least).astype(np.float32)


def binned(planes: Array, ends: Array, skewed: Array) -> Array:
    bins = np.empty(planes.shape, np.intp)
    for plane, target, (low, high), root in zip(planes, bins, ends.tolist(), skewed, strict=True):
        shares = (plane - low) / max(high - low, 1e-6)
        if root:
            shares = _cube_root(shares)  # makes a gamma distribution nearly normal (Wilson & Hilferty 1931)
        shares *= BINS - 2
        shares += 1
        target[...] = shares.clip(0, BINS - 1, out=shares)
    return bins


def _cube_root(values: Array) -> Array:
    """Ten times as fast as `np.cbrt`."""
    return np.copysign(exp(log(np.abs(values) + 1e-30) / 3), values)
