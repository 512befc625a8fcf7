"""The one c-means iteration. A variant is a `Rule` and the samples that it is given.

chunks = plain(points, clusters)
found = iterate(Sweep(chunks, Rule(m=2)), start, max_iter=300, tol=1e-4)
labels = np.concatenate([Rule(m=2).labels(chunk, found.centres) for chunk in chunks])
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from segclust.clustering.distance import Rule
from segclust.clustering.samples import Samples
from segclust.core.image import Array
from segclust.parallel.workers import Map

ROUNDING = 8  # a move of this many machine epsilons, relative to the centres, is noise in the sums


@dataclass(frozen=True, eq=False)
class Solution:
    centres: Array  # (c, channels) float64
    iterations: int
    converged: bool


class Sweep:
    """One pass over all chunks: memberships, then centres. Partial sums are added in order, in float64."""

    def __init__(
        self,
        chunks: Sequence[Samples],
        rule: Rule,
        spread_over: Map = map,
        keep: bool = True,
    ) -> None:
        self.chunks, self.rule, self._map, self._keep = chunks, rule, spread_over, keep
        self.memberships: dict[int, Array] = {}  # of the last pass, by chunk, if they are kept

    def __call__(self, centres: Array) -> tuple[Array, float]:
        """The next centres, and the largest change of a kept membership since the last pass."""
        sums, change = np.zeros((len(centres), centres.shape[1] + 1)), 0.0
        for part, changed in self._map(partial(self._visit, centres), range(len(self.chunks))):
            sums += part
            change = max(change, changed)
        weights = sums[:, -1:]
        if weights.all():
            return sums[:, :-1] / weights, change
        moved = np.divide(sums[:, :-1], weights, out=centres.copy(), where=weights > 0)
        return self._refill(moved, int(weights.argmin())), np.inf

    def costs(self, index: int, distances: Array) -> Array:
        return self.chunks[index].gather(distances)

    def _visit(self, centres: Array, index: int) -> tuple[Array, float]:
        samples = self.chunks[index]
        distances, kernel = self.rule.distances(samples, centres)
        memberships = self.rule.memberships(self.costs(index, distances))
        weights = samples.scatter(self.rule.weights(memberships, samples))
        if kernel is not None:
            weights *= kernel
        return samples.sums(weights), self._change(index, memberships) if self._keep else np.inf

    def _change(self, index: int, memberships: Array) -> float:
        before, self.memberships[index] = self.memberships.get(index), memberships
        if before is None or before.shape != memberships.shape:
            return np.inf
        before -= memberships
        if (counts := self.chunks[index].counts) is not None:
            before *= counts > 0
        return float(max(before.max(), -before.min()))

    def _refill(self, centres: Array, empty: int) -> Array:
        """Move an empty cluster to the sample that the others serve worst, or drop it if they serve all exactly."""
        others = np.delete(centres, empty, axis=0)
        worst, place = 0.0, None
        for samples in self.chunks:
            used = samples.scatter(np.ones(samples.size) if samples.counts is None else samples.counts) > 0
            distances = np.min([np.square(samples.values - centre[:, None]).sum(0) for centre in others], axis=0) * used
            if distances.max() > worst:
                worst, place = distances.max(), samples.values[:, distances.argmax()]
        if place is None or np.sqrt(worst) <= self.resolution(centres):
            return others
        return np.insert(others, empty, place, axis=0)

    def resolution(self, centres: Array) -> float:
        return float(ROUNDING * np.finfo(self.chunks[0].table.dtype).eps * np.abs(centres).max())


def iterate(sweep: Sweep, start: Array, max_iter: int, tol: float) -> Solution:
    """Iterate as published: stop when no membership changes by `tol`, which for hard ones is when no label changes."""
    centres = np.array(start, float)
    for iteration in range(1, max_iter + 1):
        before, (centres, change) = centres, sweep(centres)
        if change < tol or change == 0:
            return Solution(centres, iteration, True)
        if 0 < change < np.inf and tol and np.abs(centres - before).max() <= sweep.resolution(centres):
            return Solution(centres, iteration, True)
    return Solution(centres, max_iter, False)


def objective(chunks: Sequence[Samples], rule: Rule, centres: Array) -> float:
    """The objective J, at the best memberships for these centres."""
    total = 0.0
    for samples in chunks:
        costs = rule.costs(samples, centres)
        discount = rule.beta * costs.min(0)
        total += (rule.weights(rule.memberships(costs), samples) * (costs - discount)).sum(dtype=float)
        total += (discount if samples.counts is None else discount * samples.counts).sum(dtype=float)
    return float(total)
