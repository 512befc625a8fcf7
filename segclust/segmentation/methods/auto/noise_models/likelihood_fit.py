"""Fit how each class's pixels scatter, by expectation-maximisation on histograms."""

from dataclasses import replace

import numpy as np

from segclust.core.image import Array
from segclust.segmentation.methods.auto.noise_models.points import medians, residuals, robust_sigma
from segclust.segmentation.steps.likelihood import BINS, Likelihood, binned

FIRST_PARTS, LEAST_PARTS = (0.94, 0.03, 0.03), (0.3, 1e-4, 1e-4)
STEPS = 6
CROWDED = 0.001
SKEWED = 1.3
POOLING = 10  # a class's noise is drawn towards that of all classes, as if by this many pixels


def refitted(noise: Likelihood, bins: Array, memberships: Array) -> Likelihood:
    """Steps of expectation-maximisation, from `bins` (channels, n) and `memberships` (c, n)."""
    counts = np.array([[np.bincount(row, weights, BINS) for weights in memberships] for row in bins])
    totals = counts.sum(-1, keepdims=True)
    piled = counts[..., [0, -1]] * noise.clipped[:, None]
    piles = (piled + piled.sum(1, keepdims=True) / totals.sum(1, keepdims=True)) / (totals + 1)
    noise = replace(noise, piles=piles)
    for _ in range(STEPS):
        noise = _step(noise, counts[..., 1:-1])
    return noise


def distance(noise: Likelihood, other: Likelihood) -> float:
    """The largest difference between the curves' means or widths, in standard deviations, or between their piles."""
    curves = np.maximum(abs(noise.means - other.means), abs(noise.sigmas - other.sigmas)) / noise.sigmas
    piles = abs(np.log((noise.piles + CROWDED) / (other.piles + CROWDED)))
    return float(max(curves.max(), piles.max() / 10))


def _step(noise: Likelihood, counts: Array) -> Likelihood:
    densities = noise.densities()[..., 1:-1]
    shared_out = densities * (counts / densities.sum(0))
    parts = np.maximum(shared_out.sum((2, 3)).T / np.maximum(counts.sum((1, 2)), 1)[:, None], LEAST_PARTS)
    ordinary = shared_out[0]
    seen = ordinary.sum(-1)
    offsets = np.arange(1, BINS - 1) - noise.means[..., None]
    first, second = (ordinary * offsets).sum(-1), (ordinary * offsets**2).sum(-1)
    # What clipping hides is filled in with what the curve expects there, or the curve would be too narrow.
    curve = noise.curves[..., 1:-1]
    inside = np.clip(curve.sum(-1), 0.3, 1)
    total = seen / inside
    first -= total * (curve * offsets).sum(-1)
    second += total * (noise.sigmas**2 - (curve * offsets**2).sum(-1))
    shifts = first / (total + 1)
    scatter = np.maximum(second - total * shifts**2, 0)
    pooled = scatter.sum(1, keepdims=True) / (total.sum(1, keepdims=True) + 1)
    sigmas = np.sqrt(np.maximum((scatter + POOLING * pooled) / (total + POOLING), 1))
    return replace(
        noise,
        means=np.clip(noise.means + shifts, 0, BINS - 1),
        sigmas=sigmas,
        parts=parts / parts.sum(1, keepdims=True),
    )


def first_noise(points: Array, classes: Array, centres: Array, ranges: Array) -> Likelihood:
    """From labelled `points` (channels, n) and their usual `ranges`. A class without points stays at its centre."""
    clusters, crowded = len(centres), _crowded_ends(points)
    clipped = np.isfinite(crowded)
    seen = np.column_stack([np.minimum(points.min(1), centres.min(0)), np.maximum(points.max(1), centres.max(0))])
    ends = np.where(clipped, crowded, seen.clip(ranges[:, :1], ranges[:, 1:]))
    skewed = _is_skewed(points, classes, clusters)
    bins = binned(points, ends, skewed)
    means = medians(bins, classes, binned(centres.T, ends, skewed).T)
    sigmas = np.maximum(robust_sigma(residuals(bins, means, classes)), 1)[:, None].repeat(clusters, 1)
    noise = Likelihood(
        ends, clipped, skewed, means.T, sigmas, np.zeros((*sigmas.shape, 2)), np.tile(FIRST_PARTS, (len(ends), 1))
    )
    return refitted(noise, bins, classes == np.arange(clusters)[:, None])


def _crowded_ends(points: Array) -> Array:
    """(channels, 2): the lowest and highest value where many pixels have it, as after clipping; else infinite."""
    low, high = points.min(1, keepdims=True), points.max(1, keepdims=True)
    # An end reaches nearly half-way to the next value, which matters for counts of a few photons.
    steps = [0.45 * np.where(away > 1e-5, away, 1).min(1) for away in (points - low, high - points)]
    ends = np.column_stack([low[:, 0] + steps[0], high[:, 0] - steps[1]]).astype(float)
    counts = np.column_stack([(points <= ends[:, :1]).sum(1), (points >= ends[:, 1:]).sum(1)])
    return np.where(counts > max(CROWDED * points.shape[1], 2), ends, np.inf)


def _is_skewed(points: Array, classes: Array, clusters: int) -> Array:
    """For each channel, whether every sizeable class reaches well farther up than down, as radar speckle does."""
    sizeable = np.flatnonzero(np.bincount(classes) > len(classes) / clusters / 4)
    deciles = np.array([np.percentile(points[:, classes == k], [10, 50, 90], axis=1) for k in sizeable])
    low, middle, high = deciles.swapaxes(0, 1)
    return np.all((high - middle > SKEWED * (middle - low)) & (middle > low), axis=0)
