"""From a cell's features to how strongly it, and its neighbours, speak for each texture."""

import numpy as np

from segclust.core.classwise import softmax
from segclust.core.image import Array
from segclust.features.texture.cells import Cells, bell
from segclust.features.texture.slow_features import moments, whitening

# Widths are standard deviations in cells.
NARROW = bell(0.5)
FIRST_GUESS = bell(3)
NEIGHBOURS = bell(2)
SWEEPS = 3
HALO = len(NARROW) // 2 + len(FIRST_GUESS) // 2 + SWEEPS * (len(NEIGHBOURS) // 2)

TEMPERATURE = 2.5  # neighbouring cells share pixels, so their log-likelihoods overstate what each one knows
STRONGEST = 3.0  # no cell speaks more strongly against a texture: a blemish, or a bold texture, cannot push a border
COUPLING = 9.0  # what unanimous neighbours add


def discriminants(cells: Cells, labels: Array) -> tuple[Array, Array]:
    """The matrix and offsets that give each class's log-likelihood, by linear discriminant analysis.

    Classes with no valid cell are dropped.
    """
    cores = class_cores(labels, cells.weight).reshape(-1, labels.size)
    points = cells.planes.reshape(-1, labels.size)
    sizes = cores.sum(axis=1, dtype=np.float64)
    centre, total = moments(points, cores.sum(axis=0))
    means = cores @ (points - centre[:, None].astype(np.float32)).T / sizes[:, None]
    white = whitening(total - (means.T * sizes) @ means / sizes.sum(), total)
    matrix = means @ white.T @ white
    return matrix / TEMPERATURE, -(matrix * (means / 2 + centre)).sum(axis=1) / TEMPERATURE


def class_cores(labels: Array, weight: Array) -> Array:
    """(classes, y, x) weights that fade towards each class's borders, where a cell's features are a blend."""
    members = (labels == np.unique(labels[weight > 0])[:, None, None]).astype(np.float32)
    agreement = (Cells(members, weight).smoothed(NEIGHBOURS).planes * members).sum(axis=0)
    return members * (weight * np.square(np.square(agreement)))


def votes(likelihoods: Cells) -> Array:
    """Each texture's log-odds, (textures, y, x), after mean-field sweeps of a Potts model."""
    weight, own = likelihoods.weight, likelihoods.smoothed(NARROW).planes
    own = np.maximum(own - own.max(axis=0), -STRONGEST)
    odds = COUPLING / STRONGEST * Cells(own, weight).smoothed(FIRST_GUESS).planes
    for _ in range(SWEEPS):
        odds = own + COUPLING * Cells(softmax(odds), weight).smoothed(NEIGHBOURS).planes
    return odds
