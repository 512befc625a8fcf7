"""C-means on the rows of a table, for both `segclust cluster` and `FuzzyCMeans`."""

from dataclasses import replace
from functools import cached_property
from math import ceil

import numpy as np

from segclust.clustering import starts
from segclust.clustering.acceleration import nesterov
from segclust.clustering.cmeans import Solution, Sweep, iterate, objective
from segclust.clustering.distance import Rule
from segclust.clustering.kmeans import kmeans
from segclust.clustering.samples import Samples, plain
from segclust.clustering.small_groups import with_small_groups
from segclust.clustering.validity import xie_beni
from segclust.core.image import Array
from segclust.core.sampling import spread

SAMPLE_ROWS = 4096  # on which the start is chosen


class RowProblem:
    """Weighted (rows, columns) points and the variant that clusters them. Centres come and go in the rows' units.

    The arithmetic is done about the median, where an offset costs no digits.
    """

    def __init__(self, rows: Array, rule: Rule, weights: Array | None = None) -> None:
        self.rule, self._weights, self._origin = rule, weights, np.median(rows, axis=0)
        self._points = rows - self._origin

    @cached_property
    def sample(self) -> Array:
        """Rows drawn evenly, as often as they weigh, whatever their order."""
        order = np.lexsort(self._points.T[::-1])
        weights = np.ones(len(order)) if self._weights is None else self._weights[order]
        ladder = weights.cumsum(dtype=float)
        steps = max(ceil(min(ladder[-1], 2**31)), np.count_nonzero(weights))
        drawn = ladder.searchsorted((spread(steps, SAMPLE_ROWS) + 0.5) * (ladder[-1] / steps))
        return self._points[order[drawn]] + self._origin

    def start(self, count: int, init: str = "auto", seed: int = 0) -> Array:
        """Distinct starting centres; fewer than `count` only if there are fewer distinct rows."""
        sample = self.sample - self._origin
        if init == "auto":
            size = np.abs(sample).max() or 1  # k-means works in single precision
            centres = with_small_groups(size * kmeans(sample.T / size, count), sample)
        else:
            centres = starts.start(sample, count, init, seed, self.rule.width)
        present = self._points if self._weights is None else self._points[self._weights > 0]
        return starts.completed(centres, present, count) + self._origin

    def solve(self, start: Array, max_iter: int, least_move: float) -> Solution:
        """Iterate with Nesterov's momentum, until no centre moves by `least_move`."""
        sweep = Sweep(self._chunks(len(start)), self.rule, keep=False)
        found = nesterov(sweep, start - self._origin, max_iter, least_move)
        return replace(found, centres=found.centres + self._origin)

    def solve_as_published(self, start: Array, max_iter: int, tol: float) -> tuple[Solution, Array]:
        """Iterate until no membership changes by `tol`. Also returns the memberships that gave the centres."""
        sweep = Sweep(self._chunks(len(start)), self.rule)
        found = iterate(sweep, start - self._origin, max_iter, tol)
        if len(found.centres) != len(sweep.memberships[0]):  # the last pass dropped an empty cluster
            sweep(found.centres)
        memberships = np.hstack([sweep.memberships[index] for index in range(len(sweep.chunks))])
        return replace(found, centres=found.centres + self._origin), memberships

    def memberships(self, centres: Array) -> Array:
        """The memberships of every row, (clusters, rows)."""
        costs = (self.rule.costs(chunk, centres - self._origin) for chunk in self._chunks(len(centres)))
        return np.hstack([self.rule.memberships(part) for part in costs])

    def labels(self, centres: Array) -> Array:
        """The best centre of each row. Beyond a kernel's reach, that is the nearest."""
        return np.hstack([self.rule.labels(chunk, centres - self._origin) for chunk in self._chunks(len(centres))])

    def objective(self, centres: Array) -> float:
        return objective(self._chunks(len(centres)), self.rule, centres - self._origin)

    def xie_beni(self, centres: Array) -> float:
        return xie_beni(self._chunks(len(centres)), self.rule, centres - self._origin)

    def _chunks(self, clusters: int) -> list[Samples]:
        return plain(self._points, clusters, self._weights)
