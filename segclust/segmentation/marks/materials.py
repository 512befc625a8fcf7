"""Classes as materials: a pixel is labelled by how it looks, helped by its neighbours as far as noise calls for."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from segclust.clustering.mixture import Mixture, softmax
from segclust.features.filters import separable
from segclust.features.lattice import window_steps
from segclust.image import Array
from segclust.segmentation.engine import Job
from segclust.segmentation.marked import Sample
from segclust.segmentation.marks.space import Projection

POOLING = 30
NOISE_PIXELS = 2000
FULL_PULL, FULL_NOISE = 5.0, 0.25  # of all neighbours together, reached when noise is this share of a gap
STEPS = 6


@dataclass(frozen=True, eq=False)
class Materials:
    projection: Projection
    mixture: Mixture
    pull: float

    @classmethod
    def of(cls, job: Job, sample: Sample, projection: Projection) -> "Materials":
        features = projection(sample.values.T)
        examples = [features[:, sample.classes == k] for k in range(len(job.mark_values))]
        noise = _relative_noise(job, projection, sample.class_means(features.T))
        return cls(projection, Mixture.of(examples, 1, POOLING), FULL_PULL * min(noise / FULL_NOISE, 1))

    @property
    def halo(self) -> int:
        return STEPS

    def chances(self, planes: Array) -> Array:
        """(classes, *spatial), from (channels, *spatial) on the 0..1 scale."""
        chances = self.mixture.chances(self.projection(planes.reshape(len(planes), -1)))
        return chances.reshape(-1, *planes.shape[1:])

    def agreed(self, evidence: Array, valid: Array | None) -> Array:
        """Memberships from log odds, once neighbours have had their say (mean-field Potts)."""
        chances = softmax(evidence)
        taps = [np.ones(3)] * (evidence.ndim - 1)
        for _ in range(STEPS):
            if valid is not None:
                chances *= valid
            around = np.stack([separable(plane, taps) - plane for plane in chances])
            chances = softmax(evidence + self.pull / (3 ** len(taps) - 1) * around)
        return chances


def _relative_noise(job: Job, projection: Projection, means: Array) -> float:
    """The noise along the line between a class and its nearest rival, as a share of that line; the worst of them."""
    block = job.excerpt.block
    places = np.column_stack(np.unravel_index(job.excerpt.positions(NOISE_PIXELS), block.shape))
    taps = reduce(np.multiply.outer, [np.array([1, -2, 1]) / np.sqrt(6)] * 2).ravel()  # Immerkaer 1996
    residuals, kept = np.zeros((len(means[0]), len(places))), np.ones(len(places), bool)
    for tap, step in zip(taps, window_steps(3, 2), strict=True):
        beside = np.clip(places + np.pad(step, (places.shape[1] - 2, 0)), 0, np.subtract(block.shape, 1))
        residuals += tap * projection(job.scale.apply(block.values[*beside.T].T))
        if block.valid is not None:
            kept &= block.valid[*beside.T]
    gaps = np.square(means[:, None] - means).sum(axis=-1) + np.diag(np.full(len(means), np.inf))
    lines = (means - means[gaps.argmin(axis=1)]) / (gaps.min(axis=1, keepdims=True) + 1e-12)
    return float(np.abs(lines @ residuals[:, kept]).mean(axis=1).max() * np.sqrt(np.pi / 2)) if kept.any() else 0.0
