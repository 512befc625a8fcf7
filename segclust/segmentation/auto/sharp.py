"""The model for flat regions with sharp borders: each pixel belongs to one class, and all else is noise."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

import numpy as np

from segclust.image import Array, Window
from segclust.segmentation.auto import lines
from segclust.segmentation.auto.impulses import crowded_ends
from segclust.segmentation.auto.noise import Noise, first_noise
from segclust.segmentation.auto.points import largest, medians, residuals, robust_sigma
from segclust.segmentation.auto.sample import Sample, at
from segclust.segmentation.auto.start import Start
from segclust.segmentation.engine import Positions
from segclust.segmentation.prior import Prior, hidden_pixels, learn_prior, posterior

NARROW = {2: 1.0, 3: 0.65}  # kernels' standard deviations in pixels; a volume has more neighbours within reach
WIDE = {2: (2.0, 4.0), 3: (1.1, 1.1)}
SWEEPS = {2: (2, 3, 5), 3: (2, 3)}  # at most, in each round of the fit
SPECK = 2e-5  # no class is ever less likely than this, so a dot that stands far out of the noise is kept
POINTS = 2**15


@dataclass(frozen=True, eq=False)
class Sharp:
    noise: Noise
    prior: Prior

    @property
    def halo(self) -> int:
        return self.prior.halo + lines.HALO

    def __call__(self, planes: Array, valid: Array | None, core: Window, soft: Positions) -> tuple[Array, Array]:
        evidence = self.noise.evidence(self.noise.bins(planes), valid)
        joint = self.prior(evidence)
        lines.favour_lines(joint, evidence)
        joint = joint[:, *core] + np.float32(SPECK)
        joint *= evidence[:, *core]
        chosen = joint.reshape(len(joint), -1)[:, soft]
        return largest(joint), chosen / chosen.sum(0)

    def state(self) -> dict[str, Array]:
        return {**asdict(self.noise), "kernels": self.prior.sigmas, "sweeps": self.prior.weights}

    @classmethod
    def restore(cls, state: Mapping[str, Array]) -> "Sharp":
        noise = Noise(*(state[field.name] for field in fields(Noise)))
        return cls(noise, Prior(state["kernels"], state["sweeps"]))


def fit_sharp(sample: Sample, start: Start) -> tuple[Sharp, Array]:
    """Alternate between the noise and the prior. Also returns the sample's prior, which is blind to hidden pixels."""
    ndim, positions = sample.counted.ndim, sample.some(POINTS)
    points, classes = at(sample.planes, positions), start.classes.take(positions)
    centres = medians(points, classes, start.centres)
    noise = first_noise(centres, robust_sigma(residuals(points, centres, classes)), crowded_ends(sample))
    bins = noise.bins(sample.planes)
    noise = noise.refitted(at(bins, positions), classes == np.arange(len(centres))[:, None])
    sigmas = np.array([NARROW[ndim], np.clip(1.4 * start.blur, *WIDE[ndim])])[:, None] / sample.steps
    hidden = hidden_pixels(sample.counted)
    for sweeps in SWEEPS[ndim]:
        evidence = noise.evidence(bins, sample.valid)
        prior, expected = learn_prior(evidence, hidden, sigmas, sweeps)
        if sweeps != SWEEPS[ndim][-1]:
            lines.favour_lines(expected, evidence)
            noise = noise.refitted(at(bins, positions), posterior(at(expected, positions), at(evidence, positions)))
    return Sharp(noise, prior), expected
