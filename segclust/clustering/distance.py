"""The arithmetic of one c-means variant: distances, memberships and labels.

Centres are (c, channels) and results (c, points).
"""

from dataclasses import dataclass, replace

import numpy as np

from segclust.clustering.samples import Samples
from segclust.core.classwise import cheapest, exp, first_equal
from segclust.core.image import Array

LARGEST_EXPONENT = 50
OUT_OF_REACH = 1e-18  # a kernel value that says nothing any more
WIDE_KERNEL = 1e-3  # two centres this close, in kernel widths, need every digit of 1 - K
MANY_CENTRES = 32  # among more, two usually are, and asking would cost the square of their number


@dataclass(frozen=True)
class Rule:
    m: float = 2.0
    width: float | None = None  # s in K = exp(-d^2 / s); None is the Euclidean distance
    beta: float = 0.0
    hard: bool = False

    def distances(self, samples: Samples, centres: Array) -> tuple[Array, Array | None]:
        """Each column's distance from each centre, and the kernel's value there, if there is a kernel."""
        if self.width is None:
            return squared_distances(samples, centres), None
        exponents = self._exponents(samples, centres)
        if len(centres) <= MANY_CENTRES and not self._is_wide(centres):
            kernel = exp(exponents)
            return 1 - kernel, kernel
        # 1 - K loses its digits near 0, where t - t^2 / 2 <= 1 - exp(-t) <= t gives them back. np.expm1 is slow.
        kernel, floor = exp(exponents, np.empty_like(exponents)), exponents * -0.5
        floor -= 1
        floor *= exponents
        np.maximum(floor, 1 - kernel, out=floor)
        return np.minimum(floor, np.negative(exponents, out=exponents), out=floor), kernel

    def of_squares(self, squares: Array) -> Array:
        """The distance that goes with each squared Euclidean distance."""
        return squares if self.width is None else 1 - exp(np.maximum(squares / -self.width, -LARGEST_EXPONENT))

    def costs(self, samples: Samples, centres: Array) -> Array:
        return samples.gather(self.distances(samples, centres)[0])

    def memberships(self, costs: Array) -> Array:
        if self.hard:
            return (cheapest(costs) == np.arange(len(costs))[:, None]).astype(costs.dtype)
        least = costs.min(0)
        if self.beta:
            discount = self.beta * least
            costs, least = costs - discount, least - discount
        # Ratios lie in [0, 1], so no power of them overflows. Centres at distance 0 share the point equally.
        ratios = least / costs if least.all() else np.divide(least, costs, out=np.ones_like(costs), where=costs > 0)
        if self.m != 2:
            np.power(ratios, 1 / (self.m - 1), out=ratios)
        ratios *= 1 / ratios.sum(0)
        return ratios

    def weights(self, memberships: Array, samples: Samples) -> Array:
        """h u^m: the weight of each point in each centre."""
        if self.m > 8:
            memberships = memberships.astype(float)  # the power would underflow in float32
        weights = memberships if self.hard else np.square(memberships) if self.m == 2 else memberships**self.m
        return weights if samples.counts is None else weights * samples.counts

    def labels(self, samples: Samples, centres: Array) -> Array:
        if self.width is None:
            return cheapest(self.costs(samples, centres))
        exponents = self._exponents(samples, centres)
        similarity = samples.gather(exp(exponents))  # keeps digits that 1 - K loses
        best = similarity.max(0)
        labels = first_equal(similarity, best)
        if self._is_wide(centres):
            np.copyto(labels, cheapest(self.costs(samples, centres)), where=best > 0.5)
        if best.min() < OUT_OF_REACH:
            np.copyto(labels, replace(self, width=None).labels(samples, centres), where=best < OUT_OF_REACH)
        return labels

    def _exponents(self, samples: Samples, centres: Array) -> Array:
        assert self.width is not None
        exponents = _scaled_distances(samples, centres, -1 / self.width)
        return exponents.clip(-LARGEST_EXPONENT, 0, out=exponents)

    def _is_wide(self, centres: Array) -> bool:
        assert self.width is not None
        return bool(separations(centres).min() < WIDE_KERNEL * self.width)


def squared_distances(samples: Samples, centres: Array) -> Array:
    squares = _scaled_distances(samples, centres, 1.0)
    return squares if centres.shape[-1] == 1 else squares.clip(0, np.inf, out=squares)


def point_distances(points: Array, centres: Array) -> Array:
    """`squared_distances` for (n, channels) points that are measured only once."""
    return squared_distances(Samples.of([points.T], [], len(points)), centres)


def _scaled_distances(samples: Samples, centres: Array, factor: float) -> Array:
    kind = samples.table.dtype
    if centres.shape[-1] == 1:
        squares = samples.table[0] - centres.astype(kind)
        squares *= squares
        return squares if factor == 1 else np.multiply(squares, factor, out=squares)
    lengths = (centres * centres).sum(-1, keepdims=True)
    return (np.concatenate([-2 * centres, lengths, np.ones_like(lengths)], -1) * factor).astype(kind) @ samples.table


def separations(centres: Array) -> Array:
    """Squared distances between centres, (c, c), infinite on the diagonal."""
    lengths = (centres * centres).sum(-1)
    squares = np.abs(lengths[:, None] + lengths - 2 * centres @ centres.T)
    np.fill_diagonal(squares, np.inf)
    return squares
