"""Does a class stay near its marks, as an object or a field does, or recur all over, as a tissue or a mineral does?"""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from segclust.core.image import Array
from segclust.segmentation.methods.seeded.marked_pixels import Sample
from segclust.segmentation.methods.seeded.paths import Graph
from segclust.segmentation.methods.seeded.projection import Projection

NOISE_SLACK, FLAT = 0.1, 1e-3  # shares of the noise and of all variance; a smaller spread is as good as none
BLURRED_AWAY = 0.1  # a rise in confusion that is more than chance
HELD_OUT_WEIGHT, CONFUSION_WEIGHT = 1.7, 5
DOUBTED_STROKES = 30  # so that a test on a few strokes counts for little
DOUBTED_MARKS = 12  # so that one confused point among a few counts for little
TINTS, TINT_TRUST = (0, 0.5), (-1.5, 0)  # regions that each have a tint of their own are fields
LEAST_SPREAD = 0.1  # a variance, in units of the noise
BORDER_CONTRASTS, BORDER_TRUST = (1.4, 2.1), (0.7, -0.3)  # paths that meet where there is no edge tell little
ALIKE, TIE_BREAK = (0.8, 1.5), 0.15  # only position can part classes this alike, so it keeps this much say
REGIONS_BELOW, MATERIALS_ABOVE = 0.0, 1.9


def estimate_locality(
    graph: Graph, rows: Array, contrasts: Array, cells: Array, sample: Sample, projection: Projection
) -> float:
    """From 0, where appearance should decide alone, to 1, where the way to the marks matters fully.

    Two rough labellings compete on the sample, whose pixels lie in `cells`: by the nearest class mean, and by the
    cheapest path to a stroke. Appearance earns trust by making more uniform classes and by recognising strokes that
    are held out, and loses it by confusing marked pixels. Paths earn it by meeting on edges, and by making
    classes that differ in the faint features of (features, cells) `rows`.
    """
    classes, marked = sample.classes, sample.marked
    features, noise = _clearest(sample, projection)
    strokes, owners = _strokes(graph, cells[marked], classes[marked])
    nearest, next_nearest = _by_path(graph, graph.costs(contrasts), cells[marked], strokes)
    by_path = np.where(nearest < 0, -1, owners[nearest])
    borders = contrasts[np.not_equal(*by_path[graph.pairs])]
    by_look = _distances(features, sample.class_means(features)).argmin(axis=1)
    by_path = np.where(by_path[cells] < 0, by_look, by_path[cells])
    trust = (
        _uniformity(sample, features, noise, by_path, by_look)
        + np.interp(_volume_ratio(rows[:, cells].T, by_path, by_look), TINTS, TINT_TRUST)
        + HELD_OUT_WEIGHT * _lead(_held_out_errors(features[marked], strokes, owners), owners, next_nearest)
        - CONFUSION_WEIGHT * _confusion(features[marked], classes[marked]) / (1 + DOUBTED_MARKS / marked.sum())
        + (np.interp(borders.mean(), BORDER_CONTRASTS, BORDER_TRUST) if len(borders) else 0)
    )
    least = np.interp(_least_separation(features[marked], classes[marked]), ALIKE, [TIE_BREAK, 0])
    return round(float(np.interp(trust, [REGIONS_BELOW, MATERIALS_ABOVE], [1, least])), 2)


def _least_separation(features: Array, classes: Array) -> float:
    """The gap between the two nearest class means, in standard deviations of the marks along it."""
    means = _means(features, classes)
    gaps = _distances(means, means) + np.diag(np.full(len(means), np.inf))
    line = np.subtract(*means[list(np.unravel_index(gaps.argmin(), gaps.shape))])
    return line @ line / (((features - means[classes]) @ line).std() or 1e-30)


def _uniformity(sample: Sample, features: Array, noise: float, by_path: Array, by_look: Array) -> float:
    """The log of how much more the classes vary, noise aside, when made by paths than when made by appearance."""
    path_spread = _spread(features, by_path)
    # Classes that are more uniform than their own marks are not what the user meant.
    look_spread = max(_spread(features, by_look), _spread(features[sample.marked], sample.classes[sample.marked]))
    floor = NOISE_SLACK * noise + FLAT * features.var(axis=0).sum() + 1e-12
    return np.log((max(path_spread - noise, 0) + floor) / (max(look_spread - noise, 0) + floor))


def _volume_ratio(features: Array, by_path: Array, by_look: Array) -> float:
    """Like `_uniformity`, but a faint direction counts as much as a strong one (the log ratio of Wilks' lambdas)."""
    volumes, dimensions = [], features.shape[1]
    for groups in (by_path, by_look):
        offsets = features - _means(features, groups)[groups]
        volumes.append(np.linalg.slogdet(offsets.T @ offsets / len(offsets) + LEAST_SPREAD * np.eye(dimensions))[1])
    return (volumes[0] - volumes[1]) / np.clip(by_path.max(), 1, dimensions)  # the directions that class means span


def _lead(missed_by_look: Array, owners: Array, next_nearest: Array) -> float:
    """How significantly appearance beats paths at telling a stroke's class from the other strokes."""
    testable = np.bincount(owners) > 1
    missed_by_path = (next_nearest < 0) | (owners[next_nearest] != owners)
    leads = (missed_by_path - missed_by_look)[testable[owners]]
    # A class of one stroke can only win paths, never lose them, which makes the test unfair.
    return leads.sum() / np.sqrt(len(leads) + DOUBTED_STROKES) * testable.mean()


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
