"""The scatter within a first labelling's classes, from which the score chooses among the noise models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segclust.clustering.kmeans import nearest
from segclust.core.image import Array
from segclust.features.filters import box
from segclust.segmentation.methods.auto.noise_models.patches import Patches
from segclust.segmentation.methods.auto.noise_models.points import Start, at, gaps

POINTS = 2**13
QUIETEST = 0.02  # less noise counts as this much
TINY = 1e-9


@dataclass(frozen=True, eq=False)
class Residuals:
    """Planes are (channels, rows, columns), in units of the least gap between two classes. Positions are flat."""

    planes: Array
    levels: Array  # each pixel's class's
    pulls: Array  # from there to the mean of its neighbours' levels
    border: Array  # the positions that have a pull
    inner: Array  # some of the others

    @classmethod
    def of(cls, patches: Patches, start: Start) -> "Residuals":
        gap, shape = np.float32(gaps(start.centres).min()), (-1, patches.inside.shape[-1])
        planes = patches.planes.reshape(len(patches.planes), *shape) / gap
        levels = (start.centres.T / gap).astype(np.float32).take(start.classes.reshape(shape), axis=1)
        valid = None if patches.valid is None else patches.valid.reshape(shape)
        pulls = np.array([box(plane, 3, valid) - plane for plane in levels])
        on_border, positions = _lengths(pulls).ravel() > 0.01, patches.some(POINTS)
        inner = positions if on_border[positions].all() else positions[~on_border[positions]]
        return cls(planes, levels, pulls, np.flatnonzero(on_border & patches.inside.ravel()), inner)

    def offsets(self, positions: Array) -> Array:
        return _values(self.planes, positions) - _values(self.levels, positions)

    @cached_property
    def sizes(self) -> Array:
        """Of the usual, the large and the wild offsets away from the borders."""
        sizes = np.sort(_lengths(self.offsets(self.inner)))
        return sizes[(np.array([0.5, 0.9, 0.995]) * len(sizes)).astype(int)] + QUIETEST

    def correlation(self, lag: int, bound: float = 3) -> float:
        """Of offsets so many pixels apart, each clipped to `bound` times the usual one, or impulses would hide it."""
        own, other = (np.clip(self.offsets(self.inner + each) / self.sizes[0], -bound, bound) for each in (0, lag))
        return float((own * other).sum() / (np.square(own).sum() + TINY))

    def leans(self) -> list[float]:
        """How far a border's pixels lean towards their neighbours' levels, as a weighted mean and median."""
        pulls = at(self.pulls, self.border)
        weights = np.square(pulls).sum(0)
        leans = (self.offsets(self.border) * pulls).sum(0) / weights
        return [np.average(leans, weights=weights), np.quantile(leans, 0.5, weights=weights, method="inverted_cdf")]

    def step(self, lag: int) -> float:
        """The borders' variogram less that of the noise, as a share of what sharp borders would give."""

        def variogram(planes: Array, positions: Array) -> float:
            first = positions - lag // 2
            return float(np.square(_values(planes, first + lag) - _values(planes, first)).mean())

        noise = variogram(self.planes, self.inner)
        return (variogram(self.planes, self.border) - noise) / (variogram(self.levels, self.border) + TINY)


def describe_noise(patches: Patches, start: Start) -> Array:
    """The noise's size and tails, how far neighbours share it, how soft the borders are, and the classes' sizes."""
    residuals, positions = Residuals.of(patches, start), patches.some(POINTS)
    classes, distances = start.classes.take(positions), _lengths(residuals.offsets(positions))
    counts = np.bincount(classes, minlength=len(start.centres))
    spreads = np.bincount(classes, distances, len(counts))[counts > 0] / counts[counts > 0] + QUIETEST
    unclear = (nearest(at(patches.planes, positions), start.centres) != classes) | (distances > 0.4)
    usual, large, wild = residuals.sizes
    ratios = [usual, large / usual, wild / large, spreads.min(), spreads.max(), unclear.mean() + 0.001]
    borders = len(residuals.border) / np.count_nonzero(patches.inside)
    softness = [*residuals.leans(), residuals.step(1), residuals.step(2)] if borders else [0, 0, 1, 1]
    return np.r_[
        np.log([*ratios, borders + 0.01, counts.min() / len(classes) + 0.003, len(counts), start.blur]),
        [residuals.correlation(lag) for lag in (1, 2, 4)],
        residuals.correlation(2, np.inf),
        np.clip(softness, -1, 2),
        patches.inside.ndim - 2,
        len(patches.planes) > 1,
    ]


def _values(planes: Array, positions: Array) -> Array:
    """As `at`, for positions that may lie a little beyond the ends."""
    return planes.reshape(len(planes), -1).take(positions, axis=1, mode="clip")


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.square(vectors).sum(0))
