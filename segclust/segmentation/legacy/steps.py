"""Steps that the default method no longer chooses."""

from dataclasses import dataclass

import numpy as np

from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.features.filters import box, extreme, gaussian, gaussian_halo, median, separable


@dataclass(frozen=True, eq=False)
class Despike:
    """Fills in each pixel at an end of the range from its neighbours, unless most of those are at that end too."""

    ends: Array  # (in, 2)
    window: int = 5  # whose majority says that an extreme value is real
    sigma: float = 0.9  # of the blur that fills a pixel in

    @property
    def halo(self) -> int:
        return self.window // 2 + gaussian_halo(self.sigma)

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        filled = planes.copy()
        for plane, (low, high) in zip(filled, self.ends.tolist(), strict=True):
            lost = self.outvoted(plane <= low, valid) | self.outvoted(plane >= high, valid)
            kept = ~lost if valid is None else valid & ~lost
            np.copyto(plane, gaussian(plane, self.sigma, kept), where=lost)
        return filled

    def outvoted(self, reached: Array, valid: Array | None) -> Array:
        return reached & (box(reached, self.window, valid) < 0.5001)


@dataclass(frozen=True, eq=False)
class Static:
    """Gives one `level` to the areas of a single plane that are rougher than `limit`."""

    limit: float
    level: float
    window: int = 5

    @property
    def halo(self) -> int:
        return self.window // 2 + 1

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        return np.where(self.roughness(planes[0], valid) > self.limit, np.float32(self.level), planes)

    def roughness(self, plane: Array, valid: Array | None) -> Array:
        return box(np.abs(plane - median(plane, 3, valid)), self.window, valid)


@dataclass(frozen=True, eq=False)
class HalfHeight:
    """Lowers one plane beside its bright objects, so that a low threshold cuts each at half its own height."""

    ground: float
    threshold: float
    radius: int = 4  # within which an object's height is measured

    @property
    def halo(self) -> int:
        return self.radius

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        known = planes[0] if valid is None else np.where(valid, planes[0], np.float32(self.ground))
        heights = extreme(known, (2 * self.radius + 1,) * known.ndim, least=False)
        return planes - np.maximum((heights + self.ground) / 2 - self.threshold, 0)


@dataclass(frozen=True, eq=False)
class LocalLevels:
    """The nearest level of one plane, where each level follows its class's mean nearby."""

    levels: Array  # (c, 1)
    variance: float
    reach: Array  # (axes,) of the window in which levels are measured
    spreads: Array  # (c,) distances from a level are measured in this unit, which is near 1
    rounds: int = 2
    inertia: float = 0.1  # a class that fills this share of the window moves half-way to its level there

    @property
    def halo(self) -> int:
        return self.rounds * int(self.reach.max())

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        plane, taps = planes[0], [np.full(side, 1 / side) for side in 2 * self.reach.astype(int) + 1]
        levels, most = self.levels[:, 0].tolist(), float(np.ptp(self.levels)) / max(len(self.levels) - 1, 1)
        # The first guess is generous to a varied class, so that its dim objects have pixels to measure.
        scores = np.array([-abs(plane - v) / w**2 for v, w in zip(levels, self.spreads.tolist(), strict=True)])
        for _ in range(self.rounds):
            classes = largest(scores)
            for index, (level, spread) in enumerate(zip(levels, self.spreads.tolist(), strict=True)):
                inside = (classes == index if valid is None else (classes == index) & valid).astype(np.float32)
                offsets = plane - level
                sums = separable(np.clip(offsets, -most, most) * inside, taps)
                offsets -= sums / (separable(inside, taps) + self.inertia)
                np.multiply(offsets, offsets * (-0.5 / spread**2 / self.variance), out=scores[index])
        return scores
