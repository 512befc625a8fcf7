"""Labels that are drawn by hand. They are mostly blank, so only the squares that hold any are kept."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Self

import cv2
import numpy as np

from segclust.annotation.orientation import Orientation
from segclust.core.image import Array, Block, Image, Window
from segclust.core.tiles import extent, grid, within

SIDE = 256
Key = tuple[int, int, int, int]  # time point, slice, and the square's top row and left column


@dataclass(frozen=True, eq=False)
class Square:
    values: Array  # (SIDE, SIDE) uint16, upright; never written to
    polygons: list[tuple[int, str]] = field(default_factory=list)  # values and GeoJSON, once it has been saved

    @cached_property
    def present(self) -> set[int]:
        return set(np.flatnonzero(np.bincount(self.values.ravel())).tolist()) - {0}


@dataclass(frozen=True, eq=False)
class SparseLabels:
    """The labels on one image. An edit gives a new object, which shares the squares that did not change."""

    orientation: Orientation
    squares: Mapping[Key, Square] = field(default_factory=dict)

    @classmethod
    def read_from(cls, frames: Sequence[Image], orientation: Orientation) -> Self:
        squares = {}
        for (frame, image), window in product(enumerate(frames), grid(orientation.shape, (16, SIDE, SIDE))):
            values = orientation.upright(image.read(orientation.file_window(window)).values[..., 0])
            for offset in np.flatnonzero(values.any(axis=(1, 2))).tolist():
                square = np.zeros((SIDE, SIDE), np.uint16)
                square[: values.shape[1], : values.shape[2]] = values[offset]
                squares[frame, window[0].start + offset, window[1].start, window[2].start] = Square(square)
        return cls(orientation, squares)

    @property
    def frames(self) -> list[int]:
        return sorted({key[0] for key in self.squares})

    def values(self, frame: int | None = None) -> set[int]:
        """The labels that occur at one time point, or at any."""
        return {value for key, square in self.squares.items() if frame in (None, key[0]) for value in square.present}

    def with_stroke(self, frame: int, z: int, points: Array, width: int, value: int) -> Self:
        """Draw a line of an odd `width` through `points`, which are (n, 2) whole x and y. The value 0 erases."""
        path = np.vstack([points, points[-1:]])  # so that a single point draws a dot

        def draw(values: Array, origin: Array) -> None:
            # OpenCV's line of an even thickness is one pixel wider than that.
            cv2.polylines(values, [(path - origin).astype(np.int32)], False, (value,), max(width - 1, 1))

        return self._drawn(frame, z, points.min(0) - width, points.max(0) + width, draw)

    def with_polygon(self, frame: int, z: int, points: Array, value: int) -> Self:
        """Fill a polygon, except where there is a label already."""

        def draw(values: Array, origin: Array) -> None:
            inside = cv2.fillPoly(np.zeros(values.shape, np.uint8), [(points - origin).astype(np.int32)], (1,))
            values[(inside > 0) & (values == 0)] = value

        return self._drawn(frame, z, points.min(0), points.max(0), draw)

    def without(self, removed: set[int]) -> Self:
        squares = dict(self.squares)
        for key, square in self.squares.items():
            if square.present & removed:
                _put(squares, key, np.where(np.isin(square.values, list(removed)), np.uint16(0), square.values))
        return self._with(squares)

    def values_under(self, other: "SparseLabels") -> set[int]:
        """The values that lie where `other` has any."""
        shared = self.squares.keys() & other.squares.keys()
        found = (np.unique(self.squares[key].values[other.squares[key].values > 0]) for key in shared)
        return {value for own in found for value in own.tolist()} - {0}

    def reduced(self, frame: int, z: int, rows: slice, columns: slice, step: int) -> Array:
        """The largest value of each `step` x `step` pixels, so that thin strokes still show. `step` is a power of 2."""
        out = np.zeros([-(-side // step) for side in extent((rows, columns))], np.uint16)
        count = max(SIDE // step, 1)
        for (own_frame, own_z, top, left), square in self.squares.items():
            if (
                (own_frame, own_z) == (frame, z)
                and rows.start <= top < rows.stop
                and columns.start <= left < columns.stop
            ):
                pooled = square.values.reshape(count, -1, SIDE).max(axis=1).reshape(count, count, -1).max(axis=2)
                place = out[(top - rows.start) // step :, (left - columns.start) // step :][:count, :count]
                np.maximum(place, pooled[: place.shape[0], : place.shape[1]], out=place)
        return out

    def _drawn(self, frame: int, z: int, low: Array, high: Array, draw: Callable[[Array, Array], None]) -> Self:
        """Apply a drawing.

        `draw` changes a square's values, given its x and y. It touches only pixels from `low` to `high`.
        """
        _, height, width = self.orientation.shape
        rows = slice(max(int(low[1]), 0), min(int(high[1]) + 1, height))
        columns = slice(max(int(low[0]), 0), min(int(high[0]) + 1, width))
        squares = dict(self.squares)
        for top, left in _corners(rows, columns):
            before = squares.get((frame, z, top, left))
            values = before.values.copy() if before else np.zeros((SIDE, SIDE), np.uint16)
            draw(values, np.array([left, top]))
            values[height - top :] = values[:, width - left :] = 0
            _put(squares, (frame, z, top, left), values)
        return self._with(squares)

    def _with(self, squares: dict[Key, Square]) -> Self:
        return self if squares == self.squares else replace(self, squares=squares)


def _corners(rows: slice, columns: slice) -> Iterator[tuple[int, int]]:
    """The corners of the squares that overlap these rows and columns."""
    tops, lefts = (range(side.start // SIDE * SIDE, side.stop, SIDE) for side in (rows, columns))
    return product(tops, lefts)


def _put(squares: dict[Key, Square], key: Key, values: Array) -> None:
    if not values.any():
        squares.pop(key, None)
    elif key not in squares or not np.array_equal(values, squares[key].values):
        squares[key] = Square(values)


class SparseImage(Image):
    """One time point of the labels, along the file's own axes."""

    channels = 1

    def __init__(self, labels: SparseLabels, frame: int, dtype: type) -> None:
        self.labels, self.frame = labels, frame
        self.shape, self.dtype = labels.orientation.file_shape, np.dtype(dtype)

    def read(self, window: Window) -> Block:
        orientation, values = self.labels.orientation, np.zeros(extent(window), self.dtype)
        slices, rows, columns = orientation.upright_window(window)
        upright = orientation.upright(values)
        for z, (top, left) in product(range(slices.start, slices.stop), _corners(rows, columns)):
            if square := self.labels.squares.get((self.frame, z, top, left)):
                whole = slice(top, top + SIDE), slice(left, left + SIDE)
                shared = tuple(
                    slice(max(own.start, side.start), min(own.stop, side.stop))
                    for own, side in zip(whole, (rows, columns), strict=True)
                )
                upright[z - slices.start, *within(shared, (rows, columns))] = square.values[within(shared, whole)]
        return Block(values[..., np.newaxis])
