"""Wide patches round some of the sample's points, on which a noise model is fitted."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.segmentation.methods.auto.sample import Sample

PIXELS = {2: 2**17, 3: 2**18}  # by the number of axes
SIDE, RIM = {2: 44, 3: 18}, {2: 4, 3: 2}  # a patch's side, and the rim within it that does not count
MOST_CHANNELS = 32  # with more, there are fewer pixels


@dataclass(frozen=True, eq=False)
class Patches:
    """A small image whole, or patches of a larger one side by side."""

    planes: Array  # (channels, *spatial) float32
    valid: Array | None
    counted: Array | None  # where statistics are taken; None is everywhere
    steps: Array  # a pixel's size along each axis, the smallest being 1

    @classmethod
    def of(cls, sample: Sample, share: float) -> "Patches":
        excerpt, shape = sample.excerpt, np.array(sample.shape)
        block, counted = excerpt.block, excerpt.counted
        pixels = share * PIXELS[sample.ndim] * min(1, MOST_CHANNELS / len(sample.scale.low))
        if pixels < prod(sample.shape):
            sides = np.minimum(SIDE[sample.ndim], shape)
            middles = sample.places[:, spread(len(sample.weights), int(pixels // sides.prod()) + 1)].T
            corners = np.clip(middles - sides // 2, 0, shape - sides)
            windows = [tuple(map(slice, corner, corner + sides)) for corner in corners]

            def cut(array: Array) -> Array:
                return np.concatenate([array[window] for window in windows], axis=sample.ndim - 1)

            rim = np.where(sides < shape, RIM[sample.ndim], 0)
            inner = np.tile(np.pad(np.ones(sides - 2 * rim, bool), rim[:, None]), len(windows))
            counted = inner if counted is None else cut(counted) & (inner if (inner & cut(counted)).any() else True)
            block = type(block)(cut(block.values), None if block.valid is None else cut(block.valid))
        return cls(sample.clip(sample.scale.planes(block)), block.valid, counted, sample.steps)

    @cached_property
    def inside(self) -> Array:
        """`counted`, as an array in any case."""
        return np.ones(self.planes.shape[1:], bool) if self.counted is None else self.counted

    @cached_property
    def _positions(self) -> Array:
        return np.flatnonzero(self.inside)

    def some(self, count: int) -> Array:
        """The flat indices of at most `count` counted pixels."""
        return self._positions[spread(len(self._positions), count)]
