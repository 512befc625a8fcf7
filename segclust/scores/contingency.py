"""The table of how many pixels have each pair of label and true class."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from segclust.core.errors import SegclustError, size_text

CHUNK = 1 << 18  # pixels counted at a time, so that the temporaries stay in cache
DIRECT_RANGE = 1 << 16  # integers that span less than this are their own index, and need no sort
DENSE_CELLS = 1 << 20  # a chunk with more possible pairs than this sorts the pairs that occur


def _no_cells() -> NDArray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Contingency:
    """Only the cells that occur are held, so maps of thousands of regions cost little.

    Tables add up: the table of an image is the sum of the tables of its tiles. `Contingency()` is empty.
    """

    labels: NDArray = field(default_factory=_no_cells)  # (cells,) the label of each cell
    classes: NDArray = field(default_factory=_no_cells)  # (cells,) its value in the truth
    counts: NDArray = field(default_factory=_no_cells)  # (cells,) its pixels
    unknown: int = 0  # further pixels, whose truth is nodata or NaN

    @classmethod
    def count(cls, labels: NDArray, truth: NDArray, known: NDArray | None = None) -> Contingency:
        """Count two maps of one shape, where the truth is `known`. `agreement` leaves out what else is not scored."""
        if labels.shape != truth.shape:
            raise SegclustError(
                f"the labels are {size_text(labels.shape)} but the truth is {size_text(truth.shape)}. "
                "Export both at the same size."
            )
        if known is not None:
            return replace(cls.count(labels[known], truth[known]), unknown=int(np.count_nonzero(~known)))
        if labels.flags.f_contiguous and truth.flags.f_contiguous:  # as NIfTI is: spare two transposing copies
            labels, truth = labels.T, truth.T
        labels, truth = labels.ravel(), truth.ravel()
        starts = range(0, labels.size, CHUNK)
        return _merge([_summed(labels[at : at + CHUNK], truth[at : at + CHUNK]) for at in starts] or [cls()])

    def __add__(self, other: Contingency) -> Contingency:
        return replace(_merge([self, other]), unknown=self.unknown + other.unknown)

    def where(self, keep: NDArray) -> Contingency:
        return Contingency(self.labels[keep], self.classes[keep], self.counts[keep])

    @property
    def pixels(self) -> int:
        return int(self.counts.sum())


def _index(values: NDArray) -> tuple[NDArray, NDArray]:
    """A sorted list that holds every one of `values`, and the place of each in it."""
    if np.can_cast(values.dtype, np.int64) and values.size:
        low, high = int(values.min()), int(values.max())
        if high - low < DIRECT_RANGE:
            return low + np.arange(high - low + 1), np.subtract(values, low, dtype=np.int64)
    distinct = np.unique(values)
    return distinct, np.searchsorted(distinct, values)


def _summed(labels: NDArray, classes: NDArray, counts: NDArray | None = None) -> Contingency:
    """Make the table with each pair once. The pairs given count as one pixel each unless there are `counts`."""
    (label_values, cells), (class_values, columns) = _index(labels), _index(classes)
    width = max(len(class_values), 1)
    cells *= width
    cells += columns
    if len(label_values) * width <= DENSE_CELLS:
        dense = np.bincount(cells, counts)
        cells = np.flatnonzero(dense)
        sums = dense[cells]
    else:
        cells, places = np.unique(cells, return_inverse=True)
        sums = np.bincount(places, counts)
    return Contingency(label_values[cells // width], class_values[cells % width], sums.astype(np.int64))


def _merge(tables: list[Contingency]) -> Contingency:
    return _summed(*map(np.concatenate, zip(*((t.labels, t.classes, t.counts) for t in tables), strict=True)))
