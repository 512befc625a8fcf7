"""Salt and pepper, and other wild values that stand alone. A blur would only spread them."""

import numpy as np

from segclust.core.image import Array
from segclust.features.filters import box, median
from segclust.segmentation.methods.auto.multiscale import Survey
from segclust.segmentation.methods.auto.points import robust_sigma
from segclust.segmentation.steps.denoising import Median

PIXELS, POINTS = 2**14, 2**11
WILD = 5.0  # standard deviations from the local median
JUMP = 0.2  # and at least this share of the range
FREQUENT, DENSE = 0.003, 0.15  # shares of the pixels: lone wild ones that call for a median; all, for a wide one


def impulse_filter(survey: Survey) -> Median | None:
    """None if few wild values stand alone. Those of a line do not."""
    sample = survey.sample(0, PIXELS)
    planes = sample.planes[:: 1 + len(sample.planes) // 4]
    jumps = np.abs(planes - np.array([median(plane, 3, sample.valid) for plane in planes]))
    tolerance = max(WILD * float(robust_sigma(sample.points(jumps, POINTS)).max()), JUMP, WILD * survey.grey_level)
    wild = jumps > tolerance
    if (share := sample.points(wild).mean()) < FREQUENT:
        return None
    if sample.points(np.array([stands_alone(each, sample.valid) for each in wild])).mean() < FREQUENT:
        return None
    return Median(5 if share > DENSE and sample.inside.ndim == 2 else 3, np.full(len(sample.planes), tolerance))


def stands_alone(marked: Array, valid: Array | None) -> Array:
    """The marked pixels that touch no other."""
    return marked & (box(marked if valid is None else marked & valid, 3) < 1.5 / 3**marked.ndim)
