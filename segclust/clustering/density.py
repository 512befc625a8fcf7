"""Starts at the peaks of the data's density: subtractive (Chiu 1994), Pei's, and Pei's in a kernel's feature space."""

from collections.abc import Iterator

import numpy as np

from segclust.clustering.distance import point_distances
from segclust.core.classwise import exp
from segclust.core.image import Array

WIDE = {"subtractive": 1.5, "pei": 1.5, "kernel": 2.0}  # the removed bump's radius over the summed one's
MOST_POINTS = 2048  # the cost is their square


def density_peaks(
    points: Array, kind: str, width: float | None = None, radius: float = 1.0, wide: float | None = None
) -> Iterator[tuple[int, float]]:
    """Each peak's row in (n, channels) `points` and its height as a share of the first, while any height is left.

    `width` is the kernel's, by default the variance. The radius is `radius` times half the root-mean-square distance.
    """
    centred = points - points.mean(0)
    if not (size := float(np.abs(centred).max())):
        yield 0, 1.0
        return
    centred = (centred / size).astype(np.float32)
    squares = point_distances(centred, centred)
    if kind == "kernel":
        squares = -2 * np.expm1(squares / -(width / size**2 if width else float(squares.mean()) / 2))
    reach = radius**2 * float(squares.mean()) / 4
    heights = _bump(squares, reach, kind).mean(1)
    first = heights.max()
    while (height := heights.max()) > 0:
        peak = int(heights.argmax())
        yield peak, float(height / first)
        heights -= height * _bump(squares[peak], reach * (wide or WIDE[kind]) ** 2, kind)
        heights[(centred == centred[peak]).all(1)] = 0


def _bump(squares: Array, reach: float, kind: str) -> Array:
    if kind == "subtractive":
        return exp(np.maximum(squares * (-4 / reach), -50))
    bump = 1 / (1 + squares * (4 / reach))
    if kind == "pei":
        return bump
    floor = 1 / (1 + 8 / reach)  # no two points are farther apart than 2 in the feature space
    return (bump - floor) / (1 - floor)
