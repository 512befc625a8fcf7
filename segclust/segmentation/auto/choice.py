"""Which model an image gets. The one that better predicts a pixel from its neighbours has understood it better."""

import numpy as np

from segclust.features.filters import gaussian
from segclust.image import Array, both
from segclust.segmentation.auto.impulses import lost_pixels
from segclust.segmentation.auto.points import gaps, residuals
from segclust.segmentation.auto.sample import Sample, at
from segclust.segmentation.auto.start import Start
from segclust.segmentation.prior import hidden_pixels

CLEAR = 0.4  # of the gap to the next class
SMOOTH_RESIDUALS = 0.5
DEBUG = {}


def is_clean(sample: Sample, start: Start) -> bool:
    """Whether every pixel lies plainly in one class, so that neighbours have nothing to add."""
    distances = np.linalg.norm(residuals(sample.planes, start.centres, start.classes), axis=0)
    doubtful = (distances > CLEAR * gaps(start.centres).min(1).take(start.classes)) & sample.counted
    return len(start.centres) == 1 or doubtful.sum() <= 1e-4 * len(sample.positions)


def is_plainly_graded(sample: Sample, start: Start) -> bool:
    """Whether neighbours stray from their classes together, which noise does not do."""
    offsets = residuals(sample.planes, start.centres, start.classes)
    pairs = sample.counted[..., 1:] & sample.counted[..., :-1]
    first, second = (offsets[..., part][:, pairs] for part in (slice(1, None), slice(None, -1)))
    DEBUG["rho"] = float((first * second).sum() / np.square(first).sum())
    return bool((first * second).sum(dtype=float) >= SMOOTH_RESIDUALS * np.square(first).sum(dtype=float))


def sharp_predicts_better(sample: Sample, impulses: Array, prior: Array) -> bool:
    """Compare the sharp model's `prior` with the best linear filter, on the pixels that the prior has not seen."""
    hidden = hidden_pixels(sample.counted)
    usable = both(
        sample.valid, ~np.any([lost_pixels(p, None, e) for p, e in zip(sample.planes, impulses, strict=True)], 0)
    )
    positions, seen = np.flatnonzero(hidden & usable), usable & ~hidden
    wanted, shares = at(sample.planes, positions).astype(float), at(prior, positions).astype(float)
    blurs = [
        [gaussian(plane, blur / sample.steps, seen).take(positions) for blur in (0.45, 0.8, 1.5, 3)]
        for plane in sample.planes
    ]
    linear = sum(_misfit(np.vstack([terms, np.ones(len(row))]), row) for terms, row in zip(blurs, wanted, strict=True))
    sharp = sum(_misfit(shares, row) for row in wanted)
    DEBUG["ratio"] = sharp / linear
    return bool(sharp < linear)


def _misfit(terms: Array, wanted: Array) -> float:
    weights = np.linalg.lstsq(terms @ terms.T, terms @ wanted, rcond=1e-12)[0]
    return float(np.square(weights @ terms - wanted).sum())
