"""The mixtures of features that differ much across an image but little between neighbouring windows.

These are the maximum autocorrelation factors of Switzer and Green (1984). Unlike principal components, they pass over
features that merely fluctuate within one texture, however strongly.
"""

import numpy as np

from segclust.clustering.pca import covariance_axes, moments, second_moment
from segclust.core.image import Array
from segclust.features.texture.cells import Cells, bell

WIDEST, NARROWEST = 2.5, 1.0  # the window's standard deviation, in cells
WIDE = bell(WIDEST)
SIDE_PER_WIDTH = 20  # in a smaller image, nearly every pair of wide windows would straddle a border
LAG_PER_WIDTH = 1.6  # how far apart two neighbouring windows are
FACTORS = 12
STEP = 2  # windows overlap so much that every other cell says as much as all
REWEIGHTINGS = 2
LEADING = 6  # factors by which a pair of windows is judged to straddle a border
OWN_RIDGE = 1e-3  # of each feature's own noise
SHARED_RIDGE = 1e-5  # of the features' total variance: flat regions have no noise at all
LEAST_VARIANCE = 1e-10  # less is rounding error


def autocorrelation_factors(cells: Cells, shortest_side: float, ridge: float = SHARED_RIDGE) -> tuple[Array, Array]:
    """The leading factors' variances in units of their noise, and the (factors, features) matrix that gives them.

    `shortest_side` is that of the image, in cells. A large `ridge` turns the factors into principal components.
    """
    width = min(max(shortest_side / SIDE_PER_WIDTH, NARROWEST), WIDEST)
    windows = cells.smoothed(bell(width))
    _, total = moments(*windows.points(STEP))
    differences, valid = _differences(windows, round(LAG_PER_WIDTH * width))
    weights = valid
    for _ in range(1 + REWEIGHTINGS):
        white = whitening(second_moment(differences, weights), total, ridge)
        ratios, axes = covariance_axes(white @ total @ white.T)
        factors = axes[:FACTORS] @ white
        if weights.size:  # a pair across a border is signal, and must not count as noise
            jumps = ((factors[:LEADING].astype(np.float32) @ differences) ** 2).sum(axis=0)
            weights = valid / (1 + (jumps / (2 * np.median(jumps) + 1e-6)) ** 2)
    return np.maximum(ratios[:FACTORS], LEAST_VARIANCE), factors


def whitening(noise: Array, total: Array, ridge: float = SHARED_RIDGE) -> Array:
    """The matrix after which `noise`, a covariance that may be singular, is the same in all directions."""
    floor = OWN_RIDGE * np.diag(noise) + ridge * np.trace(total) + LEAST_VARIANCE
    return np.linalg.inv(np.linalg.cholesky(noise + np.diag(floor)))


def _differences(windows: Cells, lag: int) -> tuple[Array, Array]:
    """(features, pairs) between valid windows `lag` cells apart along either axis, and each pair's weight."""
    ahead, behind, along = slice(lag, None, STEP), slice(None, -lag, STEP), slice(None, None, STEP)
    planes, weight = windows.planes, windows.weight
    pairs = [
        ((planes[:, *first] - planes[:, *second]).reshape(len(planes), -1), (weight[first] * weight[second]).ravel())
        for first, second in (((ahead, along), (behind, along)), ((along, ahead), (along, behind)))
    ]
    differences, weights = (np.concatenate(part, axis=-1) for part in zip(*pairs, strict=True))
    return differences[:, weights > 0], weights[weights > 0]
