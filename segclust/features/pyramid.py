"""The pyramid of the 9/7 wavelet (Cohen, Daubechies and Feauveau 1992). Coarse sample k sits on pixel 2k."""

from functools import cache

import numpy as np

from segclust.core.image import Array
from segclust.features.filters import MIRROR, separable

HALO = 4  # of one level, in that level's pixels


@cache
def taps() -> tuple[Array, Array]:
    """The low-pass and the high-pass filter, scaled so that the low band keeps the grey scale."""
    import pywt

    wavelet = pywt.Wavelet("bior4.4")
    return np.array(wavelet.dec_lo[1:]) / np.sqrt(2), np.array(wavelet.dec_hi[1:8]) / np.sqrt(2)


def reduce(planes: Array, valid: Array | None = None) -> tuple[Array, Array | None]:
    """One level up from (channels, *spatial) planes that are 0 where invalid; each side becomes ceil(side / 2)."""
    ndim = planes.ndim - 1
    even = (slice(None, None, 2),) * ndim
    low = np.stack([separable(plane, [taps()[0]] * ndim, MIRROR)[even] for plane in planes])
    if valid is None:
        return low, None
    cover = separable(valid, [taps()[0]] * ndim, MIRROR)[even]
    kept = cover > 0.5  # dividing by less would blow up the filter's negative taps
    return np.where(kept, low / np.maximum(cover, 0.5), 0), kept


def expand(planes: Array, shape: tuple[int, ...]) -> Array:
    """One level down, by linear interpolation: fine pixel j reads position j / 2, clamped at the edge."""
    for axis, size in enumerate(shape, 1):
        fine = np.arange(size)
        before, after = fine // 2, np.minimum((fine + 1) // 2, planes.shape[axis] - 1)
        planes = (planes.take(before, axis) + planes.take(after, axis)) / 2
    return planes
