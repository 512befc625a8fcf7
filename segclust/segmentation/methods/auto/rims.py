"""A blurred border between a dark and a bright class passes through every level between, and would get a false rim.

A class is barred where the image crosses its whole band of values far more steeply than that class's pixels usually
do. A class that really forms thin layers is steep all over, so it keeps them.
"""

import numpy as np

from segclust.core.image import Array
from segclust.features.filters import gradient_magnitude
from segclust.segmentation.methods.auto.first_classes import POINTS, Start
from segclust.segmentation.methods.auto.patches import Sample
from segclust.segmentation.methods.auto.points import medians
from segclust.segmentation.steps.classifiers import bands

THICKEST = 2.5  # of a rim, in pixels
UNUSUAL = 5.0  # times a class's median slope


def steepest_slopes(sample: Sample, start: Start, levels: Array) -> Array:
    """For each class, the slope beyond which it is a rim; 0 if it cannot be one, as with several channels."""
    if levels.shape[1] > 1 or len(levels) < 3:
        return np.zeros(len(levels))
    positions = sample.some(POINTS)
    slopes = gradient_magnitude(start.guide[0], sample.valid).take(positions)
    usual = medians(slopes[None], start.classes.take(positions), np.zeros_like(levels))[:, 0]
    widths = np.diff(bands(levels))[:, 0]
    steepest = np.maximum(widths / THICKEST, UNUSUAL * usual)
    return np.where(steepest < widths, steepest, 0)
