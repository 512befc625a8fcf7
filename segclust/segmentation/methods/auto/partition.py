"""One candidate made ready to label with: its steps, and its classes' centres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segclust.clustering.kmeans import class_means, kmeans, nearest
from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.features.steps import Linear, Step
from segclust.segmentation.methods.auto.candidates import Candidates, Plane
from segclust.segmentation.methods.auto.sample import Sample
from segclust.segmentation.steps.classifiers import by_thresholds, nearest_level


@dataclass(frozen=True, eq=False)
class Partition:
    sample: Sample
    plane: Plane
    levels: Array  # (classes, planes) the classes' means in the plane, rising along its first row
    classifier: Linear

    @classmethod
    def of(cls, candidates: Candidates, row: int) -> "Partition":
        sample, index = candidates.viewer.sample, candidates.plane[row]
        plane, classes = candidates.planes[index], candidates.classes(row)
        if plane.centres is not None:
            return cls._about(sample, plane, plane.centres)
        shares = np.bincount(classes, sample.weights)
        means = np.bincount(classes, sample.weights * plane.values[0]) / shares
        variances = np.bincount(classes, sample.weights * np.square(plane.values[0] - means[classes])) / shares
        # Where no point lies between two classes, the middle of that gap holds best on other pixels and images.
        ordered, ends = np.sort(plane.values[0]).astype(float), np.bincount(classes).cumsum()[:-1]
        thresholds = (ordered[ends - 1] + ordered[ends]) / 2
        return cls(sample, plane, means[:, None], by_thresholds(thresholds, means, variances))

    @classmethod
    def by_kmeans(cls, sample: Sample, plane: Plane, count: int) -> "Partition":
        centres = kmeans(plane.values, count)
        return cls._about(sample, plane, centres[centres[:, 0].argsort()])

    @classmethod
    def _about(cls, sample: Sample, plane: Plane, centres: Array) -> "Partition":
        offsets = plane.values - centres[nearest(plane.values, centres)].T
        return cls(
            sample, plane, centres, nearest_level(centres, max(np.square(offsets).mean(0) @ sample.weights, 1e-8))
        )

    def shifted(self, shift: float) -> "Partition":
        """With each border moved by this share of the way to the brighter of its two classes."""
        if not shift:
            return self
        shifts = np.where(np.diff(self.centres.mean(1)) < 0, -shift, shift)
        rises = (np.diff(self.classifier.matrix, axis=0) * np.diff(self.levels, axis=0)).sum(1)
        offsets = self.classifier.offsets - np.cumsum([0, *shifts / 2 * rises])
        return Partition(self.sample, self.plane, self.levels, Linear(self.classifier.matrix, offsets))

    @property
    def steps(self) -> list[Step]:
        return [self.sample.clip, *self.plane.steps, self.classifier]

    @cached_property
    def centres(self) -> Array:
        """(classes, channels) on the 0..1 scale: the mean of the middle half of each class's values."""
        classes, values = largest(self.classifier(self.plane.values)), self.sample.values
        found = class_means(values, classes, np.full((len(self.levels), len(values)), np.nan))
        for index in np.unique(classes):
            own, weights = values[:, classes == index], self.sample.weights[classes == index]
            order = own.argsort()
            ranks = np.clip(np.cumsum(weights[order], axis=1) / weights.sum(), 0.25, 0.75)
            found[index] = 2 * (np.take_along_axis(own, order, 1) * np.diff(ranks, prepend=0.25)).sum(1)
        return found
