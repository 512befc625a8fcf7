"""Superpixels by multiscale morphological gradient reconstruction and watershed (Lei et al. 2019), in 2-D and 3-D."""

from math import isqrt

import cv2
import numpy as np

from segclust.features.filters import gaussian, separable
from segclust.image import Array

MOST_RADII = 50
SETTLED = 1e-4  # the mean change from one radius to the next at which the gradient is final
WEAKEST_CHANNEL = 0.05  # of the strongest's gradient; a weaker channel is rounding, which scaling must not magnify


def gradient_superpixels(planes: Array, first_radius: int) -> Array:
    """Superpixels numbered from 0, of (channels, *spatial) float32."""
    from skimage.segmentation import watershed

    relief = reconstructed_gradient(_gradient(planes), first_radius)
    return np.maximum(watershed(relief, connectivity=relief.ndim), 1) - 1  # a level relief has no hollow


def _gradient(planes: Array) -> Array:
    """The root sum of squares of the channels' Sobel magnitudes, each scaled to 0..1."""
    axes, slope, across = range(planes.ndim - 1), np.array([-1.0, 0, 1]), np.array([1.0, 2, 1])
    sobel = [[slope if axis == along else across for axis in axes] for along in axes]
    smooth = (gaussian(plane, 1) for plane in planes)
    squares = np.array([sum(np.square(separable(plane, taps)) for taps in sobel) for plane in smooth])
    peaks = squares.reshape(len(squares), -1).max(axis=1)
    return np.sqrt(np.tensordot(1 / np.maximum(peaks, WEAKEST_CHANNEL**2 * peaks.max() + 1e-30), squares, 1))


def reconstructed_gradient(gradient: Array, first_radius: int) -> Array:
    """The pointwise maximum of `gradient`, opened and closed by reconstruction with ever larger discs."""
    highest = np.zeros_like(gradient)
    for radius in range(first_radius, first_radius + MOST_RADII):
        before, highest = highest, np.maximum(highest, -_opened(-_opened(gradient, radius), radius))
        if (highest - before).mean() < SETTLED:
            break
    return highest


def _opened(values: Array, radius: int) -> Array:
    from skimage.morphology import reconstruction

    return reconstruction(eroded(values, radius), values)


def eroded(values: Array, radius: int) -> Array:
    """The minimum within a disc or a ball, cut off at the image's edge."""
    if values.ndim == 2:
        return cv2.erode(values, _disc(radius**2))
    lowest = values.copy()
    for depth in range(min(radius + 1, len(values))):
        flat = np.stack([cv2.erode(layer, _disc(radius**2 - depth**2)) for layer in values])
        front, back = slice(len(values) - depth), slice(depth, None)
        np.minimum(lowest[front], flat[back], out=lowest[front])
        np.minimum(lowest[back], flat[front], out=lowest[back])
    return lowest


def _disc(squared_radius: int) -> Array:
    squares = np.arange(-isqrt(squared_radius), isqrt(squared_radius) + 1) ** 2
    return (squares[:, None] + squares <= squared_radius).astype(np.uint8)
