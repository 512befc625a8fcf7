"""Steps that take noise out of planes."""

from dataclasses import dataclass

import cv2
import numpy as np

from segclust.core.image import Array
from segclust.features.filters import gaussian, gaussian_halo, median, second_differences


@dataclass(frozen=True, eq=False)
class Median:
    """Replaces each value that lies far from its window's median by that median."""

    window: int
    tolerances: Array  # (in,)

    @property
    def halo(self) -> int:
        return self.window // 2

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        calm = np.array(planes, order="C")
        for plane, tolerance in zip(calm, self.tolerances.tolist(), strict=True):
            medians = median(plane, self.window, valid)
            np.copyto(plane, medians, where=np.maximum(plane, medians) - np.minimum(plane, medians) > tolerance)
        return calm


@dataclass(frozen=True, eq=False)
class MixedFilter:
    """Adds to each pixel a weighted sum of its `details`."""

    sigmas: Array  # (2, axes) in pixels
    weights: Array  # (2 + axes,)

    @property
    def halo(self) -> int:
        return max(gaussian_halo(self.sigmas.max()), 1)

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        filtered = planes.copy()
        for plane, target in zip(planes, filtered, strict=True):
            for detail, weight in zip(details(plane, valid, self.sigmas), self.weights.tolist(), strict=True):
                target += weight * detail
        return filtered


def details(plane: Array, valid: Array | None, sigmas: Array) -> list[Array]:
    """What each blur, and the neighbours along each axis, would add to a pixel."""
    blurred = [gaussian(plane, row, valid) - plane for row in sigmas]
    return blurred + [second_differences(plane, valid, axis) for axis in range(plane.ndim)]


@dataclass(frozen=True, eq=False)
class Diffusion:
    """One step of anisotropic diffusion in 2-D, which smooths along edges and sharpens across them."""

    along: float
    across: float
    variance: float  # squared slopes below this have no direction
    sigma: float = 1.5  # over which the direction of an edge is measured

    @property
    def halo(self) -> int:
        return gaussian_halo(self.sigma) + gaussian_halo(1) + 1

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        whole = planes if valid is None else [np.where(valid, plane, gaussian(plane, 1, valid)) for plane in planes]
        return np.array([self._diffused(plane) for plane in whole])

    def _diffused(self, plane: Array) -> Array:
        def derivative(x: int, y: int) -> Array:
            return cv2.Sobel(plane, -1, x, y, ksize=3 if x and y else 1, borderType=cv2.BORDER_REPLICATE)

        by_x, by_y, along, across = derivative(1, 0), derivative(0, 1), self.along, self.across
        xx, xy, yy = (gaussian(product, self.sigma) for product in (by_x * by_x, by_x * by_y, by_y * by_y))
        change = (along * yy + across * xx) * derivative(2, 0) + (along * xx + across * yy) * derivative(0, 2)
        change += (across - along) / 2 * xy * derivative(1, 1)
        return plane + change / (xx + yy + self.variance)
