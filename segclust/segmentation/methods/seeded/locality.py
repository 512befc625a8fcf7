"""Does a class stay near its marks, as an object or a field does, or recur all over, as a tissue or a mineral does?"""

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.special import expit

from segclust.clustering.kmeans import class_means
from segclust.clustering.pca import second_moment
from segclust.core.classwise import largest, softmax
from segclust.core.image import Array
from segclust.segmentation.methods.seeded.marked_pixels import MarkedPixels
from segclust.segmentation.methods.seeded.paths import Graph
from segclust.segmentation.methods.seeded.regions import GrownRegions

SURE = 0.7  # a lead in probability
DOUBTED_STROKES = 30  # so that a test on a few strokes counts for little
LEAST_SPREAD = 0.1  # a variance, in units of the noise
WEIGHTS = np.array([-1.1, -1.52, -1.47, -2.06, 0.86, -0.88])  # of the signs; from scripts/fit_locality.py
MARGIN = 0.1  # an estimate this near to 0 or 1 is taken as that, which spares the other account's work


def locality_of(signs: Array, weights: Array = WEIGHTS) -> float:
    """A logistic function of the signs: 0 where appearance decides alone, 1 where only the way to the marks matters."""
    return float(np.interp(expit(weights @ signs), [MARGIN, 1 - MARGIN], [0, 1]))


def locality_signs(regions: GrownRegions, sample: MarkedPixels, by_look: Array, accuracy: Array) -> Array:
    """The evidence on whether the classes are regions, and a constant 1.

    `by_look` is the sample's (classes, n) logits by appearance, and `accuracy` each class's on held-out marks.
    """
    graph, cells, by_region, marked = regions.graph, regions.cells, regions.logits, sample.marked
    strokes, owners = _strokes(graph, cells[marked], sample.classes[marked])
    next_nearest = _next_nearest(graph, graph.costs(regions.contrasts), cells[marked], strokes)
    testable = (np.bincount(owners) > 2)[owners]  # two marks tend to lie at the far ends of one region
    missed_by_path = (next_nearest < 0) | (owners[next_nearest] != owners)
    missed_by_look = (1 - np.nan_to_num(accuracy, nan=1))[owners]
    leads = (missed_by_path - missed_by_look)[testable]
    signs = [
        np.log(_denied(by_look[:, ~marked], by_region[:, ~marked]) + 0.01),
        leads.sum() / np.sqrt(len(leads) + DOUBTED_STROKES) * testable.mean(),  # appearance's lead over paths
        _volume(regions.rows[:, cells], by_region) - _volume(regions.rows[:, cells], by_look),
        np.log(len(owners) / len(by_look)),  # people mark a material in many places, and a thing in few
        np.log(len(by_look)),
        1,
    ]
    return np.array(signs)


def _denied(by_look: Array, by_region: Array) -> float:
    """The share of a class that appearance is sure of and regions deny, such as all the unmarked nuclei."""
    if not by_look.size:
        return 0
    probabilities, classes = softmax(by_look), largest(by_look)
    denied = probabilities.max(0) - np.take_along_axis(probabilities, largest(by_region)[None], 0)[0] > SURE
    sizes = np.bincount(classes)
    return float((np.bincount(classes, denied)[sizes > 0] / sizes[sizes > 0]).mean())


def _volume(features: Array, logits: Array) -> float:
    """The log of the scatter within classes (Wilks' lambda). Fields each have a tint of their own, however faint."""
    classes, count = largest(logits), len(logits)
    offsets = features - class_means(features, classes, np.zeros((count, len(features))))[classes].T
    spanned = np.clip(count - 1, 1, len(features))  # the directions in which class means can differ
    return float(np.linalg.slogdet(second_moment(offsets) + LEAST_SPREAD * np.eye(len(features)))[1] / spanned)


def _strokes(graph: Graph, cells: Array, classes: Array) -> tuple[Array, Array]:
    """The stroke of each marked pixel, and the class of each stroke. A stroke is a run of touching marked cells."""
    painted = np.full(graph.valid.size, -1)
    painted[cells] = classes
    found, strokes = np.unique(classes * graph.valid.size + graph.runs(painted)[cells], return_inverse=True)
    return strokes, found // graph.valid.size


def _next_nearest(graph: Graph, costs: Array, cells: Array, strokes: Array) -> Array:
    """The nearest other stroke to each stroke; -1 where there is no way."""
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
    return next_nearest
