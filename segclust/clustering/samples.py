"""Weighted samples: what a c-means variant clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile
from operator import iadd

import numpy as np

from segclust.core.image import Array

FEW_ROWS = 5  # for so few, dot products are faster than a matrix product
CHUNK_VALUES = 2**18  # classes x samples whose distances stay in cache

Tap = tuple[int, float | Array]  # point k brings the sample in column start + k, with this weight (or its k-th)


@dataclass(frozen=True, eq=False)
class Samples:
    """A chunk of points, each of which brings one weighted sample for every tap.

    Taps may overlap, as those of neighbouring pixels do: each column's distances are then computed only once.
    """

    table: Array  # (channels + 2, columns): the values, ones and squared lengths, so that distances are one product
    taps: Sequence[Tap]
    size: int
    counts: Array | None = None  # (size,) how many times each point occurs

    @classmethod
    def of(cls, parts: Sequence[Array], taps: Sequence[Tap], size: int, counts: Array | None = None) -> "Samples":
        """Build the samples from (channels, columns) arrays of one float type, laid side by side."""
        table = np.empty((len(parts[0]) + 2, sum(part.shape[1] for part in parts)), parts[0].dtype)
        values = np.concatenate(parts, axis=1, out=table[:-2])
        table[-2] = 1
        np.einsum("pn,pn->n", values, values, out=table[-1])
        return cls(table, taps, size, None if counts is None else counts.astype(table.dtype))

    @property
    def values(self) -> Array:
        return self.table[:-2]

    def gather(self, columns: Array) -> Array:
        return gather(columns, self.taps, self.size)

    def sums(self, weights: Array) -> Array:
        """The values' sums under (..., columns) weights, then the weights' own: (..., channels + 1)."""
        rows = self.table[:-1]
        return np.vecdot(weights[..., None, :], rows) if len(rows) <= FEW_ROWS else weights @ rows.T

    def scatter(self, shares: Array) -> Array:
        """The transpose of `gather`: each column's weighted sum of (..., size)."""
        width = self.table.shape[1]
        apart = sorted(start for start, _ in self.taps) == list(range(0, width, self.size))
        columns = (np.empty if apart else np.zeros)((*shares.shape[:-1], width), shares.dtype)
        weighted, last = shares, None
        for start, weight in self.taps:
            part = columns[..., start : start + self.size]
            if apart:
                np.multiply(shares, weight, out=part)
                continue
            if not _same(weight, last):
                weighted, last = shares * weight, weight
            part += weighted
        return columns


def gather(columns: Array, taps: Sequence[Tap], size: int) -> Array:
    """Each point's weighted sum of (..., columns). The result may be a view of `columns`."""
    (total, unit), *rest = ((columns[..., start : start + size], weight) for start, weight in reversed(taps))
    if not rest and _same(unit, 1.0):
        return total
    # The last taps often share a weight, as a window's neighbours do: sum those first and multiply once.
    alike = [part for part, _ in takewhile(lambda tap: _same(tap[1], unit), rest)]
    total = (reduce(iadd, alike, total.copy()) if alike else total) * unit
    for part, weight in rest[len(alike) :]:
        total += part if _same(weight, 1.0) else part * weight
    return total


def _same(weight: float | Array, other: float | Array | None) -> bool:
    return isinstance(weight, float) and isinstance(other, float) and weight == other


def chunk_size(clusters: int, channels: int, columns_per_point: int = 1) -> int:
    return max(256, CHUNK_VALUES // (max(clusters, channels // 2, 3) * columns_per_point))


def stretches(total: int, most: int) -> list[slice]:
    """Cut range(total) into equal stretches of at most `most`."""
    step = -(-total // -(-total // most)) if total else 1
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def plain(points: Array, clusters: int, counts: Array | None = None) -> list[Samples]:
    """Chunks of (n, channels) points that bring only themselves. Centre float32 points first."""
    return [
        Samples.of([points[part].T], [(0, 1.0)], part.stop - part.start, None if counts is None else counts[part])
        for part in stretches(len(points), chunk_size(clusters, points.shape[1]))
    ]
