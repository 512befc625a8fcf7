"""A graph of touching regions, and merging them cheapest first."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array

# A round merges only among this share of the cheapest borders, which keeps close to strict cheapest-first order.
ROUND_SHARE = 0.15
SPECK = 0.01  # a region this much smaller than another barely changes it, so many may join it in one round
SCATTER = np.uint32(2654435761)  # Knuth's multiplicative hash


@dataclass(frozen=True, eq=False)
class RegionGraph:
    """Regions 0..n-1 and their borders. It holds only sums, so merging is adding."""

    area: Array  # (n,) pixels
    sums: Array  # (n, d) whatever describes a region, summed over its pixels
    first: Array  # (borders,) the region on one side
    second: Array  # (borders,) the region on the other; always the greater number
    length: Array  # (borders,) pairs of pixels
    contrast: Array  # (borders,) edge strength, summed along the border

    @classmethod
    def of(cls, regions: Array, sums: Array, edges: Array) -> RegionGraph:
        """The graph of `regions` (rows, columns); `edges` is each pixel's edge strength."""
        first, second, contrast = [], [], []
        for here, there in ((np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])):
            border = regions[here] != regions[there]
            first.append(regions[here][border])
            second.append(regions[there][border])
            contrast.append(np.maximum(edges[here], edges[there])[border])
        a, b = np.concatenate(first), np.concatenate(second)
        borders = _gather_borders(a, b, np.ones(len(a)), np.concatenate(contrast), len(sums))
        return cls(np.bincount(regions.ravel()).astype(np.float32), sums, *borders)

    def __len__(self) -> int:
        return len(self.area)

    @property
    def means(self) -> Array:
        return self.sums / self.area[:, None]

    @property
    def ward_weight(self) -> Array:
        """Per border: times the squared distance between the two means, this is the variance that merging adds."""
        a, b = self.area[self.first], self.area[self.second]
        return a * b / (a + b)

    def joined(self, gone: Array, keeper: Array) -> tuple[RegionGraph, Array]:
        """The graph with each of `gone` added to its `keeper`, which stays, and each region's new number."""
        kept = np.ones(len(self), bool)
        kept[gone] = False
        number = np.cumsum(kept) - 1
        number[gone] = number[keeper]
        area, sums = self.area[kept], self.sums[kept]
        np.add.at(area, number[gone], self.area[gone])
        np.add.at(sums, number[gone], self.sums[gone])
        borders = _gather_borders(number[self.first], number[self.second], self.length, self.contrast, len(area))
        return RegionGraph(area, sums, *borders), number


def _gather_borders(a: Array, b: Array, length: Array, contrast: Array, count: int) -> tuple[Array, ...]:
    """Add up the pieces of border that lie between the same two regions."""
    apart = a != b
    pair = np.minimum(a, b).astype(np.int64) * count + np.maximum(a, b)
    pairs, border = np.unique(pair[apart], return_inverse=True)
    return pairs // count, pairs % count, np.bincount(border, length[apart]), np.bincount(border, contrast[apart])


def region_sums(regions: Array, values: Array) -> Array:
    """Sum `values` (*spatial, channels) over each region, of which -1 is none: (regions, channels), float32."""
    index = regions.ravel() + 1
    columns = [np.bincount(index, values[..., channel].ravel())[1:] for channel in range(values.shape[-1])]
    return np.stack(columns, axis=1).astype(np.float32)


def nearest_valid(valid: Array) -> tuple[Array, ...]:
    """An index that gives each invalid pixel the nearest valid one's value, so that gaps add no edge of their own."""
    if valid.all() or not valid.any():
        return ()
    from scipy.ndimage import distance_transform_edt

    return tuple(distance_transform_edt(~valid, return_distances=False, return_indices=True))


def merge(
    graph: RegionGraph, cost: Callable[[RegionGraph], Array], count: int = 1, limit: float = np.inf
) -> tuple[RegionGraph, Array]:
    """Merge neighbours until `count` regions are left or every border costs more than `limit`.

    Each round joins many pairs that are each other's cheapest neighbour, so thousands of regions take tens of rounds.
    Returns the merged graph and the new number of each of the old regions.
    """
    number = np.arange(len(graph))
    while len(graph) > count and len(graph.first):
        costs = cost(graph)
        # Ties are broken in a scattered order, or a regular pattern would merge one pair a round.
        scattered = np.argsort(np.arange(len(costs), dtype=np.uint32) * SCATTER)
        cheapest = scattered[np.argsort(costs[scattered], kind="stable")][: max(1, int(ROUND_SHARE * len(costs)))]
        cheapest = cheapest[costs[cheapest] <= limit]
        if not len(cheapest):
            break
        gone, keeper = _agreed(graph, cheapest)
        graph, step = graph.joined(gone[: len(graph) - count], keeper[: len(graph) - count])
        number = step[number]
    return graph, number


def _agreed(graph: RegionGraph, borders: Array) -> tuple[Array, Array]:
    """The smaller and the larger region at each of `borders`, cheapest first, that can go in this round."""
    rank, a, b = np.arange(len(borders)), graph.first[borders], graph.second[borders]
    small, large = np.where(graph.area[a] < graph.area[b], (a, b), (b, a))
    best = np.full(len(graph), len(borders))
    np.minimum.at(best, small, rank)
    np.minimum.at(best, large, rank)
    wanted = (best[small] == rank) & ((best[large] == rank) | (graph.area[small] < SPECK * graph.area[large]))
    leaving = np.zeros(len(graph), bool)
    leaving[small[wanted]] = True
    agreed = wanted & ~leaving[large]
    return small[agreed], large[agreed]
