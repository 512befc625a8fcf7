"""The few directions in which a scene's channels tell most, measured against how much neighbours differ."""

from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.segmentation.methods.seeded.marked_pixels import Sample
from segclust.segmentation.miniature import Miniature

FEATURES = 16
COVARIANCE_CELLS = 8000
USUAL_RANGE = (-0.5, 1.5)  # on the 0..1 scale; wilder values are clipped, unless they are marked
LEAST_NOISE = 1e-6  # a variance on the 0..1 scale, for drawings that have none


@dataclass(frozen=True, eq=False)
class Projection:
    matrix: Array  # (features, channels)
    bounds: Array  # (2,)

    def __call__(self, planes: Array) -> Array:
        """From (channels, ...) on the 0..1 scale to (features, ...)."""
        flat = np.clip(planes, *self.bounds).reshape(len(planes), -1)
        return np.dot(self.matrix, flat).reshape(-1, *planes.shape[1:])


@dataclass(frozen=True, eq=False)
class Variation:
    """How the channels vary over the whole scene, and from one cell to the next."""

    overall: Array  # (channels, channels)
    noise_variances: Array
    noise_axes: Array
    bounds: Array

    @classmethod
    def of(cls, small: Miniature, sample: Sample, pairs: Array) -> "Variation":
        """`pairs` is (2, n): flat indices of adjacent valid cells."""
        marked = sample.values[sample.marked]
        bounds = np.array([min(marked.min(), USUAL_RANGE[0]), max(marked.max(), USUAL_RANGE[1])], np.float32)
        flat = small.planes.reshape(len(small.planes), -1)
        first, second = (np.clip(flat[:, ends[spread(len(ends), COVARIANCE_CELLS)]], *bounds) for ends in pairs)
        values = np.clip(sample.values[spread(len(sample.values), COVARIANCE_CELLS)].T, *bounds)
        variances, axes = np.linalg.eigh(_second_moments(first - second) / 2)
        overall = _second_moments(values - values.mean(axis=1, keepdims=True))
        return cls(overall, np.maximum(variances, 0), axes, bounds)

    def projection(self, damping: float) -> Projection:
        """The minimum noise fraction transform (Green et al. 1988).

        `damping` times the mean noise is added in every direction: little brings out faint, clean differences,
        and much keeps the channels' own proportions.
        """
        noise = self.noise_variances + damping * self.noise_variances.mean() + LEAST_NOISE
        whitening = (self.noise_axes / np.sqrt(noise)).T
        strongest = np.linalg.eigh(whitening @ self.overall @ whitening.T)[1][:, : -FEATURES - 1 : -1]
        return Projection((strongest.T @ whitening).astype(np.float32), self.bounds)


def _second_moments(points: Array) -> Array:
    points = points.astype(float)
    return points @ points.T / max(points.shape[1], 1)
