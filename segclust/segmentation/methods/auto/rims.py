"""A blurred border between a dark and a bright class passes through every level between, and would get a false rim.

A class is barred where the image crosses its whole band of values far more steeply than that class's pixels usually
do. A class that really forms thin layers is steep all over, so it keeps them.
"""

import numpy as np

from segclust.core.image import Array
from segclust.segmentation.methods.auto.first_classes import POINTS, Start
from segclust.segmentation.methods.auto.patches import Sample, pairs
from segclust.segmentation.methods.auto.points import medians

RIM_HALO = 2
THICKEST = 2.5  # of a rim, in pixels
UNUSUAL = 5.0  # times a class's median slope
BARRED = 1e6


def steepest_slopes(sample: Sample, start: Start, levels: Array) -> Array:
    """For each class, the slope beyond which it is a rim; 0 if it cannot be one, as with several channels."""
    if levels.shape[1] > 1 or len(levels) < 3:
        return np.zeros(len(levels))
    positions = sample.some(POINTS)
    slopes = _slopes(start.guide[0], sample.valid).take(positions)
    usual = medians(slopes[None], start.classes.take(positions), np.zeros_like(levels))[:, 0]
    widths = np.diff(_bands(levels[:, 0]))[:, 0]
    steepest = np.maximum(widths / THICKEST, UNUSUAL * usual)
    return np.where(steepest < widths, steepest, 0)


def bar_passing_classes(scores: Array, plane: Array, valid: Array | None, levels: Array, steepest: Array) -> None:
    slopes, lowest, highest = _slopes(plane, valid), plane.copy(), plane.copy()
    for axis in range(plane.ndim):
        for here, there in (pairs(axis, RIM_HALO), pairs(axis, RIM_HALO)[::-1]):
            seen = True if valid is None else valid[there]
            np.minimum(lowest[here], plane[there], out=lowest[here], where=seen)
            np.maximum(highest[here], plane[there], out=highest[here], where=seen)
    for score, (low, high), slope in zip(scores, _bands(levels).tolist(), steepest.tolist(), strict=True):
        if slope:
            score[(slopes > slope) & (lowest < low) & (highest > high)] -= BARRED


def _bands(levels: Array) -> Array:
    """(c, 2): the values that are nearest to each level."""
    ordered, ranks = np.sort(levels), levels.argsort().argsort()
    edges = np.r_[-np.inf, (ordered[1:] + ordered[:-1]) / 2, np.inf]
    return np.column_stack([edges[ranks], edges[ranks + 1]])


def _slopes(plane: Array, valid: Array | None) -> Array:
    squares = np.zeros_like(plane)
    for axis in range(plane.ndim):
        before, after = pairs(axis, 2)
        rises = (plane[after] - plane[before]) / 2
        squares[(*before[:-1], slice(1, -1))] += np.square(
            rises if valid is None else rises * (valid[before] & valid[after])
        )
    return np.sqrt(squares, out=squares)
