"""Ranking the schools for each query, or for each group of similar queries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segclust.styles.kernels import in_blocks, merge_sets
from segclust.styles.library import Library
from segclust.styles.paintings import Painting
from segclust.styles.rankers import Ranker

NEAREST = 5


@dataclass(frozen=True, eq=False)
class Neighbour:
    painting: Painting
    style: str
    similarity: float


@dataclass(frozen=True, eq=False)
class StyleMatch:
    query: Painting
    group: int  # from 1; queries of one group share a ranking
    group_size: int
    ranking: list[tuple[str, float]]  # school and similarity, best first
    nearest: list[Neighbour]  # to this query itself, best first


def match(
    ranker: Ranker, library: Library, queries: Sequence[Painting], merge: float | None = None
) -> list[StyleMatch]:
    """One match for each query, in order. With `merge`, sets of queries more similar than that are ranked together."""
    groups = [[index] for index in range(len(queries))] if merge is None else merge_sets(ranker.kernel, queries, merge)
    in_order = [queries[index] for group in groups for index in group]
    rows = (row for block in in_blocks(ranker.kernel, in_order, library.paintings) for row in block)
    matches: dict[int, StyleMatch] = {}
    for number, group in enumerate(groups, 1):
        total, nearest = np.zeros(len(library.paintings)), {}
        for index in group:
            total += (row := next(rows))
            nearest[index] = [
                Neighbour(library.paintings[near], library.names[library.schools[near]], min(float(row[near]), 1))
                for near in np.argsort(-row, kind="stable")[:NEAREST]
            ]
        similarities = ranker.similarities([queries[index] for index in group], total / len(group))
        ranking = sorted(zip(library.names, similarities.tolist(), strict=True), key=lambda pair: -pair[1])
        matches |= {index: StyleMatch(queries[index], number, len(group), ranking, nearest[index]) for index in group}
    return [matches[index] for index in range(len(queries))]
