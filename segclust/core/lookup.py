"""Fast look-up tables."""

import cv2
import numpy as np

from segclust.core.image import Array


def look_up(table: Array, indices: Array) -> Array:
    """`table[indices]`, several times faster for 8- and 16-bit indices."""
    size = 2 ** (8 * indices.itemsize)
    wide = size == len(table) == 2**16 and not cv2.__version__.startswith("4.")  # OpenCV 4 looks up only bytes
    if table.ndim != 1 or not indices.size or not (size == 256 or wide):
        return table.take(indices, axis=0)
    if len(table) != size:
        table = np.resize(table, size)
    return cv2.LUT(indices.reshape(-1, indices.shape[-1]), table).reshape(indices.shape)
