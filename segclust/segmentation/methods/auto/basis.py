"""The few directions in which a multichannel image is classified."""

import numpy as np

from segclust.clustering.pca import covariance_axes, principal_axes, second_moment
from segclust.core.image import Array

OWN_CHANNELS = 4  # up to this many are kept as they are, because clipping and impulses strike channel by channel
SPARE_DIRECTIONS = 3
UNEQUAL = 3.0  # the ratio of noise variances that is worth evening out
EMPTY = 1e-7  # a direction with this small a share of the largest variance holds only rounding


def principal_basis(points: Array, clusters: int) -> Array:
    """(directions, channels), orthonormal. c centres span c - 1 directions, so a few more than that lose little."""
    variances, directions = principal_axes(points, max(clusters + SPARE_DIRECTIONS, OWN_CHANNELS))
    rank = max(1, int((variances > EMPTY * variances[0]).sum()))
    if rank == len(points) <= OWN_CHANNELS:
        return np.eye(rank)
    return directions[: min(rank, clusters + SPARE_DIRECTIONS)]


def whitening(planes: Array, counted: Array) -> Array | None:
    """A basis in which the channels' noise is equal and independent; None if it nearly is already."""
    changes = np.diff(planes, axis=-1)[:, counted[..., 1:] & counted[..., :-1]]
    sizes = np.linalg.norm(changes, axis=0)
    if len(planes) == 1 or not sizes.any():
        return None
    variances, directions = covariance_axes(
        second_moment(changes[:, sizes <= np.percentile(sizes, 90)])
    )  # the largest are borders
    if variances[0] <= UNEQUAL * variances[-1]:
        return None
    return directions * np.sqrt(variances[0] / np.maximum(variances, 1e-3 * variances[0]))[:, None]


def projected(planes: Array, basis: Array) -> Array:
    if basis.shape[0] == basis.shape[1] and np.array_equal(basis, np.eye(len(basis))):
        return planes
    return (basis.astype(np.float32) @ planes.reshape(len(planes), -1)).reshape(-1, *planes.shape[1:])
