"""Principal components of points that are (channels, n). Axes are rows, and the strongest comes first."""

import numpy as np

from segclust.core.image import Array

EXACT_CHANNELS = 256  # with more, a few leading axes are sought without the whole covariance
SPARE_AXES, POWER_STEPS = 10, 3


def principal_axes(points: Array, count: int | None = None) -> tuple[Array, Array]:
    """The variances along at most `count` leading axes, and those axes, (count, channels)."""
    if count is None or len(points) <= max(EXACT_CHANNELS, count + SPARE_AXES):
        variances, axes = covariance_axes(moments(points)[1])
        return variances[:count], axes[:count]
    # Subspace iteration (Halko, Martinsson & Tropp 2011), whose cost is linear in the channels.
    offsets = points - points.mean(1, keepdims=True)
    basis = np.random.default_rng(0).standard_normal((len(points), count + SPARE_AXES), np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(offsets @ (offsets.T @ basis))[0]
    variances, axes = covariance_axes(moments(basis.T @ offsets)[1])
    return variances[:count], _upright(axes[:count] @ basis.T)


def covariance_axes(covariance: Array) -> tuple[Array, Array]:
    """The variances along all the principal axes of a covariance matrix, and those axes."""
    variances, axes = np.linalg.eigh(covariance)
    return np.maximum(variances[::-1], 0), _upright(axes.T[::-1])


def moments(points: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """The mean and the covariance, in float64."""
    mean = points.mean(1, dtype=float) if weights is None else points @ weights.astype(float) / weights.sum(dtype=float)
    return mean, second_moment(points - mean[:, None], weights)


def second_moment(points: Array, weights: Array | None = None) -> Array:
    """The covariance about 0, as of differences between neighbours. It is 0 if there are no points."""
    weighted = points if weights is None else points * np.sqrt(weights)
    total = points.shape[1] if weights is None else float(weights.sum())
    return (weighted @ weighted.T).astype(float) / max(total, 1e-30)


def _upright(axes: Array) -> Array:
    """LAPACK's signs are arbitrary. With these, the first component rises with brightness."""
    return axes * np.where(axes.sum(1, keepdims=True) < 0, -1, 1)
