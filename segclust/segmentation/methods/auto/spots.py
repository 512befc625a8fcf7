"""A few spots in an otherwise empty field. Even patches would miss them, and cut the noise in two instead."""

from dataclasses import replace

import numpy as np

from segclust.features.filters import box
from segclust.segmentation.excerpt import Excerpt
from segclust.segmentation.methods.auto.blank import WILDEST
from segclust.segmentation.methods.auto.multiscale import Survey
from segclust.segmentation.methods.auto.partition import POINTS
from segclust.segmentation.methods.auto.points import robust_sigma

SPARSE = 0.001  # the most that they cover
AROUND = {2: 25, 3: 11}  # the side of the window round each, in pixels


def around_spots(survey: Survey) -> Excerpt | None:
    """The excerpt with only the surroundings of its spots counted; None if it has none, or many."""
    if survey.size(1) < POINTS:
        return None
    halved = survey.whole(1)
    points = halved.points(halved.planes, POINTS)
    middles = np.median(points, axis=1)
    limits = WILDEST * np.maximum(robust_sigma(points - middles[:, None]), survey.grey_level / 2)
    spots = halved.inside & np.any(
        [abs(p - m) > limit for p, m, limit in zip(halved.planes, middles, limits, strict=True)], 0
    )
    if not 0 < np.count_nonzero(spots) < SPARSE * survey.size(1):
        return None
    near = box(spots, AROUND[survey.ndim] // 2 | 1) > 1e-4
    near = near[
        np.ix_(*(np.arange(size) // factor for size, factor in zip(survey.shape, survey.factors(1), strict=True)))
    ]
    return replace(survey.excerpt, counted=near if survey.excerpt.counted is None else near & survey.excerpt.counted)
