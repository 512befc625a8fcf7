"""What describes a painting. Each descriptor maps an RGB thumbnail (float32, 0..255) to one vector."""

from collections.abc import Iterator

import cv2
import numpy as np

from segclust.clustering.pca import principal_axes
from segclust.core.image import LUMA, Array
from segclust.features.texture.glcm import grey_levels, picture_statistics
from segclust.features.texture.hsv import CODES, hsv_codes

OCTAVES = 4
PATCH = 5  # pixels a side
# In Lab units. Smaller differences are rounding and compression, so ratios and logarithms must not magnify them.
FAINT = 0.2
FAINT_PATCH = 3.0
RIDGE = 0.01  # of the variance that a measure typically has; keeps the logarithm of a flat picture's covariance finite


def palette(rgb: Array) -> Array:
    """The square roots of the HSV-72 histogram."""
    codes = hsv_codes(rgb)
    return np.sqrt(np.bincount(codes.ravel(), minlength=CODES) / codes.size)


def cooccurrence(rgb: Array) -> Array:
    """Four GLCM statistics: the mean and the standard deviation of each over four angles."""
    statistics = picture_statistics(grey_levels(rgb @ LUMA))
    return np.concatenate([statistics.mean(axis=0), statistics.std(axis=0)])


def strokes(rgb: Array) -> Array:
    """Region covariance (Tuzel et al. 2006) of edges, lines and colours, in each octave and the next finer one."""
    parts = []
    finer: list[Array] = []
    for lab in _octaves(rgb, OCTAVES):
        shapes = _local_shapes(lab)
        if finer:
            lightness, a, b = cv2.split(lab)
            colours = [lightness / 20, a / 10, b / 10, np.log(np.hypot(a, b) + 3)]  # each spreads by about 1
            parts.append(_log_covariance(np.stack(shapes + colours + finer), RIDGE))
        finer = [cv2.pyrDown(plane) for plane in shapes]
    return np.concatenate(parts)


def grain(rgb: Array) -> Array:
    """The covariance of small patches' DCT magnitudes, normalised so that contrast does not count."""
    cosines = cv2.dct(np.eye(PATCH, dtype=np.float32), flags=cv2.DCT_ROWS).T
    # Pictures' spectra fall as 1 / frequency; weighing by frequency gives each equal weight. The first is the mean.
    frequency = np.hypot(*np.indices((PATCH, PATCH), np.float32)).reshape(-1, 1)
    basis = (np.kron(cosines, cosines) * frequency)[1:]
    parts = []
    for octave, lab in enumerate(_octaves(rgb, OCTAVES - 1)):
        step = 1 if octave else 2
        patches = np.lib.stride_tricks.sliding_window_view(lab[..., 0], (PATCH, PATCH))[::step, ::step]
        spectra = np.abs(basis @ patches.transpose(2, 3, 0, 1).reshape(PATCH * PATCH, -1))
        spectra /= np.linalg.norm(spectra, axis=0) + FAINT_PATCH
        parts.append(_log_covariance(spectra, RIDGE**2))
    return np.concatenate(parts)


def _octaves(rgb: Array, count: int) -> Iterator[Array]:
    lab = cv2.cvtColor(rgb / np.float32(255), cv2.COLOR_RGB2Lab)
    for _ in range(count):
        yield lab
        lab = cv2.pyrDown(lab)


def _local_shapes(lab: Array) -> list[Array]:
    """Measures of each pixel's surroundings that a mirror leaves unchanged. Each spreads by about 1."""
    lightness, a, b = cv2.split(lab)
    slopes = [_slope(plane) for plane in (lightness, a, b)]
    steepness = [cv2.magnitude(*slope) for slope in slopes]
    alignments = [
        (slopes[i][0] * slopes[j][0] + slopes[i][1] * slopes[j][1]) / (steepness[i] * steepness[j] + FAINT)
        for i, j in ((0, 1), (0, 2), (1, 2))
    ]
    return [*map(_log_size, steepness), *alignments, *_curvatures(lightness, *slopes[0]), *_directions(*slopes[0])]


def _slope(plane: Array) -> tuple[Array, Array]:
    return cv2.Sobel(plane, -1, 1, 0, scale=1 / 8), cv2.Sobel(plane, -1, 0, 1, scale=1 / 8)


def _curvatures(lightness: Array, x: Array, y: Array) -> list[Array]:
    """Dark spots, light spots, lines, and the bending across and along an edge."""
    xx, yy, xy = (cv2.Sobel(lightness, -1, dx, dy, scale=1 / 4) for dx, dy in ((2, 0), (0, 2), (1, 1)))
    total = xx + yy
    across = (x * x * xx + 2 * x * y * xy + y * y * yy) / (x * x + y * y + FAINT**2)
    spots = [_log_size(np.maximum(total, 0)) / 2, _log_size(np.minimum(total, 0)) / 2]
    return [*spots, *map(_log_size, (cv2.magnitude(xx - yy, 2 * xy), across, total - across))]


def _directions(x: Array, y: Array) -> list[Array]:
    """Measure by the structure tensor how busy, parallel, upright, slanted and square to the frame it is."""
    xx, yy, xy = (cv2.GaussianBlur(product, (0, 0), 2) for product in (x * x, y * y, x * y))
    energy = xx + yy + FAINT**2
    upright, slanted = (xx - yy) / energy, np.abs(2 * xy) / energy
    parallel, square = cv2.magnitude(upright, slanted), np.abs(upright**2 - slanted**2)
    return [np.log(energy) / 2, 3 * parallel, upright, 2 * slanted, 2 * square]


def _log_size(plane: Array) -> Array:
    return np.log(np.abs(plane) + FAINT)


def _log_covariance(planes: Array, ridge: float) -> Array:
    """The covariance of `planes` (measures, ...) as a vector, such that distances are log-Euclidean."""
    variances, axes = principal_axes(planes.reshape(len(planes), -1))
    logarithm = (axes.T * np.log(variances + ridge)) @ axes
    return (logarithm * np.sqrt(2 - np.eye(len(planes))))[np.triu_indices(len(planes))]
