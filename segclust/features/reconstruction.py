"""Grey-level reconstruction by dilation, in whole-array steps.

A seed spreads along any path, but no higher than the path's lowest point. A pixel that can climb to a peak is as well
connected as that peak, up to its own height, so pixels are gathered into hills and hills into ever larger ranges, as in
Boruvka's algorithm. That work depends on the ceiling alone, so it serves any number of seeds.
"""

from itertools import product

import numpy as np

from segclust.core.image import Array, Window


class Ceiling:
    """An N-D relief under which seeds spread to all touching pixels, diagonal ones too."""

    def __init__(self, relief: Array) -> None:
        hill = _hills(relief)
        self._shape = relief.shape
        self._levels = [(hill.ravel(), relief.ravel())]  # each node's group, and the height of its way into that group
        first, second, height = _passes(hill, relief)
        count = int(hill.max()) + 1
        while len(height):
            group, best = _joined_by_highest_pass(count, first, second, height)
            self._levels.append((group, best))
            first, second, count = group[first], group[second], int(group.max()) + 1
            apart = np.flatnonzero(first != second)
            first, second, height = first[apart], second[apart], height[apart]

    def reconstruct(self, seed: Array) -> Array:
        """`seed` is float, and nowhere above the relief."""
        seeds = [seed.ravel()]
        for group, height in self._levels:
            seeds.append(np.full(group.max() + 1, -np.inf, seed.dtype))
            np.maximum.at(seeds[-1], group, np.minimum(seeds[-2], height))
        level = seeds.pop()
        for group, height in reversed(self._levels):
            level = np.maximum(seeds.pop(), np.minimum(level[group], height))
        return level.reshape(self._shape)


def roots(parent: Array) -> Array:
    """Where each chain of `parent` ends. Every pass doubles the distance covered."""
    while not np.array_equal(further := parent.take(parent), parent):
        parent = further
    return parent


def _groups(parent: Array) -> Array:
    """The trees of `parent`, numbered from 0."""
    return (np.cumsum(parent == np.arange(len(parent)), dtype=np.int32) - 1).take(roots(parent))


def overlap(shape: tuple[int, ...], move: tuple[int, ...]) -> tuple[Window, Window]:
    """The pixels that have another one `move` away, and those others."""
    here = tuple(slice(max(-m, 0), size - max(m, 0)) for m, size in zip(move, shape, strict=True))
    return here, tuple(slice(axis.start + m, axis.stop + m) for m, axis in zip(move, here, strict=True))


def _neighbours(shape: tuple[int, ...]) -> list[tuple[Window, Window, int]]:
    """Windows of each pixel and of a later neighbour, and the flat step between them."""
    strides = np.cumprod((1, *shape[:0:-1]))[::-1]
    later = (move for move in product((-1, 0, 1), repeat=len(shape)) if move > (0,) * len(shape))
    return [(*overlap(shape, move), int(strides @ move)) for move in later]


def _hills(relief: Array) -> Array:
    """Pixels that climb to the same peak. On level ground they move only to later pixels, so none goes in circles."""
    highest, move = relief.copy(), np.zeros(relief.shape, np.int32)
    for here, there, step in _neighbours(relief.shape):
        for own, other, way, beats in ((here, there, step, np.greater_equal), (there, here, -step, np.greater)):
            move[own] += beats(relief[other], highest[own]) * (np.int32(way) - move[own])
            np.maximum(highest[own], relief[other], out=highest[own])
    return _groups(np.arange(relief.size) + move.ravel()).reshape(relief.shape)


def _passes(hill: Array, relief: Array) -> list[Array]:
    """For touching pixels of two hills: those hills, and the lower of the two heights."""
    found = []
    for here, there, step in _neighbours(relief.shape):
        apart = np.zeros(relief.shape, bool)
        np.not_equal(hill[here], hill[there], out=apart[here])
        at = np.flatnonzero(apart)
        found.append((hill.take(at), hill.take(at + step), np.minimum(relief.take(at), relief.take(at + step))))
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def _joined_by_highest_pass(count: int, first: Array, second: Array, height: Array) -> tuple[Array, Array]:
    """Each node's group once it has joined the neighbour beyond its highest pass, and that pass's height."""
    best, parent = np.full(count, -np.inf, height.dtype), np.zeros(count, np.int32)
    np.maximum.at(best, first, height)
    np.maximum.at(best, second, height)
    for own, other in ((first, second), (second, first)):
        chosen = np.flatnonzero(height == best[own])
        np.maximum.at(parent, own[chosen], other[chosen])  # with ties to the highest number, only pairs go in circles
    nodes = np.arange(count)
    return _groups(np.where(parent[parent] == nodes, np.minimum(parent, nodes), parent)), best
