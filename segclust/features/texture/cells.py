"""Texture and colour mixtures change slowly, so they are computed on a grid of square cells and interpolated."""

from dataclasses import dataclass

import cv2
import numpy as np

from segclust.core.image import Array, Window
from segclust.core.tiles import within
from segclust.features.filters import separable

CELL = 4  # pixels a side
WINDOW = 5  # cells a side, for local histograms and energies


@dataclass(frozen=True, eq=False)
class Cells:
    planes: Array  # (features, y, x) float32
    weight: Array  # (y, x) float32: the share of each cell that is valid

    def smoothed(self, taps: Array) -> "Cells":
        """Weighted local means; 0 where nothing valid is in reach."""
        total = window_sums(self.weight[None], taps)
        return Cells(window_sums(self.planes * self.weight, taps) / np.maximum(total, np.float32(1e-30)), self.weight)

    def projected(self, matrix: Array, offsets: Array | float = 0.0) -> "Cells":
        """Map the planes linearly, with a row of `matrix`, and an offset, for each new plane."""
        planes = np.tensordot(matrix.astype(np.float32), self.planes, 1)
        planes += np.asarray(offsets, np.float32).reshape(-1, 1, 1)
        return Cells(planes, self.weight)

    def points(self, step: int = 1) -> tuple[Array, Array]:
        """The valid ones of every `step`th cell along each axis, (features, n), and their weights."""
        planes, weight = self.planes[:, ::step, ::step], self.weight[::step, ::step]
        if not (valid := weight > 0).any():
            return self.points() if step > 1 else (planes[:, valid], weight[valid])
        return planes[:, valid], weight[valid]


def window_sums(planes: Array, taps: Array) -> Array:
    """Filter each of (n, y, x) planes along both axes, with nothing beyond the edge."""
    sums = np.empty(planes.shape, np.float32)
    for index, plane in enumerate(planes):
        sums[index] = separable(plane, [taps, taps], cv2.BORDER_CONSTANT)
    return sums


def bell(sigma: float) -> Array:
    """Gaussian taps, cut at two standard deviations to keep halos small."""
    return cv2.getGaussianKernel(2 * int(np.ceil(2 * sigma)) + 1, sigma).ravel()


def enlarged(planes: Array, side: int, window: Window) -> Array:
    """A window of pixels, interpolated linearly between the centres of (n, y, x) cells that are `side` pixels wide."""
    near = tuple(slice(max(s.start // side - 1, 0), s.stop // side + 2) for s in window)
    core = within(window, tuple(slice(s.start * side, None) for s in near))
    return np.stack([cv2.resize(plane[near], None, fx=side, fy=side)[core] for plane in planes])


def window_counts(codes: Array, count: int) -> tuple[Array, Array]:
    """Those of range(count) that occur in `codes`, and their (n, y, x) counts in the window round each cell.

    A pixel whose code is `count` is left out.
    """
    height, width = (side // CELL for side in codes.shape)
    occurring = np.flatnonzero(np.bincount(codes.ravel(), minlength=count)[:count])
    plane_starts = np.full(count + 1, len(occurring) * height * width)
    plane_starts[occurring] = np.arange(len(occurring)) * height * width
    bins = plane_starts.take(codes)
    bins += np.arange(width).repeat(CELL)
    bins += np.arange(height).repeat(CELL)[:, None] * width
    counts = np.bincount(bins.ravel(), minlength=(len(occurring) + 1) * height * width).reshape(-1, height, width)
    return occurring, window_sums(counts, np.ones(WINDOW))[:-1]
