"""The models for images in which noise is not what matters: clean ones, and ones with shading or texture."""

import numpy as np

from segclust.clustering.kmeans import nearest
from segclust.features.steps import Blur, Step
from segclust.segmentation.methods.auto.first_classes import Start
from segclust.segmentation.methods.auto.patches import Sample, at
from segclust.segmentation.methods.auto.points import class_sigmas, medians, residuals, variance_about
from segclust.segmentation.steps.classifiers import LocalLevels, nearest_level

POINTS = 2**15
LOCAL_REACH = {2: 6, 3: 2}  # of the window in which a class's own level is measured
LEEWAY = 0.125  # a class's claim on the values between two levels grows as this power of its spread
MOST_SPREAD = 10.0


def fit_clean(sample: Sample, start: Start) -> list[Step]:
    points = at(sample.planes, sample.some(POINTS))
    return [nearest_level(start.centres, variance_about(points, start.centres, nearest(points, start.centres)))]


def fit_shaded(sample: Sample, start: Start) -> list[Step]:
    positions, blur = sample.some(POINTS), start.blur / sample.steps
    points, classes = at(start.guide, positions), start.classes.take(positions)
    smooth: list[Step] = [Blur(blur)] if blur.any() else []
    if len(points) > 1:
        variance = variance_about(points, start.centres, classes)
        return [*smooth, nearest_level(start.centres, variance)]
    levels = medians(points, classes, start.centres)
    for _ in range(3):
        classes = nearest(points, levels)
        levels = medians(points, classes, levels)
    spreads = class_sigmas(abs(residuals(points, levels, classes)[0]), classes, len(levels)) + 1e-9
    leeway = np.maximum(spreads / spreads.max(), 1 / MOST_SPREAD) ** LEEWAY
    reach = np.rint(LOCAL_REACH[len(blur)] / sample.steps)
    return [*smooth, LocalLevels(levels, variance_about(points, levels, classes), reach, leeway)]
