"""Choose among scored candidates by minimum Bayes risk: take the one that differs least from those that are likely.

A lone candidate with a lucky score thus loses to many that agree, and the choice does not jump at a near tie.
"""

from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array
from segclust.segmentation.methods.auto.candidates import Candidates
from segclust.segmentation.methods.auto.score import expected_loss

CONTENDERS, ALTERNATIVES = 32, 96  # the best-scored candidates that are compared, for one choice and for several
TEMPERATURE = 0.3  # of the scores' softmax
OWN_SCORE = 0.5  # the weight of a candidate's own expected loss, beside its risk
HANDICAP = 0.005  # of a local view, so that a plain one wins where both give the same
WIDTH = 0.15  # of the kernel, over differences, that tells how many rows give much the same result
ALIKE = 0.03  # a candidate that differs less from one that is already chosen is no alternative


@dataclass(frozen=True, eq=False)
class Choice:
    row: int
    risk: float  # how far it is from the others, on average: 0 if all agree, and at most 1
    rival: int  # the likely candidate that differs most from it


def choose(candidates: Candidates, scores: Array, allowed: Array) -> Choice:
    """`allowed` are the rows from which to choose."""
    rows = allowed[scores[allowed].argsort(kind="stable")[:CONTENDERS]]
    apart = differences(candidates, rows)
    losses = apart * _probabilities(scores[rows], apart)
    risks = losses.sum(1)
    best = (risks + OWN_SCORE * expected_loss(scores[rows]) / 100 + HANDICAP * candidates.is_local[rows]).argmin()
    return Choice(int(rows[best]), float(risks[best]), int(rows[losses[best].argmax()]))


def alternatives(candidates: Candidates, scores: Array, first: int, count: int) -> list[int]:
    """Up to `count` further rows, each the one that most lowers the expected loss of the best so far."""
    others = np.setdiff1d(np.arange(len(scores)), first)
    others = others[scores[others].argsort(kind="stable")]
    kinds = np.rec.fromarrays([candidates.view[others], candidates.count[others]])
    leaders = np.unique(kinds, return_index=True)[1]  # in a plain image, all the best rows are alike
    rows = np.r_[first, others[np.union1d(np.arange(len(others))[:ALTERNATIVES], leaders)]]
    apart = differences(candidates, rows)
    probabilities = _probabilities(scores[rows], apart)
    nearest, found = apart[0], list[int]()
    while len(found) < count and (nearest > ALIKE).any():
        best = np.where(nearest > ALIKE, np.minimum(apart, nearest) @ probabilities, np.inf).argmin()
        nearest = np.minimum(nearest, apart[best])
        found.append(int(rows[best]))
    return found


def differences(candidates: Candidates, rows: Array) -> Array:
    """(rows, rows): 1 less the mean Dice score of two candidates' classes, each paired with its best match."""
    counts, edges = candidates.count[rows], candidates.edges[rows].astype(np.int16)
    owner, rank = np.nonzero(np.arange(edges.shape[1] - 1) < counts[:, None])
    bins = candidates.point_bins[candidates.plane[rows][owner]]
    inside = (bins >= edges[owner, rank, None]) & (bins < edges[owner, rank + 1, None])
    members = inside * np.sqrt(candidates.weights, dtype=np.float32)
    shared = members @ members.T
    dice, starts = 2 * shared / np.add.outer(shared.diagonal(), shared.diagonal()), np.flatnonzero(rank == 0)
    totals = np.add.reduceat(np.maximum.reduceat(dice, starts, 0), starts, 1)
    return 1 - np.minimum(totals, totals.T) / np.maximum.outer(counts, counts)


def _probabilities(scores: Array, apart: Array) -> Array:
    """A result that many rows give counts for less than their number."""
    odds = np.exp((scores.min() - scores) / TEMPERATURE) / np.exp(-apart / WIDTH).sum(1)
    return odds / odds.sum()
