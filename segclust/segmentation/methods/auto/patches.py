"""The few patches of an excerpt that the fit works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import cv2
import numpy as np

from segclust.core.image import Array, Block, Window
from segclust.core.sampling import spread
from segclust.core.scale import Scale
from segclust.core.tiles import extent, grid, grown, within
from segclust.features.filters import gaussian, pairs
from segclust.segmentation.excerpt import Excerpt
from segclust.segmentation.steps.markov import every

PIXELS = {2: 2**17, 3: 2**18}
CELL = {2: (32, 32), 3: (12, 20, 20)}
RIM = {2: 4, 3: 2}
SPOT = 4  # the side of the squares whose means are searched for anything unusual
ODD_PATCHES = 4
UNEVEN = 2.0  # a smaller measured stretch is taken for chance


@dataclass(frozen=True, eq=False)
class Sample:
    planes: Array  # (channels, *spatial) float32, 0 where invalid
    valid: Array | None
    counted: Array  # where statistics are taken; it stands for the whole excerpt
    searched: Array  # `counted`, and patches chosen for being unusual, which may hold a rare class
    steps: Array  # a pixel's size along each axis, the smallest being 1
    stands_for: float = 1.0  # pixels of the excerpt for each counted one

    @cached_property
    def positions(self) -> Array:
        return np.flatnonzero(self.counted)

    def some(self, count: int) -> Array:
        """The flat indices of at most `count` counted pixels."""
        return self.positions[spread(len(self.positions), count)]

    def blurred(self, sigma: float) -> Array:
        if not sigma:
            return self.planes
        return np.array([gaussian(plane, tuple(sigma / self.steps), self.valid) for plane in self.planes])

    def with_planes(self, planes: Array) -> "Sample":
        return replace(self, planes=planes)

    def thinned(self, strides: Array) -> "Sample":
        """Every so many pixels along each axis."""
        kept = every(strides)
        counted, searched = self.counted[kept].copy(), self.searched[kept].copy()
        valid = None if self.valid is None else self.valid[kept].copy()
        steps = self.steps * strides
        return Sample(self.planes[:, *kept].copy(), valid, counted, searched, steps / steps.min())


def at(planes: Array, positions: Array) -> Array:
    """(planes, n) from (planes, *spatial)."""
    return planes.reshape(len(planes), -1).take(positions, axis=1)


def take_sample(excerpt: Excerpt, scale: Scale, clusters: int) -> Sample:
    block, ndim = excerpt.block, len(excerpt.block.shape)
    counted = np.ones(block.shape, bool) if excerpt.counted is None else excerpt.counted
    steps = np.array(excerpt.spacing or [1.0] * ndim, float)
    steps /= steps.min()
    budget = PIXELS[ndim] // (1 if clusters <= 8 else 2)
    bounds = _bounds(counted if block.valid is None else block.valid)
    if prod(extent(bounds)) <= budget:
        block, counted = block[bounds], np.ascontiguousarray(counted[bounds])
        return Sample(scale.planes(block), block.valid, counted, counted, steps)
    cell = _cell(block.shape)
    even = _even_cells(counted, cell, budget // prod(side + 2 * RIM[ndim] for side in cell))
    odd = _odd_cells(block, counted, cell)
    patches = [_patch(block, counted, window, cell) for window in even + odd]
    values, valid, searched = (np.concatenate(parts, axis=ndim - 1) for parts in zip(*patches, strict=True))
    counted = searched.copy()
    counted[..., len(even) * patches[0][1].shape[-1] :] = False
    block = Block(values, None if valid.all() else valid)
    return Sample(scale.planes(block), block.valid, counted, searched, steps, excerpt.size / counted.sum())


def with_measured_steps(sample: Sample) -> Sample:
    """Stretch any axis of a volume along which the picture changes far faster, as between slices that lie far apart."""
    if sample.counted.ndim == 2 or sample.steps.max() > 1:
        return sample
    changes = np.array([[_change(sample, axis, lag) for lag in (1, 2)] for axis in range(3)])
    if not (changes > 0).all():
        return sample
    # Noise adds the same to every change, and borders add in proportion to the lag.
    slowest = changes[changes[:, 0].argmin()]
    rate = np.maximum(slowest[1] - slowest[0], 0.01 * slowest[0])
    steps = 1 + (changes[:, 0] - slowest[0]) / rate
    return replace(sample, steps=np.where(steps > UNEVEN, steps, 1))


def _change(sample: Sample, axis: int, lag: int) -> float:
    before, after = pairs(axis, lag)
    counted = sample.counted[before] & sample.counted[after]
    squares = np.square(sample.planes[:, *after] - sample.planes[:, *before]) * counted
    return float(squares.sum()) / max(int(counted.sum()), 1)


def _bounds(inside: Array) -> Window:
    others = [tuple(a for a in range(inside.ndim) if a != axis) for axis in range(inside.ndim)]
    return tuple(slice(found[0], found[-1] + 1) for found in (np.flatnonzero(inside.any(rest)) for rest in others))


def _cell(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(min(side, size) for side, size in zip(CELL[len(shape)], shape, strict=True))


def _even_cells(counted: Array, cell: tuple[int, ...], wanted: int) -> list[Window]:
    cells = grid(counted.shape, cell)
    if not counted.all():
        cells = [window for window in cells if counted[window].any()]
    return [cells[index] for index in spread(len(cells), wanted)]


def _odd_cells(block: Block, counted: Array, cell: tuple[int, ...]) -> list[Window]:
    """Cells around the spots whose values are farthest from those of an even sample, and from each other."""
    height, width = (size // SPOT for size in block.shape[-2:])
    if not height or not width:
        return []

    def means(plane: Array) -> Array:
        rows = plane[..., : height * SPOT, : width * SPOT].reshape(-1, width * SPOT)
        return cv2.resize(rows, (width, len(rows) // SPOT), interpolation=cv2.INTER_AREA).ravel()

    whole = np.flatnonzero(means(counted.view(np.uint8) * np.uint8(255)) == 255)
    if not len(whole):
        return []
    origin = block.values[np.unravel_index(counted.argmax(), counted.shape)].astype(float)
    channels = spread(len(origin), 4)
    spots = np.array(
        [means(_shifted(block.values[..., index], origin[index]))[whole] for index in channels], np.float32
    )
    spots /= max(float(np.abs(spots).max()), 1e-38)
    distances = np.full(len(whole), np.inf, np.float32)
    typical = spots[:, spread(len(whole), 12)].T
    cells = []
    for index in range(len(typical) + ODD_PATCHES):
        if index < len(typical):
            spot = typical[index]
        else:
            found = distances.argmax()
            spot = spots[:, found]
            *depth, row, column = np.unravel_index(whole[found], (*block.shape[:-2], height, width))
            cells.append(_centred((*depth, row * SPOT + SPOT // 2, column * SPOT + SPOT // 2), cell, block.shape))
        np.minimum(distances, np.square(spots - spot[:, None]).sum(0), out=distances)
    return _apart(cells)


def _shifted(plane: Array, origin: float) -> Array:
    """A plane that OpenCV can average without losing digits to an offset."""
    if plane.dtype in (np.uint8, np.uint16, np.int16):
        return plane
    with np.errstate(invalid="ignore", over="ignore"):
        return (plane - plane.dtype.type(origin) if plane.dtype.kind == "f" else plane - origin).astype(np.float32)


def _centred(middle: tuple[int, ...], cell: tuple[int, ...], shape: tuple[int, ...]) -> Window:
    starts = np.clip(np.subtract(middle, np.floor_divide(cell, 2)), 0, np.subtract(shape, cell)).tolist()
    return tuple(slice(start, start + side) for start, side in zip(starts, cell, strict=True))


def _apart(cells: list[Window]) -> list[Window]:
    """Without those that overlap an earlier one, so that no speck is counted twice."""
    kept: list[Window] = []
    for cell in cells:
        if not any(all(a.start < b.stop and b.start < a.stop for a, b in zip(cell, k, strict=True)) for k in kept):
            kept.append(cell)
    return kept


def _patch(block: Block, counted: Array, window: Window, cell: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """The values, valid pixels and counted pixels of a cell with its rim, mirrored where the excerpt ends."""
    rim = RIM[len(cell)]
    outer = grown(window, rim, block.shape)
    part = block[outer]
    valid = np.ones(part.shape, bool) if part.valid is None else part.valid
    inner = np.zeros(part.shape, bool)
    inner[within(window, outer)] = counted[window]
    pad = [(0, side + 2 * rim - size) for side, size in zip(cell, part.shape, strict=True)]
    if not np.any(pad):
        return part.values, valid, inner
    return np.pad(part.values, [*pad, (0, 0)], "reflect"), np.pad(valid, pad, "reflect"), np.pad(inner, pad)
