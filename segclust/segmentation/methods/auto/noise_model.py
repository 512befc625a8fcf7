"""How each class's pixels scatter: a normal curve of its own, clipping, impulses and a few wild values.

Channels are taken as independent. Values are binned, so that fitting works on histograms and evidence is a look-up.
"""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from segclust.core.classwise import exp
from segclust.core.image import Array
from segclust.segmentation.methods.auto.impulses import NEVER
from segclust.segmentation.methods.auto.points import medians, residuals, robust_sigma

BINS = 512
LEAST_EVIDENCE = 1e-7
FIRST_PARTS, LEAST_PARTS = (0.94, 0.03, 0.03), (0.3, 1e-4, 1e-4)
TAIL = 2.0  # the width of the long tail, a Cauchy curve, in standard deviations
STEPS = 6
SKEWED = 1.3
POOLING = 10  # a class's noise is drawn towards that of all classes, as if by this many pixels


@dataclass(frozen=True, eq=False)
class Noise:
    ends: Array  # (channels, 2): the first and last bins hold all that lies beyond these values
    clipped: Array  # (channels, 2): whether values pile up at that end
    skewed: Array  # (channels,): whether the bins are even in the cube root of the value
    means: Array  # (channels, c), in bins
    sigmas: Array  # (channels, c), in bins
    piles: Array  # (channels, c, 2): the shares of a class at the two ends
    parts: Array  # (channels, 3): the shares of values on the normal curve, in its long tail, and anywhere at all

    def bins(self, planes: Array) -> Array:
        return binned(planes, self.ends, self.skewed)

    def evidence(self, bins: Array, valid: Array | None) -> Array:
        """(c, *spatial) likelihoods, the largest at each pixel being 1."""
        if len(bins) == 1:
            evidence = self._tables[0].take(bins[0], axis=1, mode="clip")
        else:
            logs = (np.log(t).take(b, axis=1, mode="clip") for t, b in zip(self._tables, bins, strict=True))
            evidence = reduce(iadd, logs)
            evidence -= evidence.max(0)
            exp(np.maximum(evidence, np.float32(np.log(LEAST_EVIDENCE)), out=evidence))
        if valid is not None:
            np.copyto(evidence, 1, where=~valid)
        return evidence

    def refitted(self, bins: Array, memberships: Array) -> "Noise":
        """Steps of expectation-maximisation, from `bins` (channels, n) and `memberships` (c, n)."""
        counts = np.array([[np.bincount(row, weights, BINS) for weights in memberships] for row in bins])
        totals = counts.sum(-1, keepdims=True)
        piled = counts[..., [0, -1]] * self.clipped[:, None]
        piles = (piled + piled.sum(1, keepdims=True) / totals.sum(1, keepdims=True)) / (totals + 1)
        noise = replace(self, piles=piles)
        for _ in range(STEPS):
            noise = noise._step(counts[..., 1:-1])
        return noise

    def distance(self, other: "Noise") -> float:
        """The largest difference between the curves' means or widths, in standard deviations."""
        return float((np.maximum(abs(self.means - other.means), abs(self.sigmas - other.sigmas)) / self.sigmas).max())

    def _step(self, counts: Array) -> "Noise":
        densities = self._densities()[..., 1:-1]
        shared_out = densities * (counts / densities.sum(0))
        parts = np.maximum(shared_out.sum((2, 3)).T / np.maximum(counts.sum((1, 2)), 1)[:, None], LEAST_PARTS)
        ordinary = shared_out[0]
        seen = ordinary.sum(-1)
        offsets = np.arange(1, BINS - 1) - self.means[..., None]
        first, second = (ordinary * offsets).sum(-1), (ordinary * offsets**2).sum(-1)
        # What clipping hides is filled in with what the curve expects there, or the curve would be too narrow.
        curve = self._curve()[..., 1:-1]
        inside = np.clip(curve.sum(-1), 0.3, 1)
        total = seen / inside
        first -= total * (curve * offsets).sum(-1)
        second += total * (self.sigmas**2 - (curve * offsets**2).sum(-1))
        shifts = first / (total + 1)
        scatter = np.maximum(second - total * shifts**2, 0)
        pooled = scatter.sum(1, keepdims=True) / (total.sum(1, keepdims=True) + 1)
        sigmas = np.sqrt(np.maximum((scatter + POOLING * pooled) / (total + POOLING), 1))
        return replace(
            self,
            means=np.clip(self.means + shifts, 0, BINS - 1),
            sigmas=sigmas,
            parts=parts / parts.sum(1, keepdims=True),
        )

    def _scores(self) -> Array:
        return (np.arange(BINS) - self.means[..., None]) / self.sigmas[..., None]

    def _curve(self) -> Array:
        return np.exp(-np.minimum(self._scores() ** 2, 200) / 2) / (np.sqrt(2 * np.pi) * self.sigmas[..., None])

    def _densities(self) -> Array:
        """(3, channels, c, bins), weighted by `parts`. The tail sends a far-off value to the nearest class."""
        curve, tail = self._curve(), 1 / (1 + (self._scores() / TAIL) ** 2)
        curve /= np.maximum(curve[..., 1:-1].sum(-1, keepdims=True), 0.3)
        shapes = np.array([curve, tail / tail.sum(-1, keepdims=True), np.full_like(curve, 1 / BINS)])
        return shapes * self.parts.T[..., None, None]

    @cached_property
    def _tables(self) -> Array:
        tables = self._densities().sum(0) * np.maximum(1 - self.piles.sum(-1, keepdims=True), 1e-4)
        tables[..., [0, -1]] = np.where(self.clipped[:, None], self.piles + 1e-12, tables[..., [0, -1]])
        return np.maximum(tables / tables.max(1, keepdims=True), LEAST_EVIDENCE).astype(np.float32)


