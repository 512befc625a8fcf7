"""The region adjacency graph of a foreground's pieces, with sums that add up when two pieces merge."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from segclust.core.image import Array
from segclust.objects.morphology import faces
from segclust.objects.shapes import Shapes, raw_moments


class Planes(NamedTuple):
    """What is summed over the pieces and their borders. Each has the patch's shape."""

    valid: Array
    filled: Array  # the holes that were filled
    shade: Array  # the image, so that the background is 0 and the foreground 1
    smooth: Array  # the same, blurred
    edges: Array  # its gradient's length
    valleys: Array  # how far its Laplacian exceeds that of the texture
    distance: Array  # to the background
    relief: Array  # whose watershed gave the pieces
    brightest: float  # the shade from which a pixel is clipped
    noise: float  # its standard deviation


class PieceSums(NamedTuple):
    size: Array
    shade: Array
    smooth_squares: Array
    edges: Array
    distance: Array
    clipped: Array
    filled: Array
    outline: Array  # towards the background; the next three are summed along it
    outline_shade: Array
    outline_edges: Array
    outline_edge_squares: Array
    cut_off: Array  # the outline towards what is not seen


class BorderSums(NamedTuple):
    size: Array
    shade: Array
    edges: Array
    valleys: Array


@dataclass(frozen=True, eq=False)
class PieceGraph:
    """Pieces are numbered from 1 along the last axis, and 0 is the background. Borders lie along the last axis too."""

    ndim: int
    noise: float
    moments: Array
    sums: PieceSums
    peaks: Array  # the greatest distance and relief in each piece
    pairs: Array  # (2, borders); the smaller piece comes first
    borders: BorderSums
    saddles: Array  # the greatest distance and relief on each border
    clumps: Array  # for each piece, the radius and the misfit of the connected part that it lies in

    @classmethod
    def of(cls, pieces: Array, planes: Planes, spacing: Array) -> "PieceGraph":
        count, flat = int(pieces.max()) + 1, pieces.ravel()
        valid, filled, shade, smooth, edges, valleys, distance, relief = (plane.ravel() for plane in planes[:-2])
        at = np.flatnonzero(flat > 0)
        owner, shades, distances = flat[at].astype(np.intp), shade[at], distance[at]
        moments, peaks = raw_moments(pieces, spacing, count), _maxima(owner, [distances, relief[at]], count)
        inner = [np.bincount(owner, values, count) for values in (shades, np.square(smooth[at]), edges[at], distances)]
        inner += [np.bincount(owner[among], minlength=count) for among in (shades >= planes.brightest, filled[at])]

        one, other, size = faces(pieces, spacing)
        low, high = np.minimum(flat[one], flat[other]), np.maximum(flat[one], flat[other]).astype(np.intp)
        seen, between = valid[one] & valid[other], low > 0
        level, strength = (smooth[one] + smooth[other]) / 2, (edges[one] + edges[other]) / 2
        outline = size * (seen & ~between)
        outer = [np.bincount(high, outline * values, count) for values in (1, level, strength, strength**2)]
        cut_off = np.bincount(high, size * ~seen, count).astype(float)
        for axis, side in enumerate(spacing):
            cut_off += np.bincount(pieces.take([0, -1], axis).ravel(), minlength=count) * (spacing.prod() / side)
        sums = PieceSums._make([moments[0], *(each * spacing.prod() for each in inner), *outer, cut_off])

        one, other, size = one[between], other[between], size[between]
        along = (1, level[between], strength[between], (valleys[one] + valleys[other]) / 2)
        saddles = np.array([np.maximum(plane[one], plane[other]) for plane in (distance, relief)])
        pairs, borders = np.array([low[between], high[between]]), BorderSums(*(size * values for values in along))
        pairs, borders, saddles = _pooled(pairs, borders, saddles, sums.size)
        links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(count, count))
        clump = connected_components(links, directed=False)[1]
        whole = Shapes.of(np.array([np.bincount(clump, each) for each in moments]), pieces.ndim)
        clumps = np.array([whole.radius, whole.misfit])[:, clump]
        return cls(pieces.ndim, planes.noise, moments, sums, peaks, pairs, borders, saddles, clumps)

    @property
    def count(self) -> int:
        """The number of pieces, with the background."""
        return len(self.sums.size)

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes.of(self.moments, self.ndim)

    @cached_property
    def cuts(self) -> Array:
        """How much of each piece's outline lies towards other pieces."""
        return np.bincount(self.pairs.ravel(), np.tile(self.borders.size, 2), self.count)

    @cached_property
    def perimeter(self) -> Array:
        return (self.cuts + self.sums.outline + self.sums.cut_off).clip(min=1)

    def renumbered(self, numbers: Array) -> "PieceGraph":
        """Pieces that get the same number are merged."""
        count = int(numbers.max()) + 1
        moments = np.array([np.bincount(numbers, each, count) for each in self.moments])
        sums = PieceSums(*(np.bincount(numbers, each, count) for each in self.sums))
        pairs = numbers[self.pairs]
        apart = pairs[0] != pairs[1]
        borders = BorderSums(*(each[apart] for each in self.borders))
        pooled = _pooled(pairs[:, apart], borders, self.saddles[:, apart], sums.size)
        clumps = np.empty((2, count))
        clumps[:, numbers] = self.clumps
        return PieceGraph(
            self.ndim, self.noise, moments, sums, _maxima(numbers, list(self.peaks), count), *pooled, clumps
        )

    def merged(self, score: Callable[["PieceGraph"], Array]) -> tuple["PieceGraph", Array]:
        """Merge across the borders of positive score until none is left. Also gives each piece's new number."""
        graph, numbers = self, np.arange(self.count)
        while graph.pairs.size and ((scores := score(graph)) > 0).any():
            step = graph.one_round(scores)
            graph, numbers = graph.renumbered(step), step[numbers]
        return graph, numbers

    def one_round(self, scores: Array) -> Array:
        """New numbers, by which a piece joins its best larger neighbour, unless a smaller one is about to join it."""
        wanted = np.flatnonzero(scores > 0)
        small, large = self.pairs[:, wanted[np.argsort(-scores[wanted], kind="stable")]]
        small, best = np.unique(small, return_index=True)
        into = np.arange(self.count)
        into[small] = large[best]
        into[large[best]] = large[best]
        return (np.cumsum(into == np.arange(self.count)) - 1)[into]


def _maxima(owner: Array, rows: list[Array], count: int) -> Array:
    maxima = np.zeros((len(rows), count), np.float32)
    for highest, values in zip(maxima, rows, strict=True):
        np.maximum.at(highest, owner, values)
    return maxima


def _pooled(pairs: Array, borders: BorderSums, saddles: Array, sizes: Array) -> tuple[Array, BorderSums, Array]:
    """One border for each pair of pieces."""
    keys, index = np.unique(pairs.min(axis=0) * len(sizes) + pairs.max(axis=0), return_inverse=True)
    pairs = np.array(np.divmod(keys, len(sizes)))
    pairs = np.where(sizes[pairs[0]] <= sizes[pairs[1]], pairs, pairs[::-1])
    return pairs, BorderSums(*(np.bincount(index, each) for each in borders)), _maxima(index, list(saddles), len(keys))
