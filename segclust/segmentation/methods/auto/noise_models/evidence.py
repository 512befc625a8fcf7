"""What the score knows of the scatter within a candidate's classes, when it chooses among the noise models."""

import numpy as np

from segclust.core.image import Array
from segclust.features.filters import box
from segclust.segmentation.methods.auto.noise_models.patches import Patches
from segclust.segmentation.methods.auto.noise_models.points import Start, at, gaps, residuals

POINTS = 2**13
LAGS = (1, 2, 4)  # pixels
TINY = 1e-9


def describe_noise(patches: Patches, start: Start) -> Array:
    """How strong the noise is, how far neighbours share it, how soft the borders are, and the classes' sizes."""
    gap, count = float(gaps(start.centres).min()), len(start.centres)
    levels = start.centres.T.astype(np.float32).take(start.classes, axis=1)
    offsets = (patches.planes - levels) / gap
    pulls = np.array([box(plane, 3, patches.valid) - plane for plane in levels]) / gap  # towards the neighbours' levels
    strengths = np.square(pulls).sum(0)
    on_border = strengths > 1e-6

    positions = patches.some(POINTS)
    inner = positions[~on_border.take(positions)] if not on_border.take(positions).all() else positions
    sizes = np.sort(np.linalg.norm(at(offsets, inner), axis=0))
    usual, large, wild = sizes[(np.array([0.5, 0.9, 0.995]) * len(sizes)).astype(int)] + 0.003
    tamed = offsets.clip(-3 * usual, 3 * usual)  # so that impulses do not hide the rest
    own = at(tamed, inner)
    correlations = [
        (own * at(tamed, np.minimum(inner + lag, on_border.size - 1))).sum() / (np.square(own).sum() + TINY)
        for lag in LAGS
    ]

    classes = start.classes.take(positions)
    shares = np.bincount(classes, minlength=count) / len(classes)
    noise = np.linalg.norm(residuals(at(patches.planes, positions), start.centres, classes), axis=0)
    spreads = np.bincount(classes, noise, count)[shares > 0] / shares[shares > 0] / noise.sum().clip(TINY) + 0.03
    ratios = [
        usual,
        large / usual,
        wild / large,
        np.ptp(np.log(spreads)) + 0.1,
        on_border.take(positions).mean() + 0.01,
    ]
    return np.r_[
        np.log([*ratios, shares.min() + 0.003, count, start.blur]),
        correlations,
        _softness(offsets, pulls, strengths, np.flatnonzero(on_border & patches.inside)),
        on_border.ndim - 2,
        len(offsets) > 1,
    ]


def _softness(offsets: Array, pulls: Array, strengths: Array, border: Array) -> Array:
    """How far the pixels of a border lean towards their neighbours' levels, as a weighted mean and median."""
    if not len(border):
        return np.zeros(2)
    weights = strengths.take(border)
    leans = (at(offsets, border) * at(pulls, border)).sum(0) / weights
    median = np.quantile(leans, 0.5, weights=weights, method="inverted_cdf")
    return np.clip([np.average(leans, weights=weights), median], -1, 2)
