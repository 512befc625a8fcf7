"""Kernels between paintings, and between sets of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from segclust.clustering.distance import point_distances
from segclust.core.image import Array
from segclust.styles.paintings import Painting

Kernel = Callable[[Sequence[Painting], Sequence[Painting]], Array]  # 0..1, and 1 for a painting with itself
BLOCK = 512  # paintings whose kernel values are held at once
TINY = 1e-30  # no similarity is 0, though it may underflow
ROUNDING = 1e-5  # a spread below this is no spread


@dataclass(frozen=True, eq=False)
class Standardiser:
    """One descriptor's vectors, centred and weighed by the library's own statistics."""

    index: int  # of the descriptor
    mean: Array
    unit: Array
    variance: float  # half the library's mean squared distance; 1 if all its paintings are alike

    @classmethod
    def of(cls, library: Sequence[Painting], index: int, unit: Callable[[Array], Array]) -> "Standardiser":
        """Fit to the library's vectors.

        `unit` turns the components' standard deviations into what each is divided by.
        """
        vectors = _vectors(library, index)
        spread = vectors.std(axis=0)
        spread[spread < ROUNDING] = 0
        units = unit(spread)
        units[units == 0] = 1
        return cls(index, vectors.mean(axis=0), units, float(np.square(spread / units).sum()) or 1.0)

    def squared_distances(self, rows: Sequence[Painting], columns: Sequence[Painting]) -> Array:
        a, b = ((_vectors(paintings, self.index) - self.mean) / self.unit for paintings in (rows, columns))
        return point_distances(b, a)


def _vectors(paintings: Sequence[Painting], index: int) -> Array:
    return np.array([painting.vectors[index] for painting in paintings], np.float64)


def in_blocks(kernel: Kernel, rows: Sequence[Painting], columns: Sequence[Painting]) -> Iterator[Array]:
    """The kernel matrix, some rows at a time."""
    for start in range(0, len(rows), BLOCK):
        part = rows[start : start + BLOCK]
        yield np.hstack([kernel(part, columns[at : at + 4 * BLOCK]) for at in range(0, len(columns), 4 * BLOCK)])


def mean_kernel(kernel: Kernel, paintings: Sequence[Painting]) -> float:
    """M(A, A): the mean of the kernel over all pairs of a set, each painting with itself too."""
    return sum(float(block.sum()) for block in in_blocks(kernel, paintings, paintings)) / len(paintings) ** 2


def merge_sets(kernel: Kernel, paintings: Sequence[Painting], threshold: float) -> list[list[int]]:
    """Agglomerative clustering: join the two most similar sets while M(A, B) / sqrt(M(A, A) M(B, B)) > `threshold`."""
    # Sums serve as well as means, because the sizes cancel.
    sums = np.vstack(list(in_blocks(kernel, paintings, paintings)))
    sets = {index: [index] for index in range(len(paintings))}
    similarity = np.clip(sums, TINY, 1).astype(np.float32)
    np.fill_diagonal(similarity, -1)
    while len(sets) > 1:
        keeper, gone = sorted(divmod(int(similarity.argmax()), len(paintings)))
        if max(similarity[keeper, gone], similarity[gone, keeper]) <= threshold:
            break
        sets[keeper] += sets.pop(gone)
        sums[keeper] += sums[gone]
        sums[:, keeper] += sums[:, gone]
        others = [index for index in sets if index != keeper]
        updated = sums[keeper, others] / np.sqrt(sums[keeper, keeper] * sums.diagonal()[others])
        similarity[keeper, others] = similarity[others, keeper] = np.clip(updated, TINY, 1)
        similarity[gone] = similarity[:, gone] = -1
    return [sorted(members) for members in sets.values()]
