"""Does a class stay near its marks, as an object or a field does, or recur all over, as a tissue or a mineral does?"""

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra

from segclust.image import Array
from segclust.segmentation.marks.paths import Graph

CONFUSION_WEIGHT = 5
DOUBTED_STROKES = 4  # so that a test on two or three strokes counts for little
REGIONS_BELOW, MATERIALS_ABOVE = 0.3, 2.3


def estimate_locality(graph: Graph, costs: Array, cells: Array, classes: Array, features: Array) -> float:
    """From 0, where appearance should decide alone, to 1, where the way to the marks matters fully.

    Two rough labellings compete on a sample of pixels, of which `cells`, `classes` (negative where unmarked) and
    (n, features) are given: by the nearest class mean, and by the cheapest path to a stroke. Appearance earns trust by
    making more uniform classes and by recognising strokes that are held out, and loses it by confusing marked pixels.
    """
    marked, count = classes >= 0, classes.max() + 1
    strokes, owners = _strokes(graph, cells[marked], classes[marked])
    nearest, next_nearest = _by_path(graph, costs, cells[marked], strokes)
    distances = _squared_distances(features, _means(features[marked], classes[marked], count))
    by_look = distances.argmin(axis=1)
    by_path = np.where(nearest[cells] < 0, by_look, owners[nearest[cells]])
    floor = 1e-3 * features.var(axis=0).sum() + 1e-12
    uniformity = np.log((_spread(features, by_path, count) + floor) / (_spread(features, by_look, count) + floor))
    confusion = _means((by_look != classes)[marked, None], classes[marked], count).mean()

    tested = np.bincount(owners)[owners] > 1
    missed_by_path = (next_nearest < 0) | (owners[next_nearest] != owners)
    missed_by_look = _held_out_errors(features[marked], distances[marked], strokes, owners)
    lead = (missed_by_path - missed_by_look)[tested].sum() / np.sqrt(tested.sum() + DOUBTED_STROKES)
    lead *= np.mean(np.bincount(owners) > 1)  # a class of one stroke can only win paths, never lose them

    trust = uniformity + lead - CONFUSION_WEIGHT * confusion
    return round(float(np.interp(trust, [REGIONS_BELOW, MATERIALS_ABOVE], [1, 0])), 2)


def _strokes(graph: Graph, cells: Array, classes: Array) -> tuple[Array, Array]:
    """The stroke of each marked pixel, and the class of each stroke. A stroke is a run of touching marked cells."""
    painted = np.full(graph.valid.size, -1)
    painted[cells] = classes
    first, second = painted[graph.pairs]
    joined = graph.matrix((first == second) & (first >= 0)).copy()
    joined.eliminate_zeros()
    runs = connected_components(joined, directed=False)[1]
    found, strokes = np.unique(classes * graph.valid.size + runs[cells], return_inverse=True)
    return strokes, found // graph.valid.size


def _by_path(graph: Graph, costs: Array, cells: Array, strokes: Array) -> tuple[Array, Array]:
    """The nearest stroke to each cell, and the nearest other stroke to each stroke; -1 where there is no way."""
    distances, _, sources = dijkstra(
        graph.matrix(costs.astype(float)), indices=np.unique(cells), min_only=True, return_predecessors=True
    )
    stroke_at = np.full(graph.valid.size + 1, -1)
    stroke_at[cells] = strokes
    nearest = stroke_at[np.maximum(sources, -1)]
    # The cheapest way from a stroke to any other crosses the border of its own territory.
    crossing = np.flatnonzero(nearest[graph.pairs[0]] != nearest[graph.pairs[1]])
    crossing = crossing[np.argsort(distances[graph.pairs[:, crossing]].sum(axis=0) + costs[crossing], kind="stable")]
    sides = nearest[graph.pairs[:, crossing]].T
    bordered, cheapest = np.unique(sides, return_index=True)
    next_nearest = np.full(strokes.max() + 1, -1)
    next_nearest[bordered] = sides[:, ::-1].ravel()[cheapest]
    return nearest, next_nearest


def _held_out_errors(features: Array, distances: Array, strokes: Array, owners: Array) -> Array:
    """The share of each stroke that is nearest to a wrong mean, when its class's mean is taken without it."""
    classes, sizes = owners[strokes], np.bincount(strokes)[:, None]
    totals = np.bincount(classes)[owners, None]
    sums = _means(features, classes, owners.max() + 1)[owners] * totals - _means(features, strokes, len(owners)) * sizes
    others = sums / np.maximum(totals - sizes, 1)
    distances[np.arange(len(classes)), classes] = np.square(features - others[strokes]).sum(axis=1)
    return _means((distances.argmin(axis=1) != classes)[:, None], strokes, len(owners))[:, 0]


def _means(values: Array, groups: Array, count: int) -> Array:
    sums = np.column_stack([np.bincount(groups, column, count) for column in values.T])
    return sums / np.maximum(np.bincount(groups, minlength=count), 1)[:, None]


def _spread(features: Array, groups: Array, count: int) -> float:
    return float(np.square(features - _means(features, groups, count)[groups]).sum(axis=1).mean())


def _squared_distances(points: Array, centres: Array) -> Array:
    return np.square(points, dtype=float).sum(axis=1)[:, None] - 2 * points @ centres.T + np.square(centres).sum(axis=1)
