"""Merging superpixels into the regions that a person would draw."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from segclust.core.image import Array
from segclust.segmentation.methods.photo.appearance import histograms
from segclust.superpixels.adjacency import RegionGraph, merge, nearest_valid
from segclust.superpixels.oversegment import edge_strength, superpixels

SUPERPIXELS = 600
SURROUND_SIGMA = 8  # pixels
FAINT_EDGE = 1.0  # Lab units a pixel; an edge must exceed this to stand out from flat surroundings
SIZE_POWER, LENGTH_POWER = 0.4, 0.25
MAX_MERGE_COST = 0.2  # a border that costs more to remove is one that a person would draw


def find_regions(colours: Array, valid: Array, count: int | None, detail: float) -> Array:
    """Regions numbered from 0, of `colours` on Lab's scale. Invalid pixels get their nearest valid pixel's region."""
    nearest = nearest_valid(valid)  # filling the gaps keeps all regions in touch
    colours = colours[nearest]
    pieces = superpixels(colours, max(SUPERPIXELS, 2 * (count or 0)))[nearest]
    pieces = (np.cumsum(np.bincount(pieces.ravel()) > 0) - 1)[pieces]
    if count and pieces.max() + 1 < count:
        pieces = _split_by_lightness(pieces, colours[..., 0], count)
    by_colour, by_texture = histograms(colours, pieces, valid)
    graph = RegionGraph.of(pieces, np.hstack([by_colour, by_texture]), _salience(colours))
    graph = replace(graph, area=np.bincount(pieces[valid]).astype(np.float32))
    limit = np.inf if count else MAX_MERGE_COST / detail
    return merge(graph, partial(_cost, by_colour.shape[1]), count or 1, limit)[1][pieces]


def _split_by_lightness(pieces: Array, lightness: Array, count: int) -> Array:
    """Split by quantiles of lightness, where there are too few edges for `count` regions, as on a smooth ramp."""
    distinct, rank = np.unique(lightness, return_inverse=True)
    return np.unique(pieces * count + rank * count // len(distinct), return_inverse=True)[1]


def _salience(colours: Array) -> Array:
    """Edge strength against that of the surroundings: an edge among many, as in grass, counts for little."""
    edges = edge_strength(colours, 1)
    return edges / (cv2.GaussianBlur(edges, (0, 0), SURROUND_SIGMA) + FAINT_EDGE)


def _cost(colour_bins: int, graph: RegionGraph) -> Array:
    """The cost of each merge: high for a salient, short border between two large regions that look different."""
    roots = np.sqrt(graph.means)
    gaps = np.square(roots[graph.first] - roots[graph.second]) / 2
    difference = np.sqrt(np.add.reduceat(gaps, [0, colour_bins], axis=1)).sum(axis=1)  # two Hellinger distances
    size = graph.ward_weight / graph.area.sum()
    length = graph.length / np.sqrt(graph.ward_weight)
    return difference * (graph.contrast / graph.length) * size**SIZE_POWER / length**LENGTH_POWER
