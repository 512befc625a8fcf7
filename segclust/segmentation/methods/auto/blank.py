"""Whether an image holds nothing but noise, perhaps under uneven light. Any threshold would cut that into specks."""

from dataclasses import replace
from math import prod

import numpy as np
from numpy.polynomial.legendre import legvander

from segclust.clustering.pca import principal_axes
from segclust.core.image import Array
from segclust.core.sampling import GOLDEN
from segclust.features.filters import shrunk
from segclust.features.steps import Linear
from segclust.segmentation.methods.auto.multiscale import Sample, Survey
from segclust.segmentation.methods.auto.partition import DISTINCT, POINTS, partition

LEAST_PIXELS, COARSEST_PIXELS = 2**12, 100
AXES = 8
DEGREE = 4  # of the polynomial that stands for the light
MOST_SHADING = 40  # times the noise
GRAIN, LUMPS = 1.8, 1.3  # how much less than white noise it may fade at the first halving, and over all later ones
COMPRESSION, FAINTEST = 1.2, 0.06  # blotches below this many grey levels, and this share of the value, are JPEG's
SMOOTHED = 1.25  # the squared differences of pixels three apart, over those of adjacent ones
SHAPE = 0.1  # by which averaging may take noise further from a normal curve, as it does a crowd of small objects
WILDEST = 7  # standard deviations


def is_blank(survey: Survey) -> bool:
    levels = [level for level in range(1, 12) if survey.size(level) >= COARSEST_PIXELS]
    if survey.excerpt.size < LEAST_PIXELS or not levels:
        return False
    fine, top = survey.sample(0), _full_cells(survey, levels[-1])
    values, shades = fine.points(fine.planes, POINTS), top.points(top.planes)
    brightness = float(shades.mean() + survey.scale.low.mean() / survey.scale.span)
    rounding = min(COMPRESSION * survey.grey_level, FAINTEST * brightness) * _is_smoothed(fine)
    for level in reversed(levels[1:]):
        if _is_lumpy(survey.sample(level), GRAIN * LUMPS**2 * values.std(1).max() / _gain(survey, level) + rounding):
            return False
    variances, axes = principal_axes(values, AXES)
    if not variances[0]:
        return False
    turn = Linear.of(axes[variances > 1e-9 * variances[0]])  # so that a faint difference between channels counts too
    terms = top.points(_terms(survey, levels[-1], top))
    light = np.linalg.lstsq(terms @ terms.T, terms @ turn(shades).T, rcond=1e-6)[0].T

    def unexplained(level: int, sample: Sample) -> Array:
        return sample.points(turn(sample.planes) - np.tensordot(light, _terms(survey, level, sample), 1))

    pixels = unexplained(0, fine)
    noise = pixels.std(1)
    unrounded = pixels + survey.grey_level * (np.arange(pixels.shape[1]) * GOLDEN % 1)
    halves = partition(unrounded.astype(np.float32), 2)
    if (np.ptp(turn(shades), axis=1) > MOST_SHADING * noise).any() or not halves or halves.distinctness > DISTINCT:
        return False
    most, own_shape = GRAIN * noise, _bimodality(pixels)
    for level in levels:
        left, gain = unexplained(level, _full_cells(survey, level)), _gain(survey, level)
        spread, chance = np.maximum(left.std(1), rounding), 1 + 2 / left.shape[1] ** 0.5
        too_strong = spread > np.maximum(most * chance / gain, rounding)
        two_levels = (_bimodality(left) > own_shape + SHAPE + 5 * (chance - 1)) & (spread > rounding)
        wild = np.abs(left).max(1) > (WILDEST + 4 * own_shape / gain) * spread  # few photons give a long tail
        if (too_strong | two_levels | wild).any():
            return False
        most = LUMPS * left.std(1) * gain if level == 1 else most
    return True


def _is_smoothed(fine: Sample) -> bool:
    """Whether neighbours share their noise, as after compression. A sensor's own is white."""
    inside = fine.inside[..., 3:] & fine.inside[..., :-3] & fine.inside[..., 1:-2]
    near, far = (np.square(fine.planes[..., at] - fine.planes[..., :-3])[:, inside].sum() for at in np.s_[1:-2, 3:])
    return bool(far > SMOOTHED * near)


def _full_cells(survey: Survey, level: int) -> Sample:
    """A level without its last pixels, where the image ends inside them, or those that a mask cuts."""
    sample, valid = survey.whole(level), survey.excerpt.block.valid
    counted = sample.inside if valid is None else sample.inside & (shrunk(valid, survey.factors(level).tolist()) > 0.99)
    for at, factor, size in zip(sample.places, survey.factors(level), survey.shape, strict=True):
        counted = counted & ((at + 1) * factor <= size)
    return replace(sample, counted=counted) if counted.any() and not counted.all() else sample


def _bimodality(points: Array) -> Array:
    """For each row, its skewness or its flatness: 0 for a normal curve, and at least 1 for two levels."""
    scaled = (points - points.mean(1, keepdims=True)) / (points.std(1, keepdims=True) + 1e-12)
    squares = np.square(scaled)
    return np.maximum(np.abs((squares * scaled).mean(1)), (3 - np.square(squares).mean(1)) / 2)


def _gain(survey: Survey, level: int) -> float:
    """How many times weaker white noise is there."""
    return prod(survey.factors(level).tolist()) ** 0.5


def _is_lumpy(sample: Sample, most: float) -> bool:
    """A quick look that settles most images: smooth light has next to no third differences."""
    inside = sample.inside[..., 1:] & sample.inside[..., :-1]
    bends = np.diff(sample.planes, 3)[:, inside[..., 2:] & inside[..., :-2]]
    return bool(bends.size and np.sqrt(np.square(bends).mean(1).max() / 20) > most)


def _terms(survey: Survey, level: int, sample: Sample) -> Array:
    """(terms, *spatial): products of Legendre polynomials in y and x."""
    places = zip(sample.places, survey.factors(level), survey.shape, strict=True)
    *depth, down, across = (legvander(np.float32(2 * (at + 0.5) * f / size - 1), DEGREE) for at, f, size in places)
    terms: list[Array] = [down[..., i] * across[..., j] for i in range(DEGREE + 1) for j in range(DEGREE + 1 - i)]
    terms += [each[..., 1] for each in depth]
    return np.array(np.broadcast_arrays(*terms), np.float32).reshape(-1, *sample.planes.shape[1:])
