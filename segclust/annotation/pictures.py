"""Tiles of an input at any zoom, in the channels and contrast that the page asks for."""

import io
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from PIL import Image as Pillow

from segclust.annotation.orientation import Orientation
from segclust.core.errors import SegclustError
from segclust.core.image import Array, Block
from segclust.core.sampling import spread
from segclust.core.tiles import grid
from segclust.features.filters import shrunk
from segclust.io import Source
from segclust.plots.thumbnails import Display

TILE = 512
OVERVIEW_SIDE = 2048  # a slice is read once into a copy of at most this side, from which coarser tiles are cut
READ_VALUES = 1 << 23  # at once
RANGE_SAMPLE = 1 << 16


@dataclass(frozen=True)
class TilePlace:
    """A tile at `level` has one pixel for every 2 ** level along each side."""

    frame: int
    z: int
    level: int
    row: int
    column: int

    @property
    def step(self) -> int:
        return 1 << self.level

    def window(self, shape: tuple[int, int, int]) -> tuple[slice, slice]:
        """The tile's rows and columns, in an upright image of `shape`."""
        side, (slices, height, width) = TILE * self.step, shape
        top, left = self.row * side, self.column * side
        if self.z >= slices or top >= height or left >= width:
            raise SegclustError("the image has no such tile.")
        return slice(top, min(top + side, height)), slice(left, min(left + side, width))


class Pictures:
    def __init__(self, source: Source) -> None:
        self.source, self.orientation = source, Orientation(source.axes, source.shape)
        self.overview_step = step_for(max(self.orientation.shape[1:]), OVERVIEW_SIDE)
        self._reading = threading.RLock()  # several tiles wait for the one pass that makes their overview
        self._overviews = lru_cache(maxsize=2)(self._read_overview)
        self._displays: dict[tuple[int, ...], Display] = {}

    def tile(self, place: TilePlace, bands: tuple[int, ...], black: float = 0, gain: float = 1) -> Array:
        """Draw a tile. `black` is a share of the automatic range of values, and `gain` narrows that range."""
        rows, columns = place.window(self.orientation.shape)
        if place.step < self.overview_step or self.overview_step == 1:
            values = self._reduced(place.frame, place.z, rows, columns, bands, place.step)
        else:
            step = self.overview_step
            part = (slice(side.start // step, -(-side.stop // step)) for side in (rows, columns))
            values = _shrunk(self._overview(place.frame, place.z, bands)[*part], place.step // step)
        display = self.display(bands)
        low = display.low + black * (display.high - display.low)
        display = replace(display, low=low, high=low + (1 - black) * (display.high - display.low) / gain)
        return display.stretched(values, np.asarray(np.isfinite(values).all(axis=-1)))

    def display(self, bands: tuple[int, ...]) -> Display:
        """The same for every slice and time point, so that they can be compared."""
        with self._reading:
            if bands not in self._displays:
                slices, count = self.orientation.shape[0], len(self.source.frames)
                planes = {(0, slices // 2), (count - 1, slices // 2), (0, slices // 4), (0, 3 * slices // 4)}
                rows = [self._overview(frame, z, bands).reshape(-1, len(bands)) for frame, z in sorted(planes)]
                sample = np.vstack([own[spread(len(own), RANGE_SAMPLE)] for own in rows])
                sample = sample[np.isfinite(sample).all(axis=1)]
                self._displays[bands] = Display.of(self.source.frames[0], bands, sample)
            return self._displays[bands]

    def _overview(self, frame: int, z: int, bands: tuple[int, ...]) -> Array:
        with self._reading:
            return self._overviews(frame, z, bands)

    def _read_overview(self, frame: int, z: int, bands: tuple[int, ...]) -> Array:
        _, height, width = self.orientation.shape
        return self._reduced(frame, z, slice(0, height), slice(0, width), bands, self.overview_step)

    def _reduced(self, frame: int, z: int, rows: slice, columns: slice, bands: tuple[int, ...], step: int) -> Array:
        """The means of `step` x `step` pixels, as (rows, columns, bands) floats. What is not valid is NaN."""
        shape = rows.stop - rows.start, columns.stop - columns.start
        out = np.empty((-(-shape[0] // step), -(-shape[1] // step), len(bands)), np.float32)
        side = max(int((READ_VALUES / self.source.channels) ** 0.5) // step, 1) * step
        for down, across in grid(shape, (side, side)):
            window = (
                slice(z, z + 1),
                slice(rows.start + down.start, rows.start + down.stop),
                slice(columns.start + across.start, columns.start + across.stop),
            )
            block = self.source.frames[frame].read(self.orientation.file_window(window))
            small = _shrunk(self.orientation.upright(_floats(block, bands))[0], step)
            out[down.start // step :, across.start // step :][: small.shape[0], : small.shape[1]] = small
        return out


def step_for(length: int, side: int) -> int:
    """The least power of two that reduces `length` to at most `side`."""
    return 1 << ((length - 1) // side).bit_length()


def _floats(block: Block, bands: tuple[int, ...]) -> Array:
    is_whole = bands == tuple(range(block.values.shape[-1]))
    with np.errstate(all="ignore"):
        values = (block.values if is_whole else block.values[..., bands]).astype(np.float32)
    if block.valid is not None:
        values[~block.valid] = np.nan
    return values


def _shrunk(values: Array, step: int) -> Array:
    if step == 1:
        return values
    return np.dstack([shrunk(band, (step, step)) for band in np.moveaxis(values, -1, 0)])


def clear_png(indices: Array, colours: Mapping[int, bytes]) -> bytes:
    """A PNG of 8-bit `indices`, each in its red, green, blue and opacity. Any other index is clear."""
    picture, file = Pillow.fromarray(np.ascontiguousarray(indices, np.uint8)), io.BytesIO()
    picture.putpalette(b"".join(colours.get(index, bytes(4)) for index in range(256)), "RGBA")
    picture.save(file, "PNG", compress_level=1)
    return file.getvalue()
