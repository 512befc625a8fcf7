"""Classes as materials: a pixel is labelled by how it looks, helped by its neighbours as far as noise calls for."""

from dataclasses import dataclass
from functools import reduce
from math import ceil

import numpy as np

from segclust.clustering.mixture import Mixture, pooled_covariance
from segclust.core.classwise import softmax
from segclust.core.image import Array
from segclust.features.filters import separable
from segclust.features.lattice import window_steps
from segclust.segmentation.engine import Job
from segclust.segmentation.methods.seeded.marked_pixels import Sample
from segclust.segmentation.methods.seeded.projection import Projection

POOLING, ROUNDNESS = 30, 1  # of each class's one bell
NOISE_PIXELS = 2000
MARKS_SLACK = 1.5  # a few marks can understate the noise
FULL_NOISE = 0.25  # of the gap between two classes; from here on, neighbours have their full say
FULL_PULL, MOST_STEPS = 5.0, 12  # the pull of all neighbours together, in log odds


@dataclass(frozen=True, eq=False)
class Materials:
    projection: Projection
    mixture: Mixture
    say: float  # of the neighbours, from 0 to 1

    @classmethod
    def of(cls, job: Job, sample: Sample, projection: Projection) -> "Materials":
        features = projection(sample.values.T)
        examples = [features[:, sample.classes == k] for k in range(len(job.mark_values))]
        lines = _lines_to_rivals(sample.class_means(features.T))
        # Fine detail can pass for noise, but noise would show in the marks too.
        in_marks = np.sqrt(np.einsum("cf,fg,cg->c", lines, pooled_covariance(examples, ROUNDNESS), lines))
        noise = float(np.minimum(_noise_along(lines, job, projection), MARKS_SLACK * in_marks).max())
        return cls(projection, Mixture.of(examples, 1, POOLING, ROUNDNESS), min(noise / FULL_NOISE, 1))

    @property
    def halo(self) -> int:
        return ceil(self.say * MOST_STEPS)

    def chances(self, planes: Array) -> Array:
        """(classes, *spatial), from (channels, *spatial) on the 0..1 scale."""
        chances = self.mixture.chances(self.projection(planes.reshape(len(planes), -1)))
        return chances.reshape(-1, *planes.shape[1:])

    def agreed(self, evidence: Array, valid: Array | None) -> Array:
        """Memberships from log odds, once neighbours have had their say (mean-field Potts)."""
        chances = softmax(evidence)
        taps = [np.ones(3)] * (evidence.ndim - 1)
        for _ in range(self.halo):
            if valid is not None:
                chances *= valid
            around = np.stack([separable(plane, taps) - plane for plane in chances])
            chances = softmax(evidence + self.say * FULL_PULL / (3 ** len(taps) - 1) * around)
        return chances


def _lines_to_rivals(means: Array) -> Array:
    """(classes, features): each gives 1 for the whole way from the nearest other class."""
    gaps = np.square(means[:, None] - means).sum(axis=-1) + np.diag(np.full(len(means), np.inf))
    return (means - means[gaps.argmin(axis=1)]) / (gaps.min(axis=1, keepdims=True) + 1e-12)


def _noise_along(lines: Array, job: Job, projection: Projection) -> Array:
    """The standard deviation of the pixels' noise along each line."""
    block = job.excerpt.block
    places = np.column_stack(np.unravel_index(job.excerpt.positions(NOISE_PIXELS), block.shape))
    taps = reduce(np.multiply.outer, [np.array([1, -2, 1]) / np.sqrt(6)] * 2).ravel()  # Immerkaer 1996
    residuals, kept = np.zeros((lines.shape[1], len(places))), np.ones(len(places), bool)
    for tap, step in zip(taps, window_steps(3, 2), strict=True):
        beside = np.clip(places + np.pad(step, (places.shape[1] - 2, 0)), 0, np.subtract(block.shape, 1))
        residuals += tap * projection(job.scale.apply(block.values[*beside.T].T))
        if block.valid is not None:
            kept &= block.valid[*beside.T]
    return np.abs(lines @ residuals[:, kept]).sum(axis=1) / max(kept.sum(), 1) * np.sqrt(np.pi / 2)
