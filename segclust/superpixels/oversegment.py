"""Superpixels: small connected regions whose borders follow a picture's edges."""

import cv2
import numpy as np

from segclust.core.image import Array
from segclust.superpixels.adjacency import RegionGraph, merge, region_sums
from segclust.superpixels.watershed import basins

EDGE_SIGMA = 0.8  # pixels; enough to quieten JPEG blocks and grain


def superpixels(values: Array, count: int) -> Array:
    """About `count` superpixels of `values` (rows, columns, channels; float32 and finite), in any units.

    Watershed basins are merged by Ward's (1963) rule, so superpixels are small where there is detail and large where
    there is none. They are numbered from 0.
    """
    edges = edge_strength(values, EDGE_SIGMA)
    regions = basins(-edges) - 1
    graph = RegionGraph.of(regions, region_sums(regions, values), edges)
    return merge(graph, _added_variance, count)[1][regions]


def _added_variance(graph: RegionGraph) -> Array:
    means = graph.means
    return graph.ward_weight * np.square(means[graph.first] - means[graph.second]).sum(axis=1)


def edge_strength(values: Array, sigma: float) -> Array:
    """The length of the gradient over all channels, in units per pixel, after a Gaussian blur."""
    total = np.zeros(values.shape[:2], np.float32)
    for channel in range(values.shape[-1]):
        smooth = cv2.GaussianBlur(values[..., channel], (0, 0), sigma)
        for dx, dy in ((1, 0), (0, 1)):
            cv2.accumulateSquare(cv2.Sobel(smooth, cv2.CV_32F, dx, dy, scale=1 / 8), total)
    return np.sqrt(total)
