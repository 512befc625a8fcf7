"""What a tile knows of its objects, in a form that adds up over tiles."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod
from typing import NamedTuple

import numpy as np

from segclust.core.image import Array, Block, Image, Window
from segclust.core.tiles import extent, grid, placed, tile_shape
from segclust.objects.canvas import beside
from segclust.objects.crofton import boundary_sizes
from segclust.objects.geometry import Geometry
from segclust.objects.hulls import counted_up, group_starts, hull_pixels
from segclust.objects.numbering import at_edge
from segclust.objects.polygons import outline_corners
from segclust.objects.shapes import runs

BYTES, BYTES_PER_CHANNEL = 150, 24  # for a pixel of a tile
MOST_RUNS = 5000  # an object that has more in one tile is a network, which has no one middle line


class Moments(NamedTuple):
    """Each is (parts, variables). The scatter is taken about the part's own mean, which keeps its digits."""

    weight: Array
    total: Array
    scatter: Array

    @property
    def mean(self) -> Array:
        return self.total / np.where(self.weight > 0, self.weight, np.nan)

    @property
    def variance(self) -> Array:
        return self.scatter / np.where(self.weight > 0, self.weight, np.nan)

    def pooled(self, starts: Array) -> "Moments":
        """The moments of the groups of parts that begin at `starts`."""
        pool = Moments(*(np.add.reduceat(each, starts) for each in self))
        apart = self.mean - np.repeat(pool.mean, np.diff(starts, append=len(self.weight)), axis=0)
        pool.scatter[:] += np.add.reduceat(np.where(self.weight > 0, self.weight * apart**2, 0), starts)
        return pool


# How the rows of one object add up. Other fields are moments, or lists of rows that begin with the number.
POOLING = {"number": np.maximum, "pixels": np.add, "boundary": np.add, "edge": np.logical_or}
POOLING |= {"network": np.logical_or, "least": np.fmin, "most": np.fmax}


@dataclass(frozen=True, eq=False)
class Sums:
    """Every field is in the order of the objects' numbers."""

    rows: dict[str, Array]
    moments: dict[str, Moments]
    lists: dict[str, Array]

    def between(self, first: int, end: int) -> "Sums":
        own = slice(*np.searchsorted(self.rows["number"], [first, end]))
        return Sums(
            {name: column[own].copy() for name, column in self.rows.items()},
            {name: Moments(*(each[own].copy() for each in moments)) for name, moments in self.moments.items()},
            {name: rows[slice(*np.searchsorted(rows[:, 0], [first, end]))].copy() for name, rows in self.lists.items()},
        )

    @classmethod
    def pooled(cls, parts: Sequence["Sums"]) -> "Sums":
        if len(parts) == 1:
            return parts[0]
        number = np.concatenate([part.rows["number"] for part in parts])
        order = np.argsort(number, kind="stable")
        starts = group_starts(number[order])
        rows = {
            name: POOLING[name].reduceat(np.concatenate([part.rows[name] for part in parts])[order], starts)
            for name in parts[0].rows
        }
        moments = {
            name: Moments(*(np.vstack(each)[order] for each in zip(*(p.moments[name] for p in parts), strict=True)))
            for name in parts[0].moments
        }
        lists = {name: _by_number(np.vstack([part.lists[name] for part in parts])) for name in parts[0].lists}
        return cls(rows, {name: each.pooled(starts) for name, each in moments.items()}, lists)


