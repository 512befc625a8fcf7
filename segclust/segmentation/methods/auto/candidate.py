"""One way to look at an image (a mix of its channels, a background, a scale), and the classes that it then shows."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, log

import numpy as np

from segclust.clustering.kmeans import class_means
from segclust.core.image import Array
from segclust.features.filters import box, pairs
from segclust.features.steps import Blur, CoarseBlur, Step, TopHat, run_steps
from segclust.segmentation.methods.auto.multiscale import PIXELS, Sample, Survey
from segclust.segmentation.methods.auto.partition import POINTS, Partition, partition
from segclust.segmentation.methods.auto.points import medians, residuals

LONGEST_GRAIN = 3  # pixels this far apart share no noise
GRAINY = 0.09  # a correlation that counts
PLAIN = 3  # classes that are more distinct than this are no better for it

Width = tuple[int, float]  # of a blur: a level of the survey, and a standard deviation in that level's pixels


def sigma_of(blur: Width) -> float:
    """In the image's pixels, whose own width counts too."""
    return 2 ** blur[0] * (blur[1] ** 2 + 1 / 12) ** 0.5


@dataclass(frozen=True, eq=False)
class Reading:
    survey: Survey
    count: int
    view: str = "values"
    transform: tuple[Step, ...] = ()  # of single pixels
    top_hat: TopHat | None = None
    blur: Width = (0, 0.8)
    pixels: int = PIXELS
    bonus: float = 0.0  # of merit, for what only a comparison with another reading shows
    rival: "Reading | None" = None  # another view that was nearly as good, and parts the pixels otherwise

    @property
    def steps(self) -> list[Step]:
        """From the 0..1 scale to the planes that are classified."""
        level, sigmas = self.blur[0], self.blur[1] / self.sample.steps
        blur = CoarseBlur(self.survey.factors(level), sigmas) if level else Blur(sigmas)
        return [self.survey.clip, *self.transform, *filter(None, [self.top_hat]), blur]

    @cached_property
    def sample(self) -> Sample:
        return self.survey.sample(self.blur[0], self.pixels)

    @cached_property
    def unblurred(self) -> Array:
        planes = run_steps(self.transform, self.sample.planes, None)
        if not self.top_hat:
            return planes
        coarse = self.survey.whole(int(self.top_hat.factors.max()).bit_length() - 1)
        background = self.top_hat.background(run_steps(self.transform, coarse.planes, None)[0], coarse.valid)
        return planes - self.sample.cut_from(background, self.top_hat.factors // self.survey.factors(self.blur[0]))

    @cached_property
    def planes(self) -> Array:
        return self.sample.blurred(self.unblurred, self.blur[1])

    @cached_property
    def attempt(self) -> Partition | None:
        """None if the planes have fewer values than there are to be classes."""
        return partition(self.sample.points(self.planes, None if len(self.planes) == 1 else 4 * POINTS), self.count)

    @property
    def partition(self) -> Partition:
        assert self.attempt
        return self.attempt

    @property
    def merit(self) -> float:
        """Classes should be distinct, and keep their contrast: a view that loses most of it shows something minor."""
        return min(self.attempt.distinctness, PLAIN) + log(self.attempt.contrast) if self.attempt else -np.inf

    @cached_property
    def classes(self) -> Array:
        return self.partition.classes(self.planes)

    @cached_property
    def thickness(self) -> float:
        """Of the classes, in the image's pixels: about their area over the length of their borders."""
        rates, counted = [], self.sample.counted
        for axis, step in enumerate(self.sample.steps.tolist()):
            before, after = pairs(axis, 1)
            differ = self.classes[before] != self.classes[after]
            inside = None if counted is None else counted[before] & counted[after]
            changes, total = (differ, differ.size) if inside is None else (differ & inside, np.count_nonzero(inside))
            rates.append(np.count_nonzero(changes) / max(total, 1) / step)
        return 2 ** self.blur[0] * self.partition.impurity / max(sum(rates) / len(rates), 1e-6)

    @cached_property
    def far_correlation(self) -> float:
        return self.correlation(LONGEST_GRAIN)

    def correlation(self, lag: int) -> float:
        """Of what the classes leave unexplained, between pixels that are this far apart in the image."""
        offsets, inside = self._unexplained
        variance, found = float(np.vdot(offsets, offsets)) / (np.count_nonzero(inside) or 1), 0.0
        offsets, inside, steps = offsets.reshape(len(offsets), -1), inside.ravel(), ceil(lag / 2 ** self.blur[0])
        for shift in (steps, steps * self.classes.shape[-1]):
            products = sum(float(row[shift:] @ row[:-shift]) for row in offsets)
            found += products / (np.count_nonzero(inside[shift:] & inside[:-shift]) or 1) / 2
        return float(found / variance) if variance > 1e-10 else 0.0

    @cached_property
    def _unexplained(self) -> tuple[Array, Array]:
        inside = self.sample.inside & (np.abs(box(self.classes, 3) - self.classes) < 1e-3)
        points, classes = (self.sample.points(each, POINTS) for each in (self.unblurred, self.classes[None]))
        kept = self.sample.points(inside[None], POINTS)[0]
        points, classes = points[:, kept], classes[0, kept]
        # Where there is little noise, a mean that some impulses have shifted would pass for a correlation.
        centres = medians(points, classes, self.partition.centres)
        left = residuals(points, centres, classes)
        sizes = np.sort(np.abs(left), axis=None)
        limit = float(sizes[int(0.98 * len(sizes))]) if len(sizes) else 0.0
        centres += class_means(left.clip(-limit, limit), classes, np.zeros_like(centres))
        return np.clip(residuals(self.unblurred, centres, self.classes), -limit, limit) * inside, inside
