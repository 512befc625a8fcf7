"""The one-to-one matching of labels to true classes under which most pixels are right."""

import numpy as np
from numpy.typing import NDArray

UNMATCHED = -1


def best_matching(rows: NDArray, columns: NDArray, counts: NDArray) -> NDArray:
    """The row matched to each column of a table given by its non-zero cells, or UNMATCHED where rows run out.

    Every row and every column, numbered from 0, must have a cell.
    """
    height, width = int(rows.max()) + 1, int(columns.max()) + 1
    # Where no two columns want the same row, nothing can do better, and SciPy need not be loaded.
    order = np.lexsort((-counts, columns))
    favourites = rows[order[np.searchsorted(columns[order], np.arange(width))]]
    if len(np.unique(favourites)) == width:
        return favourites

    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    # The solver must match every column along an edge, so each gets a spare row of its own that holds no pixels.
    spare = np.arange(width)
    edges = np.concatenate([columns, spare]), np.concatenate([rows, height + spare])
    weights = np.concatenate([counts, np.zeros(width)]) + 1
    graph = csr_array((weights, np.array(edges, np.int32)))
    partners = min_weight_full_bipartite_matching(graph, maximize=True)[1].astype(np.int64)
    alone, free = np.flatnonzero(partners >= height), np.setdiff1d(np.arange(height), partners)
    partners[alone] = np.concatenate([free, np.full(len(alone), UNMATCHED)])[: len(alone)]
    return partners
