"""Three small learned judgements: whether a hole is part of an object, a border a cut, and a piece an object.

Each is a network of one hidden layer on descriptors that have no unit. scripts/fit_objects.py fits their weights.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from segclust.core.image import Array
from segclust.objects.piece_graph import PieceGraph
from segclust.objects.shapes import Shapes

WEIGHTS = Path(__file__).with_name("weights.json")
RESOLVED = 8  # pixels of radius, beyond which the grid no longer shows in a form
FAINT = 0.01  # a shade or an edge that is as good as none; the foreground is 1 above the background

Layers = list[tuple[Array, Array]]


@cache
def networks() -> dict[str, Layers]:
    """By name, each layer's weights and biases."""
    stored = json.loads(WEIGHTS.read_text(encoding="utf-8"))
    return {name: [(np.array(weights), np.array(biases)) for weights, biases in own] for name, own in stored.items()}


def logits(name: str, descriptors: Array) -> Array:
    """The log-odds that a network gives to each column of `descriptors`."""
    (weights, biases), (last_weights, last_bias) = networks()[name]
    return (np.tanh(descriptors.T @ weights + biases) @ last_weights + last_bias)[:, 0]


def hole_descriptors(
    shapes: Shapes, perimeter: Array, shade: Array, wall: Array, around: Shapes, porosity: Array, ndim: int
) -> Array:
    """Describe each hole.

    `shade` is each hole's mean, `wall` that of the pixels beside it, and `around` its piece, filled. `porosity` is the
    share of that piece which is holes.
    """
    return np.array(
        [
            np.log(shapes.misfit + 0.01),
            np.log(shapes.radius.clip(0.5, RESOLVED)),
            np.log(shapes.length / shapes.radius + 0.1),
            _roughness(perimeter, shapes.radius, ndim),
            np.log((around.radius / shapes.radius).clip(1, 10)),
            np.log(around.misfit.clip(max=0.3) + 0.01),
            porosity,
            shade.clip(-1, 2),
            wall.clip(-1, 2),
            np.full(len(shade), ndim - 2),
        ]
    )


def border_descriptors(graph: PieceGraph) -> Array:
    """How deep the neck and the valley between two pieces are, and what form they have apart and together."""
    sums, borders, shapes, pairs = graph.sums, graph.borders, graph.shapes, graph.pairs
    small, large = pairs
    union = Shapes.of(graph.moments[:, small] + graph.moments[:, large], graph.ndim)
    (saddle, relief_saddle), (distances, reliefs) = graph.saddles, graph.peaks[:, pairs]
    thinner, thicker = distances.min(axis=0), distances.max(axis=0)
    size = sums.size[pairs]
    shades = (sums.shade[pairs] / size).clip(min=0.2)
    inner_edges = sums.edges[pairs].sum(axis=0) / size.sum(axis=0) + FAINT
    outline_edges = (sums.outline_edges[pairs].sum(axis=0) + FAINT) / (sums.outline[pairs].sum(axis=0) + 1) + FAINT
    edges, valleys = borders.edges / borders.size + FAINT, borders.valleys / borders.size + FAINT
    return np.array(
        [
            saddle / thinner,
            np.log((thinner - saddle).clip(0, 3) + 0.5),
            relief_saddle / reliefs.min(axis=0).clip(min=FAINT),
            np.log(thinner.clip(max=RESOLVED)),
            np.log(thicker / thinner).clip(max=3),
            np.log(shapes.radius[large] / shapes.radius[small]).clip(max=3),
            np.log(borders.size ** (1 / (graph.ndim - 1)) / shapes.radius[small]).clip(min=-3),
            *(borders.size / graph.perimeter[pairs]),
            *(graph.cuts[pairs] / graph.perimeter[pairs]),
            *(sums.cut_off[pairs] / graph.perimeter[pairs]),
            *np.log(shapes.misfit[pairs] + 0.01),
            np.log(union.misfit + 0.01),
            *np.log(distances / shapes.radius[pairs]).clip(-2, 0.5),
            np.log(thicker / union.radius).clip(-2, 0.5),
            (borders.shade / borders.size / shades.min(axis=0)).clip(0, 2),
            np.log(shades[0] / shades[1]).clip(-1, 1),
            np.log(edges / inner_edges),
            np.log(edges / outline_edges),
            np.log(valleys / inner_edges),
            np.log(valleys / outline_edges),
            np.log(valleys),
            *np.log(saddle * size / sums.distance[pairs]).clip(-2, 2),
            np.log(inner_edges / outline_edges),
            np.log(graph.clumps[0, small] / union.radius).clip(max=1.5),
            np.log(graph.clumps[1, small].clip(max=0.3) + 0.01),
            np.full(len(small), graph.ndim - 2),
        ]
    )


