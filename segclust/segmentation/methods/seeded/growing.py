"""Classes as regions: each spreads from its marks until it meets an edge, helped by how it looks."""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import dijkstra

from segclust.clustering.mixture import Mixture, log_odds, pooled_covariance
from segclust.core.classwise import softmax
from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.segmentation.methods.seeded.paths import Graph

EMPHASIS = 3  # of the directions between classes, against all directions together
PARTS, POOLING, ROUNDNESS = 8, 5, 0.05  # of a class's mixture
MARKED_EXAMPLES, GROWN_EXAMPLES = 180, 420
FEWEST_EXAMPLES, WITHIN_REACH = 24, 10  # cells, and the cost of a path that has crossed no clear edge
CHANGE_COST = 10  # of a step from the look of one class to another's
NEARNESS = 3.5  # the odds of a class fall with this power of the distance from its marks
AT_HAND = 0.02  # of the mean distance; anything nearer counts as that near
STRAY_COST = 2  # in log odds
BOND_DECAY, WEAKEST_BOND = 1.5, 1e-3  # a bond is exp(-decay x contrast^2), and never quite breaks
DIFFUSION_STEPS, FIDELITY = 15, 0.1  # the weight of a cell's own evidence, against its bonds
AGREEMENT_STEPS, AGREEMENT = 5, 3  # in log odds, for each unit of bond
TEMPERATURE = 4  # neighbours repeat each other's evidence, which would make every membership 0 or 1


def grow_regions(graph: Graph, features: Array, contrasts: Array, seeds: list[Array]) -> Array:
    """(classes, cells) memberships, from (features, cells) and the cells that hold each class's marks."""
    bonds = graph.matrix((np.exp(-np.minimum(BOND_DECAY * contrasts**2, 20)) + WEAKEST_BOND) / graph.lengths)
    bonds *= 8 / (3**graph.valid.ndim - 1)  # a cell of a volume has more neighbours, but no more pull
    probabilities = _appearance(features, _widened(graph, contrasts, seeds))
    nearness = _nearness(graph, contrasts, probabilities, seeds)
    classes = np.where(graph.valid.ravel(), _smoothed(log_odds(probabilities) + nearness, bonds).argmax(axis=0), -1)

    # Once more, with appearance learned from the regions that hold marks, and with doubt about the others.
    stray = _strays(graph, classes, seeds)
    nearness[classes[stray], stray] -= STRAY_COST
    classes[stray] = -1
    probabilities = _appearance(features, [_examples(own, np.flatnonzero(classes == k)) for k, own in enumerate(seeds)])
    return softmax(_smoothed(log_odds(probabilities) + nearness, bonds) / TEMPERATURE)


def emphasised(features: Array, seeds: list[Array]) -> Array:
    """Stretch (features, cells) along Fisher's discriminants, so that edges between classes stand out from others."""
    marked = [features[:, cells] for cells in seeds]
    means = np.column_stack([own.mean(axis=1) for own in marked])
    between = np.atleast_2d(np.cov(np.linalg.solve(pooled_covariance(marked, ROUNDNESS), means)))
    stretch = np.eye(len(between)) + EMPHASIS * len(between) * between / (np.trace(between) or 1)
    return np.linalg.cholesky(stretch).T.astype(np.float32) @ features


def _widened(graph: Graph, contrasts: Array, seeds: list[Array]) -> list[Array]:
    """A few points cannot show how a class varies, so they are joined by the cells that are cheapest to reach."""
    if min(map(len, seeds)) >= FEWEST_EXAMPLES:
        return seeds
    matrix, marked = graph.matrix(graph.costs(contrasts).astype(float)), np.unique(np.concatenate(seeds))
    distances, _, sources = dijkstra(
        matrix, indices=marked, min_only=True, return_predecessors=True, limit=WITHIN_REACH
    )
    near = np.argsort(distances, kind="stable")[: np.count_nonzero(np.isfinite(distances))]
    return [near[np.isin(sources[near], own)][: max(FEWEST_EXAMPLES, len(own))] for own in seeds]


def _strays(graph: Graph, classes: Array, seeds: list[Array]) -> Array:
    """The cells of regions that hold no mark of their own class."""
    runs = graph.runs(classes)
    anchored = np.concatenate([runs[own[classes[own] == k]] for k, own in enumerate(seeds)])
    return np.flatnonzero((classes >= 0) & ~np.isin(runs, anchored))


def _appearance(features: Array, examples: list[Array]) -> Array:
    return Mixture.of([features[:, cells] for cells in examples], PARTS, POOLING, ROUNDNESS).probabilities(features)


def _examples(marked: Array, grown: Array) -> Array:
    """Cells of both kinds in a fixed proportion, repeated where there are too few."""
    kinds = ((marked, MARKED_EXAMPLES), (grown if len(grown) else marked, GROWN_EXAMPLES))
    return np.concatenate([np.resize(cells[spread(len(cells), count)], count) for cells, count in kinds])


def _nearness(graph: Graph, contrasts: Array, probabilities: Array, seeds: list[Array]) -> Array:
    """Log odds from the cheapest path to each class's marks (geodesic distance, as in Bai & Sapiro 2007)."""
    costs = graph.costs(contrasts) + CHANGE_COST * graph.differences(graph.blurred(probabilities, 1), 1)
    matrix = graph.matrix(costs.astype(float))
    distances = np.array([dijkstra(matrix, indices=cells, min_only=True) for cells in seeds], np.float32)
    reached = np.isfinite(distances)
    at_hand = AT_HAND * distances.min(axis=0)[reached.any(axis=0)].mean() or 1
    distances[~reached] = distances[reached].max()  # across a gap in the mask
    return -NEARNESS * np.log(distances + at_hand)


def _smoothed(evidence: Array, bonds: Any) -> Array:
    """Average the (classes, cells) evidence within edges, then let neighbours agree (mean-field Potts)."""
    scores, total = evidence, FIDELITY + bonds.sum(axis=1)
    for _ in range(DIFFUSION_STEPS):
        scores = (FIDELITY * evidence + _gathered(bonds, scores)) / total
    agreed = scores
    for _ in range(AGREEMENT_STEPS):
        agreed = scores + AGREEMENT * _gathered(bonds, softmax(agreed))
    return agreed


def _gathered(bonds: Any, rows: Array) -> Array:
    return np.stack([bonds @ row for row in rows])
