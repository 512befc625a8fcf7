"""The models for images in which noise is not what matters: clean ones, and ones with shading or texture."""

from dataclasses import dataclass

import numpy as np

from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.features.filters import gaussian, gaussian_halo, separable
from segclust.segmentation.methods.auto.first_classes import Start
from segclust.segmentation.methods.auto.patches import Sample, at
from segclust.segmentation.methods.auto.points import (
    class_sigmas,
    closeness,
    medians,
    nearest,
    residuals,
    variance_about,
)

POINTS = 2**15
LOCAL_REACH = {2: 6, 3: 2}  # of the window in which a class's own level is measured
LOCAL_ROUNDS = 2
LOCAL_DOUBT = 0.1  # a class that fills this share of the window moves half-way to its level there
LEEWAY = 0.125  # a class's claim on the values between two levels grows as this power of its spread
MOST_SPREAD = 10.0


@dataclass(frozen=True, eq=False)
class Clean:
    """Each pixel takes the nearest class."""

    levels: Array  # (c, channels)
    variance: Array  # () of the pixels about their levels, along one channel
    halo = 0

    def scores(self, planes: Array, valid: Array | None) -> Array:
        return closeness(planes, self.levels) * np.float32(1 / self.variance)


@dataclass(frozen=True, eq=False)
class Shaded:
    """With one channel, each level follows its class's mean nearby, so a dim object gets a lower threshold."""

    levels: Array  # (c, channels)
    variance: Array
    blur: Array  # (axes,) standard deviations in pixels, all 0 for none
    reach: Array  # (axes,) of the window in which levels are measured, all 0 for none
    leeway: Array  # (c,) distances from a level are measured in this unit, which is near 1

    @property
    def halo(self) -> int:
        return gaussian_halo(self.blur.max()) + LOCAL_ROUNDS * int(self.reach.max())

    def scores(self, planes: Array, valid: Array | None) -> Array:
        if self.blur.any():
            planes = np.array([gaussian(plane, tuple(self.blur), valid) for plane in planes])
        scores = self._local_scores(planes[0], valid) if self.reach.any() else closeness(planes, self.levels)
        scores *= np.float32(1 / self.variance)
        return scores

    def _local_scores(self, plane: Array, valid: Array | None) -> Array:
        taps = [np.full(side, 1 / side) for side in 2 * self.reach.astype(int) + 1]
        levels, most = self.levels[:, 0].tolist(), float(np.ptp(self.levels)) / (len(self.levels) - 1)
        # The first guess is generous to a varied class, so that its dim objects have pixels to measure.
        scores = np.array([-abs(plane - v) / w**2 for v, w in zip(levels, self.leeway.tolist(), strict=True)])
        for _ in range(LOCAL_ROUNDS):
            classes = largest(scores)
            for index, (level, leeway) in enumerate(zip(levels, self.leeway.tolist(), strict=True)):
                inside = (classes == index if valid is None else (classes == index) & valid).astype(np.float32)
                offsets = plane - level
                sums = separable(np.clip(offsets, -most, most) * inside, taps)
                offsets -= sums / (separable(inside, taps) + LOCAL_DOUBT)
                np.multiply(offsets, offsets * (-0.5 / leeway**2), out=scores[index])
        return scores


def fit_clean(sample: Sample, start: Start) -> Clean:
    points = at(sample.planes, sample.some(POINTS))
    return Clean(start.centres, variance_about(points, start.centres, nearest(points, start.centres)))


def fit_shaded(sample: Sample, start: Start) -> Shaded:
    positions, blur = sample.some(POINTS), start.blur / sample.steps
    points, classes = at(start.guide, positions), start.classes.take(positions)
    if len(points) > 1:
        variance = variance_about(points, start.centres, classes)
        return Shaded(start.centres, variance, blur, np.zeros(len(blur)), np.ones(len(start.centres)))
    levels = medians(points, classes, start.centres)
    for _ in range(3):
        classes = nearest(points, levels)
        levels = medians(points, classes, levels)
    spreads = class_sigmas(abs(residuals(points, levels, classes)[0]), classes, len(levels)) + 1e-9
    leeway = np.maximum(spreads / spreads.max(), 1 / MOST_SPREAD) ** LEEWAY
    reach = np.rint(LOCAL_REACH[len(blur)] / sample.steps)
    return Shaded(levels, variance_about(points, levels, classes), blur, reach, leeway)
