"""Local energies of the 9/7 wavelet's detail bands."""

import numpy as np

from segclust.core.image import Array
from segclust.features import pyramid
from segclust.features.filters import MIRROR, box, separable, shrunk
from segclust.features.texture.cells import CELL, WINDOW, Cells
from segclust.features.texture.descriptors import Descriptor

LEVELS = 3  # the last has one sample to a cell
HALO = 11 + WINDOW // 2  # in cells: two reductions, then the filling and filtering of the last level, then the window


def detail_bands(plane: Array) -> list[Array]:
    """The horizontal, vertical and diagonal details at every pixel, so that energies ignore a pattern's phase."""
    low, high = pyramid.LOW, pyramid.HIGH
    return [separable(plane, taps, MIRROR) for taps in ((high, low), (low, high), (high, high))]


def local_energies(plane: Array, valid: Array | None) -> Array:
    """(3 * LEVELS, y, x): the root mean square of each band in the window round each cell, finest level first."""
    energies = []
    for level in range(LEVELS):
        factor = CELL >> level
        filled = plane if valid is None else np.where(valid, plane, box(plane, 2 * pyramid.HALO + 1, valid))
        squares = np.array([shrunk(band**2, (factor, factor), valid) for band in detail_bands(filled)])
        weight = np.ones_like(squares[0]) if valid is None else shrunk(valid, (factor, factor))
        energies.append(Cells(squares, weight).smoothed(np.ones(WINDOW)).planes)
        (plane,), valid = pyramid.reduce(plane[None], valid)
    return np.sqrt(np.concatenate(energies))


def describe(planes: Array, valid: Array | None) -> Array:
    """Roots of the brightness's energies: without them a strong texture would scatter far more than a faint one."""
    return np.sqrt(local_energies(planes[0], valid))


DESCRIPTOR = Descriptor(describe, mixtures=1, halo=HALO)
