"""Keep lines that are one pixel wide. To a blur they look like noise, but their pixels all disagree in one way."""

from functools import cache
from itertools import combinations, product

import numpy as np

from segclust.core.image import Array

REACH = {2: 4, 3: 3}  # a stroke has this many pixels on each side of its middle
SURPRISING = 20.0  # strokes are tried through pixels that are this many times likelier in another class
MOST_SAY = 4.5  # of one pixel, in nats, so that no stroke stands on a few wild values
CONVINCING = 14.0  # nats
ON_A_STROKE = 8.0  # the odds of its class there
CHUNK = 2048


def favour_lines(prior: Array, evidence: Array) -> None:
    """Raise `prior` in place along short strokes whose pixels together speak for a class that it does not expect."""
    # Squaring leaves only the class of the surroundings, even where the prior half suspects a line.
    squared = np.square(prior)
    expected = np.einsum("c...,c...->...", squared, evidence) / squared.sum(0)
    surprising = expected < np.float32(1 / SURPRISING)
    if not surprising.any():
        return
    reach, seeds = REACH[expected.ndim], np.flatnonzero(surprising)
    favoured = evidence.reshape(len(evidence), -1).take(seeds, axis=1).argmax(0)
    seeds = np.array(np.unravel_index(seeds, expected.shape))
    shape = tuple(size + 2 * reach for size in expected.shape)
    inner = (slice(reach, -reach),) * expected.ndim
    ratios = np.ones(shape, np.float32)
    for index in np.flatnonzero(np.bincount(favoured)):
        np.divide(evidence[index], expected, out=ratios[inner])
        drawn = _strokes_through(ratios, np.ravel_multi_index(tuple(seeds[:, favoured == index] + reach), shape))
        if len(drawn):
            marked = np.zeros(shape, bool)
            marked.reshape(-1)[drawn] = True
            prior[index][marked[inner]] += ON_A_STROKE


def _strokes_through(ratios: Array, seeds: Array) -> Array:
    """The flat positions of the best stroke through each seed, where that is convincing."""
    steps, strokes, members = _strokes(REACH[ratios.ndim])
    found = [np.empty(0, np.intp)]
    for strides in combinations(np.array(ratios.strides) // ratios.itemsize, 2):
        offsets = steps @ strides
        for start in range(0, len(seeds), CHUNK):
            part = seeds[start : start + CHUNK]
            say = np.clip(np.log(ratios.take(part[:, None] + offsets)), -MOST_SAY, MOST_SAY)
            hopeful = np.maximum(say, 0).sum(1) > CONVINCING
            scores = say[hopeful] @ members
            best = scores.argmax(1)
            convincing = scores[np.arange(len(best)), best] > CONVINCING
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
