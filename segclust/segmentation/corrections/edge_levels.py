"""The levels of the classes that an image shows, measured on both sides of its edges.

An image's mean, range and histogram change with the shares of its classes. The values beside an edge do not, so three
nuclei give the same two levels as three hundred, and an image without edges gives none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import prod

import numpy as np

from segclust.core.image import Array, Block, Image, Transposed, Window
from segclust.core.sampling import spread, spread_windows
from segclust.core.scale import Scale
from segclust.core.tiles import tile_shape
from segclust.features.filters import extreme, gaussian, shrunk

CELL = 4  # pixels; an edge is sought in each 3 x 3 cells
MOST_VALUES = 2**22  # that are read of one image
SLICE_SIDE = 256  # of the windows that are read of a volume
MOST_EDGES, LEAST_EDGES, PROBES = 512, 4, 128
SIGNIFICANT = 8  # the contrast of an edge, in standard deviations of a cell's noise
WEAKEST = 1 / 3  # of the image's typical contrast
PLATEAU = 3  # a side is the mean of the cells that lie within so many of those from the darkest or brightest
BINS, VALLEY, LEAST_SHARE = 64, 0.25, 0.03  # a mode of the sides' histogram has a valley this low, and this share
MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True, eq=False)
class Levels:
    """Class levels from dark to bright, in the file's units."""

    means: Array  # (levels, channels)
    spreads: Array  # (levels, channels) standard deviations from place to place
    noise: Array  # (levels,) standard deviations from pixel to pixel, of the channels' mean
    ground: Array  # (channels,) the median value where the image is most even, which need not be one of the levels

    @property
    def brightness(self) -> Array:
        return self.means.mean(axis=1)

    @property
    def span(self) -> float:
        """The distance between the darkest and the brightest level, in the channel in which it is largest."""
        return float(np.ptp(self.means, axis=0).max())

    @property
    def step(self) -> float:
        """The least distance between two levels, in the channel in which it is largest."""
        return float(np.abs(np.diff(self.means, axis=0)).max(axis=1).min())


