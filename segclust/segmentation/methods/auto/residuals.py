"""What the first classes leave unexplained, and whether that is noise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segclust.clustering.kmeans import nearest
from segclust.core.image import Array
from segclust.features.filters import box, pairs
from segclust.segmentation.methods.auto.first_classes import POINTS, Start, clipped
from segclust.segmentation.methods.auto.patches import Sample, at
from segclust.segmentation.methods.auto.points import class_sigmas, gaps, medians, residuals

CLEAR = 0.4  # of the gap to the next class
FAINT = 0.14  # a spread below this share of the smallest gap changes no label
LONGEST_GRAIN = {2: 4, 3: 2}  # in pixels; the halo grows with it
FAR = 6  # pixels this far apart share shading but no noise
UNRELATED, SHADED, ALL_SHADING = 0.13, 0.2, 0.3  # correlations
LEAST_PAIRS = 500


def is_clean(sample: Sample, start: Start, usual: Array) -> bool:
    """Whether every pixel lies plainly in one class, so that neighbours have nothing to add."""
    seen = np.vstack([usual.T, start.centres])
    planes = clipped(sample.planes, np.column_stack([seen.min(0), seen.max(0)]))
    classes = nearest(planes, start.centres)
    distances = np.linalg.norm(residuals(planes, start.centres, classes), axis=0)
    doubtful = (distances > CLEAR * gaps(start.centres).min(1).take(classes)) & sample.counted
    return bool(doubtful.sum() <= 1e-4 * len(sample.positions))


def border_softness(sample: Sample, classes: Array, usable: Array, centres: Array) -> float:
    """How far pixels stray from their class's level towards their neighbours' levels: 0 if borders are sharp."""
    positions = sample.some(8 * POINTS)
    positions = positions[usable.take(positions)]
    levels = medians(at(sample.planes, positions), classes.take(positions), centres, 1).T.astype(np.float32)
    flat = levels.take(classes, axis=1)
    pulls = np.array([box(plane, 3, sample.valid) - plane for plane in flat]) * (sample.counted & usable)
    return float(((sample.planes - flat) * pulls).sum()) / max(float(np.square(pulls).sum()), 1e-12)


@dataclass(frozen=True, eq=False)
class Residue:
    offsets: Array  # (channels, *spatial) from each pixel's class, 0 where not `inside`
    inside: Array  # the pixels away from borders, if there are enough
    spreads: Array  # (c,) of each class, as a share of the smallest gap between classes

    @classmethod
    def of(cls, sample: Sample, start: Start, usable: Array) -> "Residue":
        inside = sample.counted & (np.abs(box(start.classes, 3) - start.classes) < 1e-3)
        inside = usable & (inside if inside.sum() > len(sample.positions) / 5 else sample.counted)
        positions = sample.some(2 * POINTS)
        positions = positions[inside.take(positions)]
        classes = start.classes.take(positions)
        centres = medians(at(sample.planes, positions), classes, start.centres)
        offsets = residuals(sample.planes, centres, start.classes)
        sizes = np.linalg.norm(at(offsets, positions), axis=0)
        spreads = class_sigmas(sizes, classes, len(centres))
        limit = float(np.percentile(sizes, 95)) if len(sizes) else 0.0
        return cls(np.clip(offsets, -limit, limit) * inside, inside, spreads / gaps(start.centres).min())

    @property
    def shaded(self) -> bool:
        """Whether some class varies much, and distant pixels stray together."""
        return bool(self.spreads.max() > FAINT) and min(self._far[-2:]) > SHADED

    @property
    def grain(self) -> Array | None:
        """How far apart along each axis pixels must be to have independent noise; None if there is no such noise."""
        if min(self._far[-2:]) > ALL_SHADING or 0 in self._lengths:
            return None
        return None if self.spreads.max() < FAINT and max(self._lengths) > 1 else np.array(self._lengths)

    @cached_property
    def _far(self) -> list[float]:
        return [self._correlation(axis, FAR) for axis in range(self.inside.ndim)]

    @cached_property
    def _lengths(self) -> list[int]:
        lags = range(1, LONGEST_GRAIN[self.inside.ndim] + 1)
        return [
            next((lag for lag in lags if self._correlation(axis, lag) < far + UNRELATED), 0)
            for axis, far in enumerate(self._far)
        ]

    def _correlation(self, axis: int, lag: int) -> float:
        before, after = pairs(axis, lag)
        count = np.count_nonzero(self.inside[before] & self.inside[after])
        if count < LEAST_PAIRS or self._variance < 1e-12:
            return 0.0
        return float((self.offsets[:, *before] * self.offsets[:, *after]).sum()) / count / self._variance

    @cached_property
    def _variance(self) -> float:
        return float(np.square(self.offsets).sum()) / np.count_nonzero(self.inside)
