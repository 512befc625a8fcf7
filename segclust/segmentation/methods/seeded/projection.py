"""The few directions in which a scene's channels tell most, measured against how much neighbours differ."""

from dataclasses import dataclass

import numpy as np

from segclust.clustering.pca import covariance_axes, principal_axes, second_moment
from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.segmentation.methods.seeded.marked_pixels import MarkedPixels
from segclust.segmentation.miniature import Miniature

FEATURES = 16
COVARIANCE_CELLS = 8000
USUAL_RANGE = (-0.5, 1.5)  # on the 0..1 scale; wilder values are clipped, unless they are marked
DAMPING = 0.002  # of the mean noise, added in every direction; neighbouring fields differ in faint ways
LEAST_NOISE = 1e-6  # a variance on the 0..1 scale, for drawings that have none


@dataclass(frozen=True, eq=False)
class Projection:
    matrix: Array  # (features, channels)
    bounds: Array  # (2,)

    def __call__(self, planes: Array) -> Array:
        """Project from (channels, ...) on the 0..1 scale to (features, ...)."""
        flat = np.clip(planes, *self.bounds).reshape(len(planes), -1)
        return np.dot(self.matrix, flat).reshape(-1, *planes.shape[1:])


def noise_fraction(small: Miniature, sample: MarkedPixels, pairs: Array) -> Projection:
    """The minimum noise fraction transform (Green et al. 1988). `pairs` is (2, n): flat indices of adjacent cells."""
    marked = sample.values[sample.marked]
    bounds = np.array([min(marked.min(), USUAL_RANGE[0]), max(marked.max(), USUAL_RANGE[1])], np.float32)
    flat = small.planes.reshape(len(small.planes), -1)
    first, second = (np.clip(flat[:, ends[spread(len(ends), COVARIANCE_CELLS)]], *bounds) for ends in pairs)
    variances, axes = covariance_axes(second_moment((first - second).astype(float)) / 2)
    whitening = axes / np.sqrt(variances + DAMPING * variances.mean() + LEAST_NOISE)[:, None]
    values = np.clip(sample.values[spread(len(sample.values), COVARIANCE_CELLS)].T, *bounds)
    strongest = principal_axes(whitening @ values, FEATURES)[1]
    return Projection((strongest @ whitening).astype(np.float32), bounds)