@dataclass(frozen=True, eq=False)
class Edges:
    """A sample of edges. The first axis is their dark side, then their bright side."""

    values: Array  # (2, edges, channels)
    noise: Array  # (2, edges)
    ground: Array  # (n, channels) places far from any edge

    @classmethod
    def pooled(cls, parts: Sequence["Edges"]) -> "Edges":
        return cls(
            values=np.hstack([part.values for part in parts]),
            noise=np.hstack([part.noise for part in parts]),
            ground=np.vstack([part.ground for part in parts]),
        )

    @cached_property
    def brightness(self) -> Array:
        return self.values.mean(axis=2)

    def levels(self, most: int | None = None) -> Levels:
        """Find a level for each clear mode of the sides' brightness.

        Unless there are 3 to `most`, give one for each side.
        """
        values, noise = self.values.reshape(-1, self.values.shape[-1]), self.noise.ravel()
        classes = _modes(self.brightness.ravel())
        if not 2 < classes.max() + 1 <= (most or np.inf):
            classes = np.repeat([0, 1], len(values) // 2)
        groups = [classes == index for index in range(classes.max() + 1)]
        means = np.array([np.median(values[group], axis=0) for group in groups])
        deviations = np.abs(values - means[classes])
        spreads = MAD_TO_SIGMA * np.array([np.median(deviations[group], axis=0) for group in groups])
        noises = np.array([np.median(noise[group]) for group in groups])
        return Levels(means, spreads, noises, ground=np.median(self.ground, axis=0))


def find_edges(image: Image) -> Edges | None:
    """The strong edges in a bounded sample of the image's tiles or slices. None if it has too few."""
    is_volume = len(image.shape) == 3
    if is_volume and image.shape[-1] < min(image.shape[0], SLICE_SIDE / 4):
        image = Transposed(image)
    sides = tuple(map(min, (1, SLICE_SIDE, SLICE_SIDE) if is_volume else tile_shape(image, 0), image.shape))
    wanted = max(MOST_VALUES // (prod(sides) * image.channels), 4)
    found = spread_windows(image, sides, wanted, partial(_candidates_in, image), map)
    if not found:
        return None
    edges = Edges.pooled(found)
    chosen = _strong(np.diff(edges.brightness, axis=0)[0])
    values = edges.values[:, chosen]
    if len(chosen) < LEAST_EDGES or np.array_equal(*np.median(values, axis=1)):
        return None
    return Edges(values, edges.noise[:, chosen], edges.ground)


def _strong(contrasts: Array) -> Array:
    """The indices of an even sample of those that are not far below the typical one."""
    if not contrasts.any():
        return np.zeros(0, int)
    # Cubes let a few true edges outweigh the faint grain of a wide, empty ground.
    typical = np.quantile(contrasts, 0.5, weights=(contrasts / contrasts.max()) ** 3, method="inverted_cdf")
    strong = np.flatnonzero(contrasts > WEAKEST * typical)
    return strong[spread(len(strong), MOST_EDGES)]


def _candidates_in(image: Image, windows: list[Window]) -> list[Edges]:
    """For each window with valid pixels, the places where the contrast is locally greatest and exceeds the noise."""
    blocks = (image.read(window) for window in windows)
    slices = (_flat(block) for block in blocks)
    return [_candidates(block) for block in slices if block.valid is None or block.valid.any()]


def _flat(block: Block) -> Block:
    """One slice of a volume as a picture."""
    shape = block.shape[-2:]
    return Block(block.values.reshape(*shape, -1), None if block.valid is None else block.valid.reshape(shape))


def _candidates(block: Block) -> Edges:
    rows, columns = (size // CELL for size in block.shape)
    block = block[slice(0, rows * CELL), slice(0, columns * CELL)]
    channels = block.values.shape[-1]
    usable = np.zeros((rows, columns), bool)
    usable[1:-1, 1:-1] = True
    if block.valid is not None and usable.any():
        usable &= extreme(shrunk(block.valid, (CELL, CELL)), (3, 3), least=True) >= 0.5
    if not usable.any():
        return Edges(np.zeros((2, 0, channels)), np.zeros((2, 0)), np.zeros((0, channels)))
    scale = _rough_scale(block)
    planes = scale.planes(block)
    cells = np.stack([shrunk(plane, (CELL, CELL), block.valid) for plane in planes], axis=-1)
    if block.valid is not None:  # a gap takes its cell's mean, or it would pass for noise
        planes = np.where(block.valid, planes, np.moveaxis(cells, -1, 0).repeat(CELL, axis=1).repeat(CELL, axis=2))
    grey, cells = cells.mean(axis=-1), cells.reshape(-1, channels)
    contrast = (extreme(grey, (3, 3), least=False) - extreme(grey, (3, 3), least=True)) * usable
    probes = np.flatnonzero(usable)[spread(np.count_nonzero(usable), PROBES)]
    usual_noise = np.median(_noise(planes, probes, columns))
    flattest = probes[np.argsort(contrast.take(probes), kind="stable")[: len(probes) // 4 + 1]]
    is_edge = contrast > np.maximum(0.9 * extreme(contrast, (3, 3), least=False), SIGNIFICANT * usual_noise / CELL)
    places = np.flatnonzero(is_edge)[_strong(contrast[is_edge])]
    around = places[:, None] + (np.arange(-1, 2)[:, None] * columns + np.arange(-1, 2)).ravel()
    heights = grey.take(around)
    ends = np.stack([heights.argmin(axis=1), heights.argmax(axis=1)])
    extremes = around[np.arange(len(places)), ends]
    noise = _noise(planes, extremes, columns)
    reach = np.minimum(PLATEAU * noise / CELL, contrast.take(places) / 4)
    on_side = np.abs(heights - grey.take(extremes)[..., None]) <= reach[..., None]
    sums = np.einsum("sen,enc->sec", on_side.astype(np.float32), cells[around])
    sides = sums / on_side.sum(axis=2, keepdims=True)
    return Edges(scale.to_file(sides), noise * np.float64(scale.span), scale.to_file(cells[flattest]))


def _rough_scale(block: Block) -> Scale:
    """A scale on which float32 keeps the digits that matter, whatever the file's units."""
    if block.values.itemsize <= 2 and block.values.dtype.kind != "f":
        return Scale(np.zeros(block.values.shape[-1]), 1.0, 0.0)
    places = spread(prod(block.shape), PROBES) if block.valid is None else np.flatnonzero(block.valid)
    return Scale.of(block.values[np.unravel_index(places[spread(len(places), PROBES)], block.shape)])


def _noise(planes: Array, cells: Array, columns: int) -> Array:
    """The noise in each of these cells, from diagonal Haar differences, which a slope does not change."""
    down, across = np.divmod(cells, columns)
    pixels = planes.reshape(len(planes), -1, CELL, columns, CELL)[:, down, :, across].mean(axis=-3)
    differences = np.diff(np.diff(pixels, axis=-1), axis=-2) / 2
    return np.sqrt(np.square(differences).mean(axis=(-2, -1)))


def _modes(values: Array) -> Array:
    """Number each value by its mode of the smoothed histogram, from 0. Shallow valleys and small modes don't count."""
    low, high = np.quantile(values, [0.01, 0.99])
    bins = np.clip((values - low) / (high - low or 1) * BINS, 0, BINS - 1).astype(int)
    density = gaussian(np.bincount(bins, minlength=BINS)[None], (1, 1.5))[0]
    cuts, start = [], 0
    for at in np.flatnonzero((density[1:-1] < density[:-2]) & (density[1:-1] <= density[2:])) + 1:
        before, after = density[start:at], density[at:]
        is_deep = density[at] < VALLEY * min(before.max(), after.max())
        if is_deep and min(before.sum(), after.sum()) > LEAST_SHARE * density.sum():
            cuts.append(at)
            start = int(at)
    return np.unique(np.searchsorted(cuts, bins, side="right"), return_inverse=True)[1]
