"""HSV-72: colours quantised to 8 hues, 3 saturations and 3 values."""

import cv2
import numpy as np

from segclust.core.image import Array
from segclust.features.texture.cells import WINDOW, window_counts
from segclust.features.texture.descriptors import Descriptor

CODES = 72
HUE_EDGES = (20, 40, 75, 155, 190, 270, 295, 315)  # degrees; past the last, the hue is red again
LEVEL_EDGES = (0.2, 0.7)  # of saturation and of value

# A bin includes its upper edge. These margins exceed float32 rounding, and no 8-bit colour lies within them.
_HUE_MARGIN = 1e-3
_LEVEL_MARGIN = 1e-5
_HUE_BIN_OF_DEGREE = (np.searchsorted(HUE_EDGES, np.arange(361)) % len(HUE_EDGES)).astype(np.uint8)


def hsv_codes(rgb: Array, white: float = 255.0) -> Array:
    """The code 9 H + 3 S + V of each colour: (..., 3) on 0..white gives (...) uint8 in 0..71."""
    # OpenCV guards its divisions with an epsilon, which is negligible only on a scale well above 1.
    colours = np.clip(rgb.astype(np.float32, order="C") * np.float32(255 / white), 0, 255)
    hue, saturation, value = cv2.split(cv2.cvtColor(colours.reshape(1, -1, 3), cv2.COLOR_RGB2HSV))
    codes = 9 * _HUE_BIN_OF_DEGREE[np.ceil(hue - _HUE_MARGIN).astype(np.int16)]
    for edge in LEVEL_EDGES:
        codes += np.uint8(3) * (saturation > edge + _LEVEL_MARGIN)
        codes += value > 255 * (edge + _LEVEL_MARGIN)
    return codes.reshape(rgb.shape[:-1])


def local_histograms(rgb: Array, valid: Array | None) -> Array:
    """(CODES, y, x) shares in the window round each cell, from (3, y, x) pixels on 0..1."""
    codes = hsv_codes(np.moveaxis(rgb, 0, -1), white=1)
    occurring, counts = window_counts(codes if valid is None else np.where(valid, codes, CODES), CODES)
    shares = np.zeros((CODES, *counts.shape[1:]), np.float32)
    shares[occurring] = counts / np.maximum(counts.sum(axis=0), 1)
    return shares


def describe(rgb: Array, valid: Array | None) -> Array:
    """Roots of the shares, between which the Euclidean distance is Hellinger's."""
    return np.sqrt(local_histograms(rgb, valid))


# A rare colour is absent from most windows, so it has no noise; it must not outweigh the common ones for that.
DESCRIPTOR = Descriptor(describe, mixtures=None, halo=WINDOW // 2, ridge=0.05)
