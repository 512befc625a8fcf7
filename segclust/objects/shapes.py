"""The size and form of every piece of a label image, from its moments."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import gamma

import numpy as np

from segclust.core.image import Array


def raw_moments(pieces: Array, spacing: Array, count: int) -> Array:
    """(terms, count): each piece's size, then its sums of each axis and of each product of two. They add up."""
    firsts, lengths = runs(pieces)
    owner, ndim = pieces.ravel()[firsts].astype(np.intp), pieces.ndim
    places = np.array(np.unravel_index(firsts, pieces.shape), float)
    places[-1] += (lengths - 1) / 2
    terms = [1, *(places * spacing[:, None])]
    for a, b in combinations_with_replacement(range(ndim), 2):
        within = 0 if a != b else lengths**2 / 12 if a == ndim - 1 else 1 / 12
        terms.append((places[a] * places[b] + within) * (spacing[a] * spacing[b]))
    sizes = lengths * spacing.prod()
    return np.array([np.bincount(owner, term * sizes, count) for term in terms], float)


@dataclass(frozen=True, eq=False)
class Shapes:
    """Each has a value for each piece. Lengths are in the units of the spacing."""

    radius: Array  # of the disc or ball of the same size
    length: Array  # of the bar that has the same spread
    misfit: Array  # 0 for an ellipse, which holds the most that its moments allow; towards 1 for any other form

    @classmethod
    def of(cls, moments: Array, ndim: int) -> "Shapes":
        """Compute the shapes from `raw_moments`."""
        size = moments[0].clip(min=1e-9)
        centre, pairs = moments[1 : ndim + 1] / size, combinations_with_replacement(range(ndim), 2)
        products = zip(pairs, moments[ndim + 1 :], strict=True)
        covariance = {(a, b): total / size - centre[a] * centre[b] for (a, b), total in products}
        if ndim == 2:
            xx, xy, yy = covariance.values()
            determinant = xx * yy - xy**2
        else:
            xx, xy, xz, yy, yz, zz = covariance.values()
            determinant = xx * (yy * zz - yz**2) - xy * (xy * zz - xz * yz) + xz * (xy * yz - xz * yy)
        radius = (size * gamma(ndim / 2 + 1) / np.pi ** (ndim / 2)) ** (1 / ndim)
        filled = radius**2 / ((ndim + 2) * determinant.clip(min=1e-9) ** (1 / ndim))
        spread = sum(covariance[axis, axis] for axis in range(ndim))
        return cls(radius, np.sqrt(12 * np.maximum(spread, 0)), 1 - filled.clip(max=1))


def runs(*planes: Array) -> tuple[Array, Array]:
    """The first pixel and the length of each stretch of a row in which no plane changes, and the first is not 0."""
    begins = np.zeros(planes[0].shape, bool)
    begins[..., 0] = True
    for plane in planes:
        begins[..., 1:] |= plane[..., 1:] != plane[..., :-1]
    firsts = np.flatnonzero(begins)
    inside = np.flatnonzero(planes[0].ravel()[firsts])
    return firsts[inside], np.diff(firsts, append=begins.size)[inside]