@dataclass(frozen=True, eq=False)
class Measurer:
    """Sums up a window. Objects are taken as runs along the last axis, of which there are far fewer than pixels."""

    geometry: Geometry
    images: Sequence[Image]
    endings: Sequence[str]  # of each channel's columns
    shapes: bool  # for the columns that only objects have
    polygons: bool

    def parts(self, window: Window) -> list[Window]:
        """The tiles in which a window is measured."""
        sides = min((tile_shape(image, 0) for image in self.images), key=prod)
        return [placed(part, window) for part in grid(extent(window), sides)]

    @property
    def tile_bytes(self) -> int:
        return min(prod(tile_shape(image, 0)) for image in self.images) * (
            BYTES + BYTES_PER_CHANNEL * len(self.endings)
        )

    def sums(self, window: Window, frame: Array, labels: Array) -> Sums | None:
        """Sum up the objects from the numbers and the labels of the framed window. None if it holds no object."""
        numbers, classes = np.ascontiguousarray(beside(frame)), np.ascontiguousarray(beside(labels))
        firsts, lengths = runs(numbers, classes)
        if not len(firsts):
            return None
        order = np.argsort(numbers.ravel()[firsts], kind="stable")
        firsts, lengths = firsts[order], lengths[order]
        owner, places = numbers.ravel()[firsts], np.unravel_index(firsts, numbers.shape)
        starts = group_starts(owner)
        rows = {"number": owner[starts], "pixels": np.add.reduceat(lengths, starts)}
        heads = np.column_stack([owner, *(place + side.start for place, side in zip(places, window, strict=True))])
        lists = {"votes": class_votes(np.column_stack([owner, classes.ravel()[firsts], lengths]))}

        pixels, ends = counted_up(firsts, lengths), np.cumsum(rows["pixels"])
        offsets = ends - rows["pixels"]
        channels = [
            _channel_sums(values, offsets, rows["pixels"])
            for image in self.images
            for values in _channels(image.read(window), pixels)
        ]
        weight, total, scatter, least, most = np.array(channels).transpose(1, 2, 0)
        moments = {"values": Moments(weight, total, scatter)}
        rows |= {"least": least, "most": most}
        moments["places"] = self._places(window, heads, lengths).pooled(starts)
        if self.shapes:
            rows["boundary"] = boundary_sizes(frame, rows["number"], window, self.geometry)
            rows["edge"] = np.logical_or.reduceat(at_edge(labels).ravel()[pixels], offsets)
            counts = np.diff(starts, append=len(owner))
            rows["network"] = counts > MOST_RUNS
            lists["runs"] = np.column_stack([heads, lengths]).astype(np.int32)[~np.repeat(rows["network"], counts)]
            lists["hull"] = _by_number(hull_pixels(heads, lengths))
        if self.polygons:
            lists["corners"] = _by_number(outline_corners(frame, window))
        return Sums(rows, moments, lists)

    def _places(self, window: Window, heads: Array, lengths: Array) -> Moments:
        """The variables are each axis, then the sum of each pair of axes, whose variance gives their covariance."""
        spacing, ndim = self.geometry.spacing, len(window)
        positions, thicknesses = (each[heads[:, 1] - window[0].start] for each in self.geometry.slices(window))
        centres = np.column_stack([positions, heads[:, 2:] * np.array(spacing[1:], float)])
        centres[:, -1] += (lengths - 1) / 2 * spacing[-1]
        mix = np.eye(ndim)
        if self.shapes:
            mix = np.column_stack([mix, *(a + b for a, b in combinations(mix, 2))])
        weight = (lengths * thicknesses * prod(spacing[1:]))[:, None]
        along = weight * (lengths[:, None] ** 2 - 1) / 12 * spacing[-1] ** 2
        return Moments(weight, weight * (centres @ mix), along * mix[-1])


def class_votes(votes: Array) -> Array:
    """Rows of (number, class, pixels), with one left for each pair."""
    votes = votes[np.argsort(votes[:, 0] << 32 | votes[:, 1], kind="stable")]
    starts = group_starts(votes[:, 0], votes[:, 1])
    return np.column_stack([votes[starts, :2], np.add.reduceat(votes[:, 2], starts)])


def _channels(block: Block, pixels: Array) -> Array:
    """(channels, pixels), NaN where the image has no value."""
    values = block.values.reshape(-1, block.values.shape[-1]).take(pixels, axis=0).T.astype(float, order="C")
    if block.valid is not None:
        values[:, ~block.valid.ravel()[pixels]] = np.nan
    return values


def _channel_sums(values: Array, offsets: Array, sizes: Array) -> list[Array]:
    missing = np.isnan(values)
    weight = sizes - np.add.reduceat(missing, offsets, dtype=int) if missing.any() else sizes
    total = np.add.reduceat(np.where(missing, 0, values), offsets)
    apart = np.where(missing, 0, values - np.repeat(total / np.maximum(weight, 1), sizes))
    extremes = np.fmin.reduceat(values, offsets), np.fmax.reduceat(values, offsets)
    return [weight, total, np.add.reduceat(apart**2, offsets), *extremes]


def _by_number(rows: Array) -> Array:
    return rows[np.argsort(rows[:, 0], kind="stable")]