def first_noise(points: Array, classes: Array, clusters: int, ranges: Array, crowded: Array) -> Noise:
    """From labelled `points` (channels, n), their usual `ranges`, and the ends at which values pile up."""
    clipped = np.abs(crowded) < NEVER
    seen = np.column_stack([np.maximum(points.min(1), ranges[:, 0]), np.minimum(points.max(1), ranges[:, 1])])
    ends = np.where(clipped, crowded, seen)
    skewed = _is_skewed(points, classes, clusters)
    bins = binned(points, ends, skewed)
    means = medians(bins, classes, np.full((clusters, len(bins)), BINS / 2))
    sigmas = np.maximum(robust_sigma(residuals(bins, means, classes)), 1)[:, None].repeat(clusters, 1)
    noise = Noise(
        ends, clipped, skewed, means.T, sigmas, np.zeros((*sigmas.shape, 2)), np.tile(FIRST_PARTS, (len(ends), 1))
    )
    return noise.refitted(bins, classes == np.arange(clusters)[:, None])


def _is_skewed(points: Array, classes: Array, clusters: int) -> Array:
    """For each channel, whether every sizeable class reaches well farther up than down, as radar speckle does."""
    sizeable = np.flatnonzero(np.bincount(classes) > len(classes) / clusters / 4)
    deciles = np.array([np.percentile(points[:, classes == k], [10, 50, 90], axis=1) for k in sizeable])
    low, middle, high = deciles.swapaxes(0, 1)
    return np.all((high - middle > SKEWED * (middle - low)) & (middle > low), axis=0)


def binned(planes: Array, ends: Array, skewed: Array) -> Array:
    bins = np.empty(planes.shape, np.intp)
    for plane, target, (low, high), root in zip(planes, bins, ends.tolist(), skewed, strict=True):
        shares = (plane - low) / max(high - low, 1e-6)
        if root:
            np.cbrt(shares, out=shares)  # makes a gamma distribution nearly normal (Wilson & Hilferty 1931)
        target[...] = np.clip(shares * (BINS - 2) + 1, 0, BINS - 1)
    return bins
