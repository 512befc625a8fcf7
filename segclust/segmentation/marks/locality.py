"""Does a class stay near its marks, as an object or a field does, or recur all over, as a tissue or a mineral does?"""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from segclust.image import Array
from segclust.segmentation.marked import Sample
from segclust.segmentation.marks.paths import Graph
from segclust.segmentation.marks.space import Projection

NOISE_SLACK, FLAT = 0.1, 1e-3  # shares of the noise and of all variance; a smaller spread is as good as none
BLURRED_AWAY = 0.1  # a rise in confusion that is more than chance
CONFUSION_WEIGHT = 5
DOUBTED_STROKES = 4  # so that a test on two or three strokes counts for little
REGIONS_BELOW, MATERIALS_ABOVE = 0.2, 2.0


def estimate_locality(graph: Graph, costs: Array, cells: Array, sample: Sample, projection: Projection) -> float:
    """From 0, where appearance should decide alone, to 1, where the way to the marks matters fully.

    Two rough labellings compete on the sample, whose pixels lie in `cells`: by the nearest class mean, and by the
    cheapest path to a stroke. Appearance earns trust by making more uniform classes and by recognising strokes that
    are held out, and loses it by confusing marked pixels.
    """
    classes, marked = sample.classes, sample.marked
    features, noise = _clearest(sample, projection)
    strokes, owners = _strokes(graph, cells[marked], classes[marked])
    nearest, next_nearest = _by_path(graph, costs, cells[marked], strokes)
    by_look = _distances(features, sample.class_means(features)).argmin(axis=1)
    by_path = np.where(nearest[cells] < 0, by_look, owners[nearest[cells]])

    # Classes that are more uniform than their own marks are not what the user meant.
    spreads = _spread(features, by_path), max(_spread(features, by_look), _spread(features[marked], classes[marked]))
    floor = NOISE_SLACK * noise + FLAT * features.var(axis=0).sum() + 1e-12
    path_spread, look_spread = (max(spread - noise, 0) + floor for spread in spreads)

    tested = np.bincount(owners)[owners] > 1
    missed_by_path = (next_nearest < 0) | (owners[next_nearest] != owners)
    missed_by_look = _held_out_errors(features[marked], strokes, owners)
    lead = (missed_by_path - missed_by_look)[tested].sum() / np.sqrt(tested.sum() + DOUBTED_STROKES)
    lead *= np.mean(np.bincount(owners) > 1)  # a class of one stroke can only win paths, never lose them

    trust = np.log(path_spread / look_spread) + lead - CONFUSION_WEIGHT * _confusion(features[marked], classes[marked])
    return round(float(np.interp(trust, [REGIONS_BELOW, MATERIALS_ABOVE], [1, 0])), 2)


def _clearest(sample: Sample, projection: Projection) -> tuple[Array, float]:
    """The sample's (n, features) and the variance of their noise: softened, unless that blurs marked detail away."""
    sharp, softened = (projection(values.T).T for values in (sample.values, sample.softened))
    before, after = (_confusion(each[sample.marked], sample.classes[sample.marked]) for each in (sharp, softened))
    return (sharp, 0) if after > before + BLURRED_AWAY else (softened, sample.noise_left(sharp - softened))


def _confusion(features: Array, classes: Array) -> float:
    """The share of a class's marks that are nearer to another's mean, averaged over the classes."""
    wrong = _distances(features, _means(features, classes)).argmin(axis=1) != classes
    return float(_means(wrong[:, None], classes).mean())


def _strokes(graph: Graph, cells: Array, classes: Array) -> tuple[Array, Array]:
    """The stroke of each marked pixel, and the class of each stroke. A stroke is a run of touching marked cells."""
    painted = np.full(graph.valid.size, -1)
    painted[cells] = classes
    found, strokes = np.unique(classes * graph.valid.size + graph.runs(painted)[cells], return_inverse=True)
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


def _held_out_errors(features: Array, strokes: Array, owners: Array) -> Array:
    """The share of each stroke that is nearest to a wrong mean, when its class's mean is taken without it."""
    classes, sizes = owners[strokes], np.bincount(strokes)[:, None]
    means, totals = _means(features, classes), np.bincount(classes)[owners, None]
    others = (means[owners] * totals - _means(features, strokes) * sizes) / np.maximum(totals - sizes, 1)
    distances = _distances(features, means)
    distances[np.arange(len(classes)), classes] = np.square(features - others[strokes]).sum(axis=1)
    return _means((distances.argmin(axis=1) != classes)[:, None], strokes)[:, 0]


def _means(values: Array, groups: Array) -> Array:
    sums = np.column_stack([np.bincount(groups, column) for column in values.T])
    return sums / np.maximum(np.bincount(groups), 1)[:, None]


def _spread(features: Array, groups: Array) -> float:
    return float(np.square(features - _means(features, groups)[groups]).sum(axis=1).mean())


def _distances(points: Array, centres: Array) -> Array:
    """(n, centres), squared."""
    return np.square(points, dtype=float).sum(axis=1)[:, None] - 2 * points @ centres.T + np.square(centres).sum(axis=1)
