"""How each class's pixels scatter: a normal curve of its own, clipping, impulses and a few wild values.

Channels are taken as independent. Values are binned, so that fitting works on histograms and evidence is a look-up.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segclust.image import Array
from segclust.segmentation.auto.impulses import NEVER

BINS = 1024
LEAST_EVIDENCE = 1e-7
LEAST_WILD = 1e-4
STEPS = 6
POOLING = 10  # a class's noise is drawn towards that of all classes, as if by this many pixels


@dataclass(frozen=True, eq=False)
class Noise:
    ends: Array  # (channels, 2): the first and last bins hold all that lies beyond these values
    clipped: Array  # (channels, 2): whether values pile up at that end
    means: Array  # (channels, c), in bins
    sigmas: Array  # (channels, c), in bins
    piles: Array  # (channels, c, 2): the shares of a class at the two ends
    wild: Array  # (channels,): the share of values that may be anything

    def bins(self, planes: Array) -> Array:
        return binned(planes, self.ends)

    def evidence(self, bins: Array, valid: Array | None) -> Array:
        """(c, *spatial) likelihoods, the largest at each pixel being 1."""
        if len(bins) == 1:
            evidence = self._tables[0].take(bins[0], axis=1, mode="clip")
        else:
            evidence = sum(np.log(t).take(b, axis=1, mode="clip") for t, b in zip(self._tables, bins, strict=True))
            evidence -= evidence.max(0)
            np.exp(np.maximum(evidence, np.float32(np.log(LEAST_EVIDENCE)), out=evidence), out=evidence)
        if valid is not None:
            np.copyto(evidence, 1, where=~valid)
        return evidence

    def refitted(self, bins: Array, memberships: Array) -> "Noise":
        """Steps of expectation-maximisation, from `bins` (channels, n) and `memberships` (c, n)."""
        counts = np.array([[np.bincount(row, weights, BINS) for weights in memberships] for row in bins])
        totals = counts.sum(-1, keepdims=True)
        piled = counts[..., [0, -1]] * self.clipped[:, None]
        piles = (piled + piled.sum(1, keepdims=True) / totals.sum(1, keepdims=True)) / (totals + 1)
        noise = Noise(self.ends, self.clipped, self.means, self.sigmas, piles, self.wild)
        for _ in range(STEPS):
            noise = noise._step(counts[..., 1:-1])
        return noise

    def _step(self, counts: Array) -> "Noise":
        normal, wild = self._densities()
        ordinary = counts * (normal / (normal + wild))[..., 1:-1]
        wild_share = np.clip(1 - ordinary.sum((1, 2)) / np.maximum(counts.sum((1, 2)), 1), LEAST_WILD, 0.6)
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
        return Noise(self.ends, self.clipped, np.clip(self.means + shifts, 0, BINS - 1), sigmas, self.piles, wild_share)

    def _scores(self) -> Array:
        return (np.arange(BINS) - self.means[..., None]) / self.sigmas[..., None]

    def _curve(self) -> Array:
        return np.exp(-np.minimum(self._scores() ** 2, 200) / 2) / (np.sqrt(2 * np.pi) * self.sigmas[..., None])

    def _densities(self) -> tuple[Array, Array]:
        """Of ordinary and of wild values, (channels, c, bins). Wild ones lean a little towards the nearest class."""
        curve, wild = self._curve(), self.wild[:, None, None]
        inside = np.maximum(curve[..., 1:-1].sum(-1, keepdims=True), 0.3)
        broad = 1 / (1 + ((np.arange(BINS) - self.means[..., None]) / BINS) ** 2)
        return (1 - wild) * curve / inside, wild * broad / BINS

    @cached_property
    def _tables(self) -> Array:
        tables = np.add(*self._densities()) * np.maximum(1 - self.piles.sum(-1, keepdims=True), LEAST_WILD)
        tables[..., [0, -1]] = np.where(self.clipped[:, None], self.piles + 1e-12, tables[..., [0, -1]])
        return np.maximum(tables / tables.max(1, keepdims=True), LEAST_EVIDENCE).astype(np.float32)


def first_noise(centres: Array, sigmas: Array, crowded: Array) -> Noise:
    """From `centres` (c, channels), one sigma a channel, and the ends at which values pile up."""
    margin = 6 * sigmas + 0.05 * np.ptp(centres, axis=0) + 1e-3
    ends = np.column_stack([centres.min(0) - margin, centres.max(0) + margin])
    clipped = np.abs(crowded) < NEVER
    ends = np.where(clipped, crowded, ends)
    size = np.maximum(ends[:, 1:] - ends[:, :1], 1e-6) / (BINS - 2)
    means = np.clip((centres.T - ends[:, :1]) / size + 0.5, 0, BINS - 1)
    widths = np.broadcast_to(np.maximum(sigmas[:, None] / size, 1), means.shape)
    return Noise(ends, clipped, means, widths, np.zeros((*means.shape, 2)), np.full(len(ends), 0.02))


def binned(planes: Array, ends: Array) -> Array:
    bins = np.empty(planes.shape, np.intp)
    for plane, target, (low, high) in zip(planes, bins, ends.tolist(), strict=True):
        size = max(high - low, 1e-6) / (BINS - 2)
        target[...] = np.clip((plane - (low - size)) / size, 0, BINS - 1)
    return bins
