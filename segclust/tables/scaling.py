"""Putting columns of different units on one scale."""

from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array

TAIL = 0.01  # of a column's values at each end, which are drawn in so that one wild cell cannot flatten the rest
OUTLYING = 5  # spreads from the median
UNLIKE_SPREADS = 10  # columns whose spreads differ more than this are taken to be in different units


@dataclass(frozen=True, eq=False)
class Scaling:
    origin: Array  # (columns,)
    unit: Array  # (columns,)

    @classmethod
    def none(cls, values: Array) -> "Scaling":
        return cls(np.zeros(values.shape[1]), np.ones(values.shape[1]))

    @classmethod
    def standard(cls, values: Array) -> "Scaling":
        spread = spreads(values)
        return cls(np.median(values, axis=0), np.where(spread > 0, spread, 1))

    def apply(self, values: Array) -> Array:
        return (values - self.origin) / self.unit

    def undo(self, scaled: Array) -> Array:
        return scaled * self.unit + self.origin


def spreads(values: Array) -> Array:
    """Each column's winsorised standard deviation; exactly 0 for a constant column."""
    shifted = values - np.median(values, axis=0)
    return _winsorised(shifted).std(axis=0)


def without_outliers(values: Array) -> Array:
    """Winsorise only the values that lie more than OUTLYING spreads from their column's median."""
    return np.where(np.abs(Scaling.standard(values).apply(values)) > OUTLYING, _winsorised(values), values)


def _winsorised(values: Array) -> Array:
    """Each column with its tails drawn in, unless nothing else of it varies."""
    low = np.quantile(values, TAIL, axis=0, method="higher")
    high = np.quantile(values, 1 - TAIL, axis=0, method="lower")
    return np.where(low < high, np.clip(values, low, high), values)


def in_unlike_units(values: Array) -> bool:
    spread = spreads(values)
    return bool((spread.max() > UNLIKE_SPREADS * spread[spread > 0]).any())
