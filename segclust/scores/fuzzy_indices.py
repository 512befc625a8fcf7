"""The validity indices of a fuzzy partition, which need no truth."""

import numpy as np
from numpy.typing import NDArray

CHUNK = 1 << 16  # points summed at a time, in double precision


def fuzzy_indices(memberships: NDArray, points: NDArray) -> dict[str, float]:
    """Bezdek's partition coefficient and entropy, and Xie and Beni's index, of (clusters, n) and (n, channels).

    The index has its authors' exponent of 2, and the centres that minimise it, so it depends on the memberships alone
    and is comparable between methods. It is infinite where two centres coincide, and NaN for a single cluster.
    """
    from scipy.spatial.distance import pdist

    origin = points.mean(axis=0, dtype=float)
    weights, sums = np.zeros(len(memberships)), np.zeros((len(memberships), points.shape[1]))
    entropy = squares = 0.0
    for start in range(0, len(points), CHUNK):
        shares = memberships[:, start : start + CHUNK].clip(0, 1).astype(float, order="C")
        votes, offsets = np.square(shares), points[start : start + CHUNK] - origin
        entropy -= np.vdot(shares, np.log2(np.maximum(shares, 1e-300)))
        weights += votes.sum(axis=1)
        sums += votes @ offsets
        squares += votes.sum(axis=0) @ np.square(offsets).sum(axis=1)
    centres = sums[weights > 0] / weights[weights > 0, None]
    scatter = max(squares - np.vdot(centres, sums[weights > 0]), 0)
    separation = pdist(centres, "sqeuclidean").min() if len(centres) > 1 else np.nan
    return {
        "partition_coefficient": float(weights.sum() / len(points)),
        "partition_entropy_bits": float(entropy / len(points)),
        "xie_beni": float(scatter / len(points) / separation) if separation else np.inf,
    }
