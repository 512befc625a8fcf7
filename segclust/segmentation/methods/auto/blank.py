"""Whether an image holds nothing but noise, perhaps under uneven light. Any threshold would cut that into specks."""

from math import prod

import numpy as np
from numpy.polynomial.legendre import legvander

from segclust.clustering.pca import principal_axes
from segclust.core.image import Array
from segclust.features.steps import Linear
from segclust.segmentation.methods.auto.multiscale import Sample, Survey
from segclust.segmentation.methods.auto.partition import DISTINCT, POINTS, partition

LEAST_PIXELS, COARSEST_PIXELS = 2**12, 100
AXES = 8
DEGREE = 4  # of the polynomial that stands for the light
MOST_SHADING = 40  # times the noise
GRAINIEST = 2.6  # how much less than white noise it may fade when pixels are averaged
WILDEST = 7  # standard deviations


def is_blank(survey: Survey) -> bool:
    levels = [level for level in range(1, 12) if survey.size(level) >= COARSEST_PIXELS]
    if survey.excerpt.size < LEAST_PIXELS or not levels:
        return False
    fine, top = survey.sample(0), survey.whole(levels[-1])
    variances, axes = principal_axes(fine.points(fine.planes, POINTS), AXES)
    if not variances[0]:
        return False
    turn = Linear.of(axes[variances > 1e-9 * variances[0]])  # so that a faint difference between channels counts too
    values, shades = turn(fine.points(fine.planes, POINTS)), turn(top.points(top.planes))
    terms = top.points(_terms(survey, levels[-1], top))
    light = np.linalg.lstsq(terms @ terms.T, terms @ shades.T, rcond=1e-6)[0].T

    def unexplained(level: int, sample: Sample) -> Array:
        return sample.points(turn(sample.planes) - np.tensordot(light, _terms(survey, level, sample), 1))

    if ((shades - light @ terms).std(1) > values.std(1) * GRAINIEST / prod(survey.factors(levels[-1])) ** 0.5).any():
        return False
    pixels = unexplained(0, fine)
    noise, split = pixels.std(1), partition(pixels.astype(np.float32), 2)
    if (np.ptp(shades, axis=1) > MOST_SHADING * noise).any() or not split or split.distinctness > DISTINCT:
        return False
    for level in reversed(levels):
        left = unexplained(level, survey.whole(level))
        expected = noise / prod(survey.factors(level)) ** 0.5
        if (left.std(1) > GRAINIEST * expected).any() or (np.abs(left).max(1) > WILDEST * left.std(1)).any():
            return False
    return True


def _terms(survey: Survey, level: int, sample: Sample) -> Array:
    """(terms, *spatial): products of Legendre polynomials in y and x."""
    places = zip(sample.places, survey.factors(level), survey.shape, strict=True)
    *depth, down, across = (legvander(np.float32(2 * (at + 0.5) * f / size - 1), DEGREE) for at, f, size in places)
    terms: list[Array] = [down[..., i] * across[..., j] for i in range(DEGREE + 1) for j in range(DEGREE + 1 - i)]
    terms += [each[..., 1] for each in depth]
    return np.array(np.broadcast_arrays(*terms), np.float32).reshape(-1, *sample.planes.shape[1:])
