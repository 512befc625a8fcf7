"""An excerpt at several resolutions, each seen through a bounded number of patches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import log2, prod

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from segclust.core.image import Array, Block
from segclust.core.sampling import GOLDEN, spread
from segclust.core.scale import Scale
from segclust.features.filters import gaussian, pairs, shrunk, shrunk_valid
from segclust.features.steps import Clip, Step, run_steps, stacked
from segclust.segmentation.excerpt import Excerpt
from segclust.segmentation.steps.denoising import Median

PIXELS = 2**16  # of a sample, unless it is asked for more
MOST_CHANNELS = 32  # with more, a sample has fewer pixels
CELL, RIM = {2: 12, 3: 8}, {2: 3, 3: 2}  # a patch's side without its rim, and the rim
WIDE_CELL = {2: 36, 3: 14}
USUAL = (-0.25, 1.25)  # on the 0..1 scale; wilder values are clipped, so that they cannot ring through a filter
LEAST_PATCHES = 4
PLASTIC = 1.324717957  # does for two axes what the golden ratio does for one
UNEVEN = 2.0  # a smaller measured stretch is taken for chance
FINE_GRAINED = 64  # grey levels; a byte image with this many loses nothing if its pyramid is rounded too


@dataclass(frozen=True, eq=False)
class Sample:
    """A whole level, or patches of it side by side."""

    planes: Array  # (channels, *spatial) float32
    unclipped: Array
    valid: Array | None
    counted: Array | None  # where statistics are taken; None is everywhere
    steps: Array  # a pixel's size along each axis, the smallest being 1
    places: tuple[Array, ...]  # each pixel's place in the level, along each axis; they broadcast to (..., patches, x)

    @cached_property
    def positions(self) -> Array:
        return np.arange(self.planes[0].size) if self.counted is None else np.flatnonzero(self.counted)

    def points(self, planes: Array, count: int | None = None) -> Array:
        """(planes, n): the counted pixels, or `count` of them."""
        rows = planes.reshape(len(planes), -1)
        if count is None:
            return rows if self.counted is None else rows.take(self.positions, axis=1)
        return rows.take(spread(rows.shape[1], count) if self.counted is None else self.some(count), axis=1)

    def some(self, count: int) -> Array:
        """The flat indices of at most `count` counted pixels."""
        return self.positions[spread(len(self.positions), count)]

    @cached_property
    def inside(self) -> Array:
        """`counted`, as an array in any case."""
        return np.ones(self.planes.shape[1:], bool) if self.counted is None else self.counted

    def blurred(self, planes: Array, sigma: float) -> Array:
        return stacked([gaussian(plane, (sigma / self.steps).tolist(), self.valid) for plane in planes])

    def cut_from(self, coarse: Array, factors: Array) -> Array:
        """The part of a smooth plane of a level that is `factors` coarser, which lies under this sample."""
        at = tuple(place // factor for place, factor in zip(self.places, factors.tolist(), strict=True))
        return coarse[at].reshape(self.planes.shape[1:])


class Survey:
    """Level l has pixels 2**l times as long as the image's shortest side of a pixel."""

    def __init__(self, excerpt: Excerpt, scale: Scale, bounds: Sequence[float] = USUAL) -> None:
        self.excerpt, self.scale, self.shape = excerpt, scale, excerpt.block.shape
        self.ndim, self.channels = len(self.shape), len(scale.low)
        self.steps = np.divide(excerpt.spacing or 1, np.min(excerpt.spacing or 1)) * np.ones(self.ndim)
        self.zero = scale.common_zero
        self.grey_level = 1 / scale.span if excerpt.block.values.dtype.kind in "iu" else 0.0  # on the 0..1 scale
        self.clip = Clip(np.tile(bounds, (self.channels, 1)))
        self._levels: dict[int, tuple[Block, Scale | None, Array | None]] = {0: (excerpt.block, scale, excerpt.counted)}
        self._samples: dict[tuple[int, int, bool], Sample] = {}
        if self.ndim == 3 and self.steps.max() == 1:
            self.steps = _measured_steps(self.sample(0))
            self._samples.clear()

    @classmethod
    def of_planes(cls, planes: Array, valid: Array | None, counted: Array | None, like: "Survey") -> "Survey":
        """Of planes that are on the 0..1 scale already."""
        excerpt = Excerpt(
            Block(np.stack(list(planes), -1), valid), counted, tuple(like.steps), like.excerpt.colour, False
        )
        survey = cls(excerpt, Scale(np.zeros(len(planes)), 1, like.scale.variance), like.clip.bounds[0].tolist())
        survey.zero, survey.grey_level = like.zero, like.grey_level
        return survey

    def through(self, steps: list[Step]) -> "Survey":
        if not steps:
            return self
        block = self.excerpt.block
        if block.values.dtype == np.uint8 and len(steps) == 1 and isinstance(step := steps[0], Median):  # far faster
            calm = replace(step, tolerances=step.tolerances * self.scale.span)(
                np.moveaxis(block.values, -1, 0), block.valid
            )
            return Survey(
                replace(self.excerpt, block=Block(np.stack(list(calm), -1), block.valid)),
                self.scale,
                self.clip.bounds[0].tolist(),
            )
        planes = run_steps([self.clip, *steps], self.scale.planes(block), block.valid)
        return Survey.of_planes(planes, block.valid, self.excerpt.counted, self)

    def factors(self, level: int) -> Array:
        axes = zip(self.steps.tolist(), self.shape, strict=True)
        return np.array([2 ** min(max(level - round(log2(step)), 0), size.bit_length() - 1) for step, size in axes])

    def size(self, level: int) -> float:
        """How many pixels count there."""
        return self.excerpt.size / prod(self.factors(level).tolist())

    def whole(self, level: int) -> Sample:
        return self.sample(level, prod(self.shape) * self.channels)

    def sample(self, level: int, pixels: int = PIXELS, wide: bool = False) -> Sample:
        """`wide` patches have room for filters that look far."""
        block, scale, counted = self._level(level)
        pixels = min(pixels, pixels * MOST_CHANNELS // self.channels, prod(block.shape))
        if (key := (level, pixels, wide and pixels < prod(block.shape))) not in self._samples:
            places = np.ix_(*map(np.arange, block.shape))
            if pixels < prod(block.shape):
                block, counted, places = _patches(block, counted, pixels, (WIDE_CELL if wide else CELL)[self.ndim])
            values = scale.planes(block) if scale else np.ascontiguousarray(np.moveaxis(block.values, -1, 0))
            steps = self.steps * self.factors(level)
            self._samples[key] = Sample(
                self.clip(values) if scale else values, values, block.valid, counted, steps / steps.min(), places
            )
        return self._samples[key]

    def _level(self, level: int) -> tuple[Block, Scale | None, Array | None]:
        """Its pixels, the scale that they still need, and those that count."""
        if level not in self._levels:
            block, scale, counted = self._level(level - 1)
            factors = (self.factors(level) // self.factors(level - 1)).tolist()
            if level == 1 and factors == [2, 2] and block.valid is None and self._rounds_well():
                padding = [(0, size % 2) for size in self.shape]
                even = np.pad(block.values, [*padding, (0, 0)], "edge") if np.any(padding) else block.values
                block = Block(np.atleast_3d(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)))
            else:
                planes = self.clip(scale.planes(block)) if scale else np.moveaxis(block.values, -1, 0)
                planes = np.array([shrunk(plane, factors, block.valid) for plane in planes])
                block, scale = Block(np.moveaxis(planes, 0, -1), shrunk_valid(block.valid, factors)), None
            if counted is not None:
                cover = shrunk(counted, factors)
                counted = cover >= min(0.5, cover.max())
            self._levels[level] = block, scale, counted
        return self._levels[level]

    def _rounds_well(self) -> bool:
        return self.excerpt.block.values.dtype == np.uint8 and self.channels <= 4 and self.scale.span >= FINE_GRAINED


def _measured_steps(sample: Sample) -> Array:
    """Stretch any axis of a volume along which the picture changes far faster, as between slices that lie far apart."""

    def change(axis: int, lag: int) -> float:
        before, after = pairs(axis, lag)
        counted = sample.inside[before] & sample.inside[after]
        return float(np.square(sample.planes[:, *after] - sample.planes[:, *before])[:, counted].sum()) / max(
            counted.sum(), 1
        )

    changes = np.array([[change(axis, lag) for lag in (1, 2)] for axis in range(3)])
    if not changes.all():
        return np.ones(3)
    near, far = changes[changes[:, 0].argmin()]  # noise adds the same to both, and borders in proportion to the lag
    steps = 1 + (changes[:, 0] - near) / max(far - near, 0.01 * near)
    return np.where(steps > UNEVEN, steps, 1)


def _patches(block: Block, counted: Array | None, pixels: int, side: int) -> tuple[Block, Array, tuple[Array, ...]]:
    """Evenly spread patches with `pixels` in all, which of those count, and their places."""
    shape, ndim = np.array(block.shape), len(block.shape)
    slot = np.minimum(side + 2 * RIM[ndim], shape)
    rim = np.where(slot < shape, RIM[ndim], 0)
    cells = -(-(shape - 2 * rim) // (slot - 2 * rim))
    lines = [np.rint(np.linspace(0, last, count)).astype(int) for last, count in zip(shape - slot, cells, strict=True)]
    order = _dither(tuple(cells.tolist()), mirrored=ndim == 2 and side == CELL[2])
    if counted is not None:
        order = np.where(counted[np.ix_(*map(np.add, lines, slot // 2))], order, np.inf)
    wanted = min(pixels // slot.prod() + 1, np.count_nonzero(order < np.inf))
    if counted is not None and wanted < LEAST_PATCHES:  # a thin mask lies between the cells' middles
        found, rim = np.argwhere(counted), 0 * rim
        corners = np.clip(found[spread(len(found), pixels // slot.prod() + 1)] - slot // 2, 0, shape - slot).T
    else:
        chosen = np.nonzero(order <= np.partition(order, wanted - 1, axis=None)[wanted - 1])
        corners = np.array([line[index] for line, index in zip(lines, chosen, strict=True)])

    def cut(array: Array) -> Array:
        """From (*spatial, more) to (..., patches x x, more)."""
        patches = sliding_window_view(array, (*slot, array.shape[-1]))[*corners, 0]
        return np.moveaxis(patches, 0, ndim - 1).reshape(*slot[:-1], -1, array.shape[-1])

    inner = np.zeros(slot, bool)
    inner[tuple(map(slice, rim, slot - rim))] = True
    inner = np.tile(inner, corners.shape[1])
    valid = None if block.valid is None else cut(block.valid[..., None])[..., 0]
    offsets = [np.expand_dims(offset, -2) for offset in np.ix_(*map(np.arange, slot))]
    places = tuple(offset + corner[:, None] for offset, corner in zip(offsets, corners, strict=True))
    return (
        Block(cut(block.values), valid),
        inner if counted is None else inner & cut(counted[..., None])[..., 0],
        places,
    )


@lru_cache(maxsize=8)
def _dither(cells: tuple[int, ...], mirrored: bool) -> Array:
    """The order in which to take cells. Any first few are evenly spread.

    If `mirrored`, a flipped or turned image gets the same ones, and so the same result. That takes many cells.
    """
    *depth, down, across = np.ix_(*map(np.arange, cells))
    if mirrored:
        down, across = np.minimum(down, down[::-1]), np.minimum(across, across[:, ::-1])
        down, across = np.maximum(down, across), np.minimum(down, across)
    turns = down / PLASTIC + across / PLASTIC**2 + sum(depth) * GOLDEN
    return turns - np.floor(turns)
