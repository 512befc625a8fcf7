"""Superpixels by multiscale morphological gradient reconstruction and watershed (Lei et al. 2019), in 2-D and 3-D."""

from itertools import product
from math import isqrt

import cv2
import numpy as np

from segclust.core.image import Array
from segclust.features.filters import gaussian, separable
from segclust.features.reconstruction import Ceiling, overlap


def gradient_superpixels(planes: Array, radii: range, settled: float, weakest: float) -> Array:
    """Superpixels numbered from 0, of (channels, *spatial) float32.

    Discs grow until the gradient's mean change is below `settled`. A channel whose gradient is less than `weakest` of
    the strongest's is rounding, which scaling must not magnify.
    """
    from skimage.segmentation import watershed

    gradient = _reconstructed(_gradient(planes, weakest), radii, settled)
    return np.maximum(watershed(gradient, connectivity=gradient.ndim), 1) - 1  # a flat gradient has no minimum


def _gradient(planes: Array, weakest: float) -> Array:
    """The root sum of squares of the channels' Sobel magnitudes, each scaled to 0..1."""
    axes, slope, across = range(planes.ndim - 1), np.array([-1.0, 0, 1]), np.array([1.0, 2, 1])
    sobel = [[slope if axis == along else across for axis in axes] for along in axes]
    smooth = (gaussian(plane, 1) for plane in planes)
    squares = np.array([sum(np.square(separable(plane, taps)) for taps in sobel) for plane in smooth])
    peaks = squares.reshape(len(squares), -1).max(axis=1)
    return np.sqrt(np.tensordot(1 / np.maximum(peaks, weakest**2 * peaks.max() + 1e-30), squares, 1))


def _reconstructed(gradient: Array, radii: range, settled: float) -> Array:
    """The pointwise maximum of `gradient`, opened and closed by reconstruction with ever larger discs."""
    highest, ceiling = np.zeros_like(gradient), Ceiling(gradient)
    for radius in radii:
        inverted = -ceiling.reconstruct(eroded(gradient, radius))
        closed = -Ceiling(inverted).reconstruct(eroded(inverted, radius))
        before, highest = highest, np.maximum(highest, closed)
        if (highest - before).mean() < settled:
            break
    return highest


def eroded(values: Array, radius: int) -> Array:
    """The minimum within a disc or a ball, cut off at the image's edge. It is built from rows, shortest first."""
    moves = product(*(range(-min(radius, size - 1), min(radius, size - 1) + 1) for size in values.shape[:-1]))
    rows = sorted((isqrt(left), move) for move in moves if (left := radius**2 - sum(m * m for m in move)) >= 0)
    lowest, along, reached = values.copy(), values.reshape(-1, values.shape[-1]), 0
    for half_width, move in rows:
        if half_width > reached:
            along, reached = cv2.erode(along, np.ones((1, 2 * (half_width - reached) + 1))), half_width
        here, there = overlap(values.shape, (*move, 0))
        np.minimum(lowest[here], along.reshape(values.shape)[there], out=lowest[here])
    return lowest
