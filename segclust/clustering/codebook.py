"""A rough k-means, for sorting a picture's values into more bins than it has classes."""

import cv2
import numpy as np

from segclust.core.image import Array

AT_ONCE = 4000  # points whose distances stay in cache


def codebook(points: Array, size: int, passes: int, starts: int = 1, seed: int = 0) -> Array:
    """(size, features) centres of at least that many float32 points, (n, features)."""
    cv2.setRNGSeed(seed)  # of this thread alone
    stop = (cv2.TERM_CRITERIA_MAX_ITER, passes, 0)
    return cv2.kmeans(np.ascontiguousarray(points), size, np.empty(0), stop, starts, cv2.KMEANS_PP_CENTERS)[2]


def encode(values: Array, centres: Array) -> Array:
    """The index of the centre that is nearest to each of (..., features) values."""
    points, offsets = values.reshape(-1, values.shape[-1]), np.square(centres).sum(axis=1) / 2
    parts = (points[start : start + AT_ONCE] for start in range(0, len(points), AT_ONCE))
    return np.concatenate([(part @ centres.T - offsets).argmax(axis=1) for part in parts]).reshape(values.shape[:-1])
