"""Telling the colours that someone chose from those that anti-aliasing mixed from them."""

from itertools import combinations

import numpy as np

from segclust.image import Array

MANY = 16  # more colours than this suggest soft edges
NEAR = 12  # of 255: how far rounding moves a blend off the line between its two colours
OVERSHOOT = 1.25  # resampling filters ring, which makes a colour up to this much stronger
SOLID = 16  # pixels, the fewest that make a class among soft edges


def pure_colours(colours: Array, counts: Array, enclosed: Array, paper: int) -> list[int]:
    """Which of `colours` (n, 3) are classes. `enclosed` ones only ever lie next to another, as blends do."""
    kept = np.flatnonzero(~enclosed).tolist()
    doubtful = np.flatnonzero(enclosed)
    for number in kept:
        doubtful = doubtful[_share(colours[doubtful], paper, colours[number]) < 0]
    for first, second in combinations(kept, 2) if doubtful.size else ():
        doubtful = doubtful[_share(colours[doubtful], colours[first], colours[second]) < 0]
    # The rest are thin strokes. A blend is never farther from the paper than both its ends, so the strongest go first.
    doubtful = doubtful[np.argsort(-np.linalg.norm(colours[doubtful] - paper, axis=1), kind="stable")]
    while doubtful.size:
        number = int(doubtful[0])
        blends = _share(colours[doubtful], paper, colours[number]) >= 0
        if len(colours) <= MANY or counts[doubtful[blends]].sum() >= SOLID:
            for other in kept:
                blends |= _share(colours[doubtful], colours[other], colours[number]) >= 0
            kept.append(number)
        doubtful = doubtful[~blends]
    return kept


def owners(colours: Array, kept: list[int], paper: int) -> Array:
    """For each colour, 1 + the position in `kept` of the one stroke that more than half covers it, or else 0."""
    shares = np.array([np.full(len(colours), -1), *(_share(colours, paper, colours[number]) for number in kept)])
    clear = (np.count_nonzero(shares >= 0, axis=0) == 1) & (shares.max(axis=0) > 0.5)
    owner = np.where(clear, shares.argmax(axis=0), 0)
    owner[kept] = np.arange(1, len(kept) + 1)
    return owner


def _share(colours: Array, start: Array | int, end: Array) -> Array:
    """How much of `end` each colour holds if it is a mix of `start` and `end`, and -1 if it is not."""
    line, offsets = end - start, colours - start
    share = np.clip(offsets @ line / max(int(line @ line), 1), 0, OVERSHOOT)
    return np.where(np.linalg.norm(share[:, None] * line - offsets, axis=1) <= NEAR, share, -1)