def piece_descriptors(graph: PieceGraph) -> Array:
    """Each piece's size, form and contrast. The first row is the logarithm of its radius in pixels."""
    sums, shapes = graph.sums, graph.shapes
    size, outline, radius = sums.size.clip(min=1), sums.outline.clip(min=1), shapes.radius.clip(min=0.5)
    shade, edges = sums.shade / size, sums.outline_edges / outline + FAINT
    return np.array(
        [
            np.log(radius),
            np.log(shapes.misfit + 0.01),
            np.log((graph.peaks[0] / radius).clip(0.1, 1.5)),
            _roughness(graph.perimeter, radius, graph.ndim),
            graph.cuts / graph.perimeter,
            sums.cut_off / graph.perimeter,
            sums.filled / size,
            sums.clipped / size,
            np.log(shade.clip(0.1, 5)),
            np.log((shade - sums.outline_shade / outline).clip(-0.1, 3) + 0.2),
            np.log(edges),
            np.log(edges / (sums.edges / size + FAINT)),
            np.log(np.sqrt(sums.outline_edge_squares / outline + FAINT**2) / edges),
            np.log(sums.smooth_squares / size + FAINT).clip(-3, 3) / 2 - np.log(shade.clip(0.1, 5)),
            np.log((graph.noise / shade.clip(min=0.1)).clip(0.1, 5)),
            np.log((shade * np.sqrt(size) / max(graph.noise, FAINT)).clip(1, 50)),  # its significance
        ]
    )


def alone(descriptors: Array, ndim: int) -> Array:
    """The descriptors of pieces, without a radius beyond that which is resolved."""
    return np.vstack([descriptors[0].clip(max=np.log(RESOLVED)), descriptors[1:], 0 * descriptors[0] + (ndim - 2)])


def typical_of(descriptors: Array, ndim: int, counts: Array | float = 1) -> Array:
    """The mean descriptors of the pieces that look like objects by themselves, the radii's spread, and their share.

    Each weighs by its radius: by number the specks would decide, and by area one clump. It stands for `counts` pieces.
    """
    radius, probability = np.exp(descriptors[0]) * counts, expit(logits("piece", alone(descriptors, ndim)))
    weight = (probability**3 + 1e-12) * radius
    mean = descriptors @ weight / weight.sum().clip(min=1e-30)
    spread = np.sqrt((descriptors[0] - mean[0]) ** 2 @ weight / weight.sum().clip(min=1e-30))
    return np.hstack([mean, spread, probability @ radius / radius.sum().clip(min=1e-12)])


def worth(descriptors: Array, ndim: int) -> float:
    """How much there is of pieces that look like objects, by which two foregrounds of one image can be compared."""
    return float(expit(logits("piece", alone(descriptors, ndim))) ** 3 @ np.exp(descriptors[0] / 2))


def among(descriptors: Array, typical: Array, ndim: int) -> Array:
    """The descriptors of pieces by themselves, and beside those of the image's typical object."""
    rows, count = descriptors.shape
    apart = (descriptors - typical[:rows, None]).clip(-2, 2)
    return np.vstack([alone(descriptors, ndim), apart, typical[rows:, None].repeat(count, axis=1)])


def _roughness(perimeter: Array, radius: Array, ndim: int) -> Array:
    """0 for a disc or a ball, whose faces add up to 8 r or 6 pi r^2."""
    smooth = 8 * radius if ndim == 2 else 6 * np.pi * radius**2
    return np.log((perimeter / smooth).clip(0.5, 5))
