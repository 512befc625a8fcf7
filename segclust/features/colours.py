"""Steps that look at colour in another way. Planes are on a 0..1 scale whose channels share one span."""

import numpy as np

from segclust.core.image import Array
from segclust.features.steps import Linear, Log, Step

# The optical densities of haematoxylin, eosin and DAB in red, green and blue (Ruifrok & Johnston 2001).
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
MOST_MIXED = 512  # channels, for a step whose matrix is their number squared
DARKEST = 0.1  # of the span; keeps the density of a black pixel finite


def chroma(channels: int) -> list[Step]:
    """What is left of the channels without their mean, along orthonormal axes (Helmert's)."""
    rows = np.arange(1, channels)[:, None]
    axes = np.tri(channels - 1, channels) - rows * np.eye(channels - 1, channels, 1)
    return [Linear.of(axes / np.sqrt(rows * (rows + 1)))]


def stains(blacks: Array, count: int) -> list[Step]:
    """How little there is of the first `count` stains, by colour deconvolution. `blacks` is each channel's black."""
    return [Log(blacks, DARKEST), Linear.of(np.linalg.inv(STAINS).T[:count])]
