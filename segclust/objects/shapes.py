"""The size and form of every piece of a label image, from its moments."""

from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import gamma, prod

import numpy as np

from segclust.core.image import Array


@dataclass(frozen=True, eq=False)
class Shapes:
    """Each is indexed by the piece's number. Lengths are in the units of the spacing."""

    pixels: Array
    radius: Array  # of the disc or ball of the same size
    length: Array  # along the axis in which it is longest
    misfit: Array  # 0 for an ellipse, which holds the most that its moments allow; towards 1 for any other form

    @classmethod
    def of(cls, pieces: Array, spacing: Array, count: int) -> "Shapes":
        ndim = pieces.ndim
        firsts, lengths = runs(pieces)
        owner = pieces.ravel()[firsts]
        places = np.array(np.unravel_index(firsts, pieces.shape), float)
        places[-1] += (lengths - 1) / 2
        pixels = np.bincount(owner, lengths, count).clip(min=1)
        places -= np.array([np.bincount(owner, place * lengths, count) / pixels for place in places])[:, owner]
        covariance = np.zeros((count, ndim, ndim))
        for a, b in combinations_with_replacement(range(ndim), 2):
            within = 0 if a != b else lengths**2 / 12 if a == ndim - 1 else 1 / 12
            moment = np.bincount(owner, (places[a] * places[b] + within) * lengths, count) / pixels
            covariance[:, a, b] = covariance[:, b, a] = moment
        balls = pixels * gamma(ndim / 2 + 1) / np.pi ** (ndim / 2)
        filled = balls / np.sqrt(np.linalg.det(covariance * (ndim + 2)).clip(min=1e-9))
        length = (np.sqrt(12 * covariance.diagonal(0, 1, 2)) * spacing).max(axis=1)
        return cls(pixels, (balls * prod(spacing)) ** (1 / ndim), length, 1 - filled.clip(max=1) ** (2 / ndim))


def runs(*planes: Array) -> tuple[Array, Array]:
    """The first pixel and the length of each stretch of a row in which no plane changes, and the first is not 0."""
    firsts, lengths = stretches(*planes)
    inside = np.flatnonzero(planes[0].ravel()[firsts])
    return firsts[inside], lengths[inside]


def stretches(*planes: Array) -> tuple[Array, Array]:
    begins = np.zeros(planes[0].shape, bool)
    begins[..., 0] = True
    for plane in planes:
        begins[..., 1:] |= plane[..., 1:] != plane[..., :-1]
    firsts = np.flatnonzero(begins)
    return firsts, np.diff(firsts, append=begins.size)
