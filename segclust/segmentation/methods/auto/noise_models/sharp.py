"""The model for flat regions with sharp borders: each pixel belongs to one class, and all else is noise."""

from dataclasses import replace

import numpy as np

from segclust.core.image import Array
from segclust.features.steps import Step
from segclust.segmentation.methods.auto.noise_models.evidence import Residuals
from segclust.segmentation.methods.auto.noise_models.likelihood_fit import distance, first_noise, refitted
from segclust.segmentation.methods.auto.noise_models.patches import Patches
from segclust.segmentation.methods.auto.noise_models.points import Start, at
from segclust.segmentation.methods.auto.noise_models.prior import hidden_pixels, learn_prior
from segclust.segmentation.steps.likelihood import binned
from segclust.segmentation.steps.lines import Lines
from segclust.segmentation.steps.markov import Markov, around, every, posterior

NARROW = {2: 1.0, 3: 0.65}  # kernels' standard deviations in pixels; a volume has more neighbours within reach
WIDEST = {2: 4.0, 3: 1.1}
LINE_REACH = {2: 4, 3: 3}
MOST_SWEEPS = {2: 5, 3: 2}  # a volume's tiles cannot afford a wide halo
CONSENSUS, CONSENSUS_BLUR = 0.85, 1.3  # the share of the neighbours within this blur that put a pixel deep inside
MOST_ROUNDS = 6
SETTLED = 0.06  # standard deviations
SPECK = 2e-5  # the chance of a lone pixel of any class, so that one far out of the noise is kept
GRAINY = 0.3  # a correlation
POINTS = 2**15


def fit_sharp(patches: Patches, start: Start, ranges: Array) -> list[Step]:
    """Alternate between the noise and the prior. Where neighbours share their noise, take pixels that are two apart."""
    ndim, positions = patches.inside.ndim, patches.some(POINTS)
    grain = np.full(ndim, 2 if Residuals.of(patches, start).correlation(1) > GRAINY else 1)
    points, classes = at(patches.planes, positions), start.classes.take(positions)
    noise = first_noise(points, classes, start.centres, ranges)
    specks = np.full(len(start.centres), SPECK)
    kept, steps = every(grain), patches.steps * grain
    valid, counted = (None if mask is None else mask[kept].copy() for mask in (patches.valid, patches.counted))
    patches = replace(
        patches, planes=patches.planes[:, *kept].copy(), valid=valid, counted=counted, steps=steps / steps.min()
    )
    bins, positions, hidden = (
        binned(patches.planes, noise.ends, noise.skewed),
        patches.some(POINTS),
        hidden_pixels(patches.inside),
    )
    narrow = NARROW[ndim] if grain.max() == 1 else NARROW[3]
    wide = np.clip(1.4 * start.blur / grain.max(), 2 * narrow, WIDEST[ndim])
    sigmas = np.array([[narrow], [wide]]) / patches.steps
    lines = Lines(LINE_REACH[ndim])
    for rounds in range(1, MOST_ROUNDS + 1):
        likelihoods = noise(patches.planes, patches.valid)
        weights, expected = learn_prior(likelihoods, hidden, sigmas, MOST_SWEEPS[ndim])
        lines.favour(expected, likelihoods)
        memberships = _with_consensus(expected, likelihoods, patches, positions)
        better = refitted(noise, at(bins, positions), memberships)
        if rounds == MOST_ROUNDS or distance(better, noise) < SETTLED:
            break
        noise = better
    return [noise, Markov(sigmas, weights, specks, grain, lines)]


def _with_consensus(expected: Array, likelihoods: Array, patches: Patches, positions: Array) -> Array:
    """The memberships at `positions`, except that a pixel deep inside a region is of that region, whatever its value.

    Otherwise the classes come to stand in for each other's outliers, and the prior learns to allow specks.
    """
    memberships = posterior(expected, likelihoods)
    on_a_line = at(expected, positions).max(0) > Lines.odds / 2
    votes = np.array([around(plane, CONSENSUS_BLUR / patches.steps).take(positions) for plane in memberships])
    agreed = votes > CONSENSUS * votes.sum(0)
    return np.where(agreed.any(0) & ~on_a_line, agreed, at(memberships, positions))
