"""The model for flat regions with sharp borders: each pixel belongs to one class, and all else is noise."""

from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array
from segclust.features.filters import gaussian, gaussian_halo
from segclust.segmentation.methods.auto import lines
from segclust.segmentation.methods.auto.first_classes import Start
from segclust.segmentation.methods.auto.impulses import crowded_ends, stands_alone
from segclust.segmentation.methods.auto.noise_model import Noise, first_noise
from segclust.segmentation.methods.auto.patches import Sample, at, every
from segclust.segmentation.methods.auto.prior import Prior, around, hidden_pixels, learn_prior, posterior

NARROW = {2: 1.0, 3: 0.65}  # kernels' standard deviations in pixels; a volume has more neighbours within reach
WIDEST = {2: 4.0, 3: 1.1}
ACROSS_GRAIN = 0.45  # of the grain: the blur that blends the interleaved lattices' priors
MOST_SWEEPS = {2: 5, 3: 2}  # a volume's tiles cannot afford a wide halo
CONSENSUS, CONSENSUS_BLUR = 0.85, 1.3  # the share of the neighbours within this blur that put a pixel deep inside
MOST_ROUNDS = 6
SETTLED = 0.06  # standard deviations
SPECK = 2e-5  # the chance of a lone pixel of any class, so that one far out of the noise is kept
POINTS = 2**15


@dataclass(frozen=True, eq=False)
class Sharp:
    noise: Noise
    prior: Prior
    specks: Array  # (c,) no class is ever less likely than this
    grain: Array  # (axes,) the prior relates only pixels that are this far apart, whose noise is independent

    @property
    def halo(self) -> int:
        grain = int(self.grain.max())
        finish = 2 * lines.REACH[len(self.grain)] if grain == 1 else gaussian_halo(grain * ACROSS_GRAIN)
        return grain * self.prior.halo + finish

    def scores(self, planes: Array, valid: Array | None) -> Array:
        evidence = self.noise.evidence(self.noise.bins(planes), valid)
        joint = self._expected(evidence)
        joint += self.specks.astype(np.float32).reshape(-1, *[1] * len(self.grain))
        joint *= evidence
        return np.log(joint, out=joint)

    def _expected(self, evidence: Array) -> Array:
        if self.grain.max() == 1:
            expected = self.prior(evidence)
            lines.favour_lines(expected, evidence)
            return expected
        expected = np.empty_like(evidence)
        for first in np.ndindex(*np.minimum(self.grain, evidence.shape[1:]).astype(int)):
            lattice = (slice(None), *every(self.grain, first))
            expected[lattice] = self.prior(evidence[lattice].copy())
        return np.array([gaussian(plane, tuple(self.grain * ACROSS_GRAIN)) for plane in expected])


def fit_sharp(sample: Sample, start: Start, ranges: Array, grain: Array) -> tuple[Sharp, Array, Array, int]:
    """Alternate between the noise and the prior, on `sample.thinned(grain)`.

    Also returns, there, the prior that is blind to the hidden pixels and the pixels on thin lines; then the rounds.
    """
    ndim, positions = sample.counted.ndim, sample.some(POINTS)
    points, classes = at(sample.planes, positions), start.classes.take(positions)
    noise = first_noise(points, classes, len(start.centres), ranges, crowded_ends(sample))
    specks = np.full(len(start.centres), SPECK)
    if start.rescued is not None:
        specks += np.bincount(start.classes[stands_alone(start.rescued, None)], None, len(specks)) / len(
            sample.positions
        )
    sample = sample.thinned(grain)
    bins, positions, hidden = noise.bins(sample.planes), sample.some(POINTS), hidden_pixels(sample.counted)
    narrow = NARROW[ndim] if grain.max() == 1 else NARROW[3]
    wide = np.clip(1.4 * start.blur / grain.max(), 2 * narrow, WIDEST[ndim])
    sigmas = np.array([[narrow], [wide]]) / sample.steps
    for rounds in range(1, MOST_ROUNDS + 1):
        evidence = noise.evidence(bins, sample.valid)
        prior, blind = learn_prior(evidence, hidden, sigmas, MOST_SWEEPS[ndim])
        expected = blind.copy()
        lines.favour_lines(expected, evidence)
        memberships = _with_consensus(expected, evidence, sample, positions)
        if start.rescued is not None:  # specks too, which their neighbours would outvote
            rescued, first = (plane[every(grain)].take(positions) for plane in (start.rescued, start.classes))
            memberships = np.where(rescued, first == np.arange(len(evidence))[:, None], memberships)
        refitted = noise.refitted(at(bins, positions), memberships)
        if rounds == MOST_ROUNDS or refitted.distance(noise) < SETTLED:
            break
        noise = refitted
    np.copyto(evidence, 1, where=hidden)
    lines.favour_lines(blind, evidence)
    return Sharp(noise, prior, specks, grain), blind / blind.sum(0), expected.sum(0) > lines.ON_A_STROKE, rounds


def _with_consensus(expected: Array, evidence: Array, sample: Sample, positions: Array) -> Array:
    """The memberships at `positions`, except that a pixel deep inside a region is of that region, whatever its value.

    Otherwise the classes come to stand in for each other's outliers, and the prior learns to allow specks.
    """
    memberships = posterior(expected, evidence)
    on_a_line = at(expected, positions).max(0) > lines.ON_A_STROKE / 2
    votes = np.array([around(plane, CONSENSUS_BLUR / sample.steps).take(positions) for plane in memberships])
    agreed = votes > CONSENSUS * votes.sum(0)
    return np.where(agreed.any(0) & ~on_a_line, agreed, at(memberships, positions))
