"""The pyramid of the 9/7 wavelet (Cohen, Daubechies and Feauveau 1992). Coarse sample k sits on pixel 2k."""

import numpy as np

from segclust.core.image import Array
from segclust.features.filters import MIRROR, separable

HALO = 4  # of one level, in that level's pixels
# The filters of JPEG 2000, each from its edge to its middle. The low band keeps the grey scale.
_LOW = [0.026748757411, -0.016864118443, -0.078223266529, 0.266864118443, 0.602949018236]
_HIGH = [-0.045635881557, 0.028771763114, 0.295635881557, -0.557543526228]
LOW, HIGH = np.array(_LOW + _LOW[-2::-1]), np.array(_HIGH + _HIGH[-2::-1])


def reduce(planes: Array, valid: Array | None = None) -> tuple[Array, Array | None]:
    """One level up from (channels, *spatial) planes that are 0 where invalid; each side becomes ceil(side / 2)."""
    ndim = planes.ndim - 1
    even = (slice(None, None, 2),) * ndim
    low = np.stack([separable(plane, [LOW] * ndim, MIRROR)[even] for plane in planes])
    if valid is None:
        return low, None
    cover = separable(valid, [LOW] * ndim, MIRROR)[even]
    kept = cover > 0.5  # dividing by less would blow up the filter's negative taps
    return np.where(kept, low / np.maximum(cover, 0.5), 0), kept


def expand(planes: Array, shape: tuple[int, ...]) -> Array:
    """One level down, by linear interpolation: fine pixel j reads position j / 2, clamped at the edge."""
    for axis, size in enumerate(shape, 1):
        fine = np.arange(size)
        before, after = fine // 2, np.minimum((fine + 1) // 2, planes.shape[axis] - 1)
        planes = (planes.take(before, axis) + planes.take(after, axis)) / 2
    return planes
