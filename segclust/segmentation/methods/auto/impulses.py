"""Wild values, alone as in salt and pepper, or over a whole area. A blur would make them look like a class's."""

import numpy as np

from segclust.core.image import Array
from segclust.features.filters import box, median
from segclust.segmentation.methods.auto.multiscale import USUAL, Survey
from segclust.segmentation.methods.auto.points import robust_sigma
from segclust.segmentation.steps.denoising import Median, Static

PIXELS, POINTS = 2**14, 2**11
WILD = 5.0  # standard deviations from the local median
JUMP = 0.2  # and at least this share of the range
FREQUENT, DENSE = 0.003, 0.15  # shares of the pixels: lone wild ones that call for a median; all, for a wide one
ROUGH, AREA = 0.12, 0.1  # half the roughness of noise that fills the range; the least share of a rough or a calm area


def impulse_filter(survey: Survey) -> Median | None:
    """None if few wild values stand alone. Those of a line do not."""
    sample = survey.sample(0, PIXELS)
    planes = sample.planes[:: 1 + len(sample.planes) // 4]
    jumps = np.abs(planes - np.array([median(plane, 3, sample.valid) for plane in planes]))
    pairs = zip(sample.points(jumps, POINTS), sample.points(planes, POINTS), strict=True)
    noise = max(float(robust_sigma(_off_the_ends(sizes, values))) for sizes, values in pairs)
    tolerance = max(WILD * noise, JUMP, WILD * survey.grey_level)
    wild = jumps > tolerance
    if (share := sample.points(wild).mean()) < FREQUENT:
        return None
    by_chance = share * (1 - share) ** (3**survey.ndim - 1)
    alone = sample.points(np.array([stands_alone(each, sample.valid) for each in wild])).mean()
    if alone < (FREQUENT if share < DENSE else min(FREQUENT, by_chance / 2)):
        return None
    return Median(5 if share > DENSE and sample.inside.ndim == 2 else 3, np.full(len(sample.planes), tolerance))


def _off_the_ends(jumps: Array, values: Array) -> Array:
    """Salt and pepper may be most of an image, so the noise is judged without the highest and the lowest value."""
    between = (values > values.min()) & (values < values.max())
    return jumps[between] if between.any() else jumps


def static_filter(survey: Survey) -> Static | None:
    """For a ratio or a phase, as in MP2RAGE, which takes any value at random where there is no signal."""
    if survey.channels > 1:
        return None
    sample, step = survey.sample(0, PIXELS), Static(ROUGH, USUAL[0])
    roughness = step.roughness(sample.planes[0], sample.valid)
    rough, calm = sample.inside & (roughness > 1.25 * ROUGH), sample.inside & (roughness < ROUGH / 2)
    if min(rough.sum(), calm.sum()) < AREA * len(sample.positions):
        return None
    values, means = sample.planes[0][rough], box(sample.planes[0], 3, sample.valid)[rough]
    fills_the_range = np.histogram(values, 5, (0, 1))[0].min() > len(values) / 10
    return step if fills_the_range and means.var() < 1.5 * values.var() / 3**survey.ndim else None


def stands_alone(marked: Array, valid: Array | None) -> Array:
    """The marked pixels that touch no other."""
    return marked & (box(marked if valid is None else marked & valid, 3) < 1.5 / 3**marked.ndim)
