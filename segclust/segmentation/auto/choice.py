"""Which model an image gets. The one that better predicts a pixel from its neighbours has understood it better."""

import numpy as np

from segclust.features.filters import box, gaussian
from segclust.image import Array
from segclust.segmentation.auto.points import gaps, medians, residuals, robust_sigma
from segclust.segmentation.auto.sample import Sample, at
from segclust.segmentation.auto.start import POINTS, Start
from segclust.segmentation.prior import hidden_pixels

CLEAR = 0.4  # of the gap to the next class
FAINT = 0.1  # noise below this share of the smallest gap changes no label
LONGEST_GRAIN = 4  # in pixels
FAR = 6  # pixels this far apart share shading but no noise
SHADED, UNRELATED = 0.3, 0.13  # correlations
LEAST_PAIRS = 500
BLURS = (0.45, 0.8, 1.5, 3.0)
BENEFIT_OF_DOUBT = 1.015
DEBUG = {}


def is_clean(sample: Sample, start: Start) -> bool:
    """Whether every pixel lies plainly in one class, so that neighbours have nothing to add."""
    distances = np.linalg.norm(residuals(sample.planes, start.centres, start.classes), axis=0)
    doubtful = (distances > CLEAR * gaps(start.centres).min(1).take(start.classes)) & sample.counted
    return bool(doubtful.sum() <= 1e-4 * len(sample.positions))


def noise_grain(sample: Sample, start: Start, usable: Array) -> Array | None:
    """How far apart along each axis pixels must be for their noise to be independent.

    None if what the classes leave unexplained is not noise at all, but shading or texture.
    """
    positions = sample.some(POINTS)
    centres = medians(at(sample.planes, positions), start.classes.take(positions), start.centres)
    offsets = residuals(sample.planes, centres, start.classes)
    inside = sample.counted & (np.abs(box(start.classes, 3) - start.classes) < 1e-3)
    if inside.sum() < len(sample.positions) / 5:
        inside = sample.counted
    inside = inside & usable
    if inside.sum() < LEAST_PAIRS:
        return np.ones(inside.ndim, int)
    sizes = np.linalg.norm(offsets[:, inside], axis=0)
    limit = float(np.percentile(sizes, 95))
    offsets = np.clip(offsets, -limit, limit) * inside
    grain = np.ones(inside.ndim, int)
    for axis in range(inside.ndim):
        shared = _correlation(offsets, inside, axis, FAR)
        lags = (k for k in range(1, LONGEST_GRAIN + 1) if _correlation(offsets, inside, axis, k) < shared + UNRELATED)
        grain[axis] = next(lags, 0) if shared < SHADED else 0
    DEBUG["rho"] = _correlation(offsets, inside, axis, 1)
    DEBUG["far"] = shared
    DEBUG["g"] = grain.max()
    if grain.min() == 0 and 1 in grain[-2:]:  # stripes along one axis, in noise that is white
        grain[:] = 1
    faint = robust_sigma(sizes) < FAINT * gaps(centres).min()
    return grain if grain.min() > 0 and not (faint and grain.max() > 1) else None


def _correlation(offsets: Array, inside: Array, axis: int, lag: int) -> float:
    before, after = ((*[slice(None)] * axis, part) for part in (slice(None, -lag), slice(lag, None)))
    pairs = np.count_nonzero(inside[before] & inside[after])
    variance = float(np.vdot(offsets, offsets)) / np.count_nonzero(inside)
    if pairs < LEAST_PAIRS or variance < 1e-12:
        return 0.0
    return float((offsets[:, *before] * offsets[:, *after]).sum()) / pairs / variance


def sharp_predicts_better(sample: Sample, usable: Array, prior: Array) -> bool:
    """Compare the sharp model's `prior` with the best linear filter, on the pixels that the prior has not seen."""
    hidden, usable = hidden_pixels(sample.counted), usable if sample.valid is None else usable & sample.valid
    positions, seen = np.flatnonzero(hidden & usable), usable & ~hidden
    shares = at(prior, positions).astype(float)
    linear = sharp = 0.0
    for plane in sample.planes:
        wanted = plane.take(positions).astype(float)
        blurs = [gaussian(plane, blur / sample.steps, seen).take(positions) for blur in BLURS]
        linear += _misfit(np.vstack([*blurs, np.ones(len(wanted))]), wanted)
        sharp += _misfit(shares, wanted)
    DEBUG["ratio"] = sharp / (linear + 1e-30)
    return sharp <= BENEFIT_OF_DOUBT * linear + 1e-9


def _misfit(terms: Array, wanted: Array) -> float:
    weights = np.linalg.lstsq(terms @ terms.T, terms @ wanted, rcond=1e-12)[0]
    return float(np.square(weights @ terms - wanted).sum())
