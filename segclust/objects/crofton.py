"""Perimeters and surfaces by Crofton's formula: from how often lines in 4 or 13 directions leave an object."""

from functools import lru_cache
from itertools import product
from math import prod

import numpy as np

from segclust.core.image import Array, Window
from segclust.core.sampling import GOLDEN
from segclust.objects.canvas import beside
from segclust.objects.geometry import Geometry

DIRECTIONS_SAMPLED = 7200


def boundary_sizes(frame: Array, present: Array, window: Window, geometry: Geometry) -> Array:
    """What the inner pixels of a framed window add to the boundary of each number that is `present`."""
    numbers, sizes = beside(frame), np.zeros(len(present))
    inside = numbers > 0
    distinct, kind = np.unique(geometry.slices(window)[1], return_inverse=True)
    weights = np.array([_weights((thickness, *geometry.spacing[1:])) for thickness in distinct.tolist()])[kind]
    steps = _steps(frame.ndim)
    if geometry.thickness is not None:  # a line may then enter and leave through slices of different weight
        steps, weights = np.vstack([steps, -steps]), np.tile(weights / 2, 2)
    for step, weight in zip(steps, weights.T, strict=True):
        leaves = np.unravel_index(np.flatnonzero(inside & (numbers != beside(frame, step))), numbers.shape)
        sizes += np.bincount(np.searchsorted(present, numbers[leaves]), weight[leaves[0]], len(present))
    return sizes


def _steps(ndim: int) -> Array:
    return np.array([step for step in product((-1, 0, 1), repeat=ndim) if step > (0,) * ndim])


@lru_cache(maxsize=1024)
def _weights(spacing: tuple[float, ...]) -> Array:
    """Weigh the steps of Crofton's formula. Each step stands for the directions that are nearest to it."""
    steps = _steps(len(spacing)) * spacing
    lengths = np.linalg.norm(steps, axis=1)
    even = (np.arange(DIRECTIONS_SAMPLED) + 0.5) / DIRECTIONS_SAMPLED
    if len(spacing) == 2:
        directions, factor = np.array([np.cos(np.pi * even), np.sin(np.pi * even)]), np.pi
    else:
        turns, ring = 2 * np.pi * GOLDEN * np.arange(len(even)), np.sqrt(1 - even**2)
        directions, factor = np.array([even, ring * np.cos(turns), ring * np.sin(turns)]), 4
    nearest = np.abs(steps / lengths[:, None] @ directions).argmax(axis=0)
    return factor * np.bincount(nearest, minlength=len(steps)) / len(even) * prod(spacing) / lengths
