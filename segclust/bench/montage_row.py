"""The small pictures of one draw, which a worker sends back for the montage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from segclust.bench.evaluation import numbered
from segclust.bench.references import Reference
from segclust.core.image import Array
from segclust.scores.contingency import Contingency
from segclust.scores.matching import UNMATCHED, best_matching

SIDE = 256


@dataclass(frozen=True, eq=False)
class MontageRow:
    noisy: Array  # (height, width, RGB) uint8
    truth: Array  # (height, width); 0 is not scored, then from 1, dark to bright
    results: list[Array | None]  # for each algorithm, numbered as the truth; None where it failed

    @classmethod
    def of(cls, reference: Reference, noisy: Array, results: Sequence[Array | None]) -> "MontageRow":
        """Take the pictures from a volume's middle slice, at every n-th pixel: averaging would hide the noise."""
        *depth, height, width = reference.clean.shape
        step = slice(None, None, -(-max(height, width) // SIDE))
        shown: Any = (*(size // 2 for size in depth), step, step)
        shares = reference.shares(noisy)[shown]
        rgb = shares if shares.shape[-1] == 3 else shares.mean(-1, keepdims=True).repeat(3, -1)
        rgb = np.minimum(rgb / (np.quantile(rgb, 0.999) or 1), 1)  # a dim image would print as black
        first = reference.truths[0]
        scored = reference.scored(first)
        truth = numbered(first.values[..., 0][scored], reference.clean.values, scored)[0]
        matched = [None if labels is None else _matched(labels, truth)[shown].copy() for labels in results]
        return cls(np.rint(255 * rgb).astype(np.uint8), truth[shown].copy(), matched)


def _matched(labels: Array, truth: Array) -> Array:
    """Each label takes the number of the class that it is scored against. The others follow."""
    table = Contingency.count(labels, truth, (labels > 0) & (truth > 0))
    (present, rows), (classes, columns) = (np.unique(v, return_inverse=True) for v in (table.labels, table.classes))
    partners = best_matching(rows, columns, table.counts)
    numbers = np.zeros(int(labels.max()) + 1, np.uint32)
    numbers[present[partners[partners != UNMATCHED]]] = classes[partners != UNMATCHED]
    spare = np.flatnonzero(numbers == 0)[1:]
    numbers[spare] = int(truth.max()) + 1 + np.arange(len(spare))
    return numbers[labels]
