"""Keep lines that are one pixel wide. To a blur they look like noise, but their pixels all disagree in one way."""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np

from segclust.core.classwise import log
from segclust.core.image import Array

CHUNK = 2048


@dataclass(frozen=True)
class Lines:
    reach: int  # a stroke has this many pixels on each side of its middle
    surprise: float = 20.0  # strokes are tried through pixels that are this many times likelier in another class
    most_evidence: float = 4.5  # of one pixel, in nats, so that no stroke stands on a few wild values
    least_evidence: float = 14.0  # of a whole stroke
    odds: float = 8.0  # of its class there

    def favour(self, prior: Array, likelihoods: Array) -> None:
        """Raise `prior` in place along short strokes whose pixels together speak for an unexpected class."""
        # Squaring leaves only the class of the surroundings, even where the prior half suspects a line.
        squared = np.square(prior)
        expected = np.einsum("c...,c...->...", squared, likelihoods) / squared.sum(0)
        surprising = expected < np.float32(1 / self.surprise)
        if not surprising.any():
            return
        reach, seeds = self.reach, np.flatnonzero(surprising)
        favoured = likelihoods.reshape(len(likelihoods), -1).take(seeds, axis=1).argmax(0)
        seeds = np.array(np.unravel_index(seeds, expected.shape))
        shape = tuple(size + 2 * reach for size in expected.shape)
        inner = (slice(reach, -reach),) * expected.ndim
        ratios = np.ones(shape, np.float32)
        for index in np.flatnonzero(np.bincount(favoured)):
            np.divide(likelihoods[index], expected, out=ratios[inner])
            drawn = self._strokes_through(
                ratios, np.ravel_multi_index(tuple(seeds[:, favoured == index] + reach), shape)
            )
            if len(drawn):
                marked = np.zeros(shape, bool)
                marked.reshape(-1)[drawn] = True
                prior[index][marked[inner]] += self.odds

    def _strokes_through(self, ratios: Array, seeds: Array) -> Array:
        """The flat positions of the best stroke through each seed, where that is convincing."""
        steps, strokes, members = _strokes(self.reach)
        found = [np.empty(0, np.intp)]
        for strides in combinations(np.array(ratios.strides) // ratios.itemsize, 2):
            offsets = steps @ strides
            for start in range(0, len(seeds), CHUNK):
                part = seeds[start : start + CHUNK]
                evidence = np.clip(log(ratios.take(part[:, None] + offsets)), -self.most_evidence, self.most_evidence)
                hopeful = np.maximum(evidence, 0).sum(1) > self.least_evidence
                scores = evidence[hopeful] @ members
                best = scores.argmax(1)
                convincing = scores[np.arange(len(best)), best] > self.least_evidence
                found.append((part[hopeful][convincing, None] + offsets[strokes[best[convincing]]]).ravel())
        return np.concatenate(found)


@cache
def _strokes(reach: int) -> tuple[Array, Array, Array]:
    """Steps to a window's pixels; those that each straight or gently bent stroke covers; the same as a matrix."""
    side = 2 * reach + 1
    along = np.arange(-reach, reach + 1)
    slopes, bends, phases = np.array(list(product(np.linspace(-1, 1, 17), (-0.06, 0, 0.06), (-0.35, 0, 0.35)))).T[
        ..., None
    ]
    across = np.rint(slopes * along + bends * along**2 + phases).astype(int)
    across = np.array(sorted({tuple(row) for row in across.tolist() if np.abs(np.diff(row)).max() <= 1})) + reach
    strokes = np.vstack([(along + reach) * side + across, across * side + along + reach])
    members = np.zeros((side * side, len(strokes)), np.float32)
    members[strokes, np.arange(len(strokes))[:, None]] = 1
    return np.array(list(product(along, along))), strokes, members
