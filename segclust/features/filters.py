"""Local filters on one 2-D or 3-D plane. The edge pixel is repeated, and invalid pixels are ignored."""

from collections.abc import Sequence

import cv2
import numpy as np

from segclust.core.image import Array, Block, Window
from segclust.features.lattice import Lattice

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
    lattice = Lattice(Block(plane[..., None], valid), size)
    return lattice.unflatten(lattice.median(lattice.span)[:, 0])


def minimum(plane: Array, size: int) -> Array:
    """The least value of each window."""
    return extreme(plane, (size,) * plane.ndim, least=True)


def extreme(plane: Array, sizes: Sequence[int], least: bool) -> Array:
    """The least or the greatest value of each window, which has these sides."""
    operation, square = cv2.erode if least else cv2.dilate, np.ones(sizes[-2:], np.uint8)
    if plane.ndim == 2:
        return operation(plane, square)
    rows = np.array([operation(part, square) for part in plane]).reshape(len(plane), -1)
    return (rows if sizes[0] == 1 else operation(rows, np.ones((sizes[0], 1), np.uint8))).reshape(plane.shape)


def _slices(plane: Array) -> Array:
    return plane.reshape(-1, *plane.shape[-2:])


def pairs(axis: int, lag: int) -> tuple[Window, Window]:
    """Two windows whose pixels lie `lag` apart along `axis`."""
    rest = (slice(None),) * axis
    return (*rest, slice(None, -lag)), (*rest, slice(lag, None))


def second_differences(plane: Array, valid: Array | None, axis: int) -> Array:
    """A missing neighbour adds nothing."""
    before, after = pairs(axis, 1)
    rises = plane[after] - plane[before]
    if valid is not None:
        rises *= valid[after] & valid[before]
    bends = np.zeros_like(plane)
    bends[before] = rises
    bends[after] -= rises
    return bends


def gradient_magnitude(plane: Array, valid: Array | None) -> Array:
    """The gradient's magnitude by central differences, of which those that miss a pixel are 0."""
    squares = np.zeros_like(plane)
    for axis in range(plane.ndim):
        before, after = pairs(axis, 2)
        rises = (plane[after] - plane[before]) / 2
        squares[(*before[:-1], slice(1, -1))] += np.square(
            rises if valid is None else rises * (valid[before] & valid[after])
        )
    return np.sqrt(squares, out=squares)


def shrunk(plane: Array, factors: Sequence[int], valid: Array | None = None) -> Array:
    """The mean of the valid pixels in each box, whose sides are powers of two. The last boxes repeat the edge."""
    if valid is not None:
        return shrunk(np.where(valid, plane, 0), factors) / np.maximum(shrunk(valid, factors), np.float32(1e-30))
    plane = np.asarray(plane, np.float32)
    padding = [(0, -size % factor) for size, factor in zip(plane.shape, factors, strict=True)]
    if any(after for _, after in padding):
        plane = np.pad(plane, padding, "edge")
    rows, (down, across) = plane.reshape(-1, plane.shape[-1]), factors[-2:]
    while down * across > 1:  # halving has a vectorised path in OpenCV
        size = rows.shape[1] // min(across, 2), len(rows) // min(down, 2)
        rows, down, across = cv2.resize(rows, size, interpolation=cv2.INTER_AREA), -(-down // 2), -(-across // 2)
    return (
        rows if plane.ndim == 2 else rows.reshape(-1, factors[0], plane.shape[1] // factors[1], rows.shape[1]).mean(1)
    )


def shrunk_valid(valid: Array | None, factors: Sequence[int]) -> Array | None:
    return None if valid is None else shrunk(valid, factors) > 0


def enlarged(plane: Array, factors: Sequence[int], shape: tuple[int, ...]) -> Array:
    """Back from `shrunk` to `shape`, linearly between the boxes' centres."""
    if plane.ndim == 3:
        deep = cv2.resize(plane.reshape(len(plane), -1), None, fx=1, fy=factors[0]).reshape(-1, *plane.shape[1:])
        return np.array([enlarged(part, factors[1:], shape[1:]) for part in deep[: shape[0]]])
    return cv2.resize(plane, None, fx=factors[1], fy=factors[0])[: shape[0], : shape[1]]
