"""Local filters on one 2-D or 3-D plane. The edge pixel is repeated, and invalid pixels have no say."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from segclust.image import Array

REPEAT, MIRROR = cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT_101
GAUSSIAN_REACH = 3  # in standard deviations


def separable(plane: Array, taps: Sequence[Array], border: int = REPEAT) -> Array:
    """Correlate each axis with its own odd-length taps, in float32."""
    plane = np.asarray(plane, np.float32)
    filtered = np.empty(plane.shape, np.float32)
    for source, target in zip(_slices(plane), _slices(filtered), strict=True):
        cv2.sepFilter2D(source, -1, taps[-1], taps[-2], dst=target, borderType=border)
    if plane.ndim == 2:
        return filtered
    across = cv2.sepFilter2D(filtered.reshape(len(plane), -1), -1, np.ones(1), taps[0], borderType=border)
    return across.reshape(plane.shape)


def weighted_mean(plane: Array, taps: Sequence[Array], valid: Array | None = None) -> Array:
    """The mean under separable weights that sum to 1, over valid pixels; 0 where none is in reach."""
    if valid is None:
        return separable(plane, taps)
    return separable(np.where(valid, plane, 0), taps) / np.maximum(separable(valid, taps), np.float32(1e-30))


def box(plane: Array, size: int, valid: Array | None = None) -> Array:
    """The mean of each window of odd `size`. It keeps no running sums, so a tile's origin cannot change it."""
    return weighted_mean(plane, [np.full(size, 1 / size)] * plane.ndim, valid)


def gaussian(plane: Array, sigma: float | Sequence[float], valid: Array | None = None) -> Array:
    """A Gaussian blur, with one `sigma` or one for each axis."""
    sigmas = np.broadcast_to(sigma, plane.ndim)
    return weighted_mean(plane, [cv2.getGaussianKernel(2 * gaussian_halo(s) + 1, s) for s in sigmas], valid)


def gaussian_halo(sigma: float) -> int:
    return int(np.ceil(GAUSSIAN_REACH * sigma))


def median(plane: Array, size: int, valid: Array | None = None) -> Array:
    """The median of each window, in the plane's type. Of an even number of valid pixels it is the lower middle one."""
    if valid is not None:
        plane = np.where(valid, plane, 0).astype(plane.dtype, copy=False)
    if plane.ndim == 2 and has_fast_median(plane.dtype, size):
        filtered = cv2.medianBlur(plane, size)
        if valid is None:
            return filtered
        redo = np.flatnonzero(valid & (cv2.erode(valid.view(np.uint8), np.ones((size, size), np.uint8)) == 0))
    else:
        filtered = np.zeros(plane.shape, plane.dtype)
        redo = np.arange(plane.size) if valid is None else np.flatnonzero(valid)
    filtered.reshape(-1)[redo] = _sorted_median(plane, size, valid, redo)
    return filtered


def has_fast_median(dtype: np.dtype, size: int) -> bool:
    return dtype == np.uint8 or (size <= 5 and dtype in (np.uint16, np.int16, np.float32))


def window_steps(size: int, ndim: int) -> Array:
    """The steps from a window's centre to each of its pixels, (size ** ndim, ndim), in row-major order."""
    return np.array(list(product(range(-(size // 2), size // 2 + 1), repeat=ndim)))


def _sorted_median(plane: Array, size: int, valid: Array | None, positions: Array) -> Array:
    last = np.inf if plane.dtype.kind == "f" else np.iinfo(plane.dtype).max  # invalid pixels sort to the end
    padded = np.pad(plane if valid is None else np.where(valid, plane, plane.dtype.type(last)), size // 2, "edge")
    offsets = np.ravel_multi_index(tuple(window_steps(size, plane.ndim).T + size // 2), padded.shape)
    corners = np.ravel_multi_index(np.unravel_index(positions, plane.shape), padded.shape)
    share = 1 if valid is None else box(valid, size).reshape(-1)[positions]
    ranks = np.broadcast_to((np.rint(share * len(offsets)).astype(int) - 1) // 2, positions.shape)
    medians = np.empty(len(positions), plane.dtype)
    step = max(1, 2**17 // len(offsets))
    for start in range(0, len(positions), step):
        part = slice(start, start + step)
        ordered = np.sort(padded.reshape(-1)[corners[part, None] + offsets], axis=1)
        medians[part] = ordered[np.arange(len(ordered)), ranks[part]]
    return medians


def _slices(plane: Array) -> Array:
    return plane.reshape(-1, *plane.shape[-2:])
