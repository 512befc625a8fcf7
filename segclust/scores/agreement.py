"""Agreement of labels with a truth. Every score comes from the contingency table."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segclust.core.errors import SegclustError
from segclust.scores.contingency import Contingency
from segclust.scores.fidelity import entropy_bits
from segclust.scores.matching import UNMATCHED, best_matching

SINGLE_FIGURES = ("accuracy", "average_accuracy", "ari", "kappa", "pri", "vi", "covering")
PIXEL_COUNTS = ("scored_pixels", "unlabelled_pixels", "ignored_pixels")


def agreement(
    tables: Sequence[Contingency], *, ignore: Collection[float] = (), match: bool = True, unlabelled: int | None = 0
) -> dict[str, Any]:
    """Score one label map against one or more truths of the same image, given a table for each truth.

    Pixels whose truth is in `ignore`, or whose label is `unlabelled`, are left out and counted. With `match=False`
    a label is right only where it equals the truth's value, as suits labels that came from marks.

    Returns the SINGLE_FIGURES, `dice` with one figure for each of `truth_classes`, the PIXEL_COUNTS, and the number
    of `truths`. All are means over the truths. Classes are scored whole, not split into connected regions.
    """
    each = [_against_one_truth(table, ignore, match, unlabelled) for table in tables]
    dice = defaultdict(list)
    for scores in each:
        for value, figure in scores["dice"].items():
            dice[value].append(figure)
    return {
        **{name: fmean(scores[name] for scores in each) for name in SINGLE_FIGURES},
        "dice": [fmean(dice[value]) for value in sorted(dice)],
        "truth_classes": sorted(dice),
        **{name: round(fmean(scores[name] for scores in each)) for name in PIXEL_COUNTS},
        "truths": len(each),
    }


def _against_one_truth(
    table: Contingency, ignore: Collection[float], match: bool, unlabelled: int | None
) -> dict[str, Any]:
    wanted = table.where(~np.isin(table.classes, list(ignore)))
    scored = wanted if unlabelled is None else wanted.where(wanted.labels != unlabelled)
    if not wanted.pixels:
        raise SegclustError("every pixel of the truth is ignored or has no value. Check the truth and --ignore.")
    if not scored.pixels:
        raise SegclustError("every pixel to score is labelled 0, which means not segmented. Number classes from 1.")
    labels, rows = np.unique(scored.labels, return_inverse=True)
    classes, columns = np.unique(scored.classes, return_inverse=True)
    counts = scored.counts.astype(np.float64)  # products of pair counts overflow 64-bit integers
    if match:
        partners = best_matching(rows, columns, counts)
    else:
        partners = np.where(np.isin(classes, labels), np.searchsorted(labels, classes), UNMATCHED)
    return {
        **_class_scores(rows, columns, counts, partners, classes),
        **_partition_scores(rows, columns, counts),
        "scored_pixels": scored.pixels,
        "unlabelled_pixels": wanted.pixels - scored.pixels,
        "ignored_pixels": table.unknown + table.pixels - wanted.pixels,
    }


def _class_scores(
    rows: NDArray, columns: NDArray, counts: NDArray, partners: NDArray, classes: NDArray
) -> dict[str, Any]:
    """The scores that depend on which label, `partners[k]`, stands for class k."""
    total, true = counts.sum(), np.bincount(columns, counts)
    found = np.where(partners == UNMATCHED, 0, np.bincount(rows, counts)[partners])
    right = np.bincount(columns, counts * (rows == partners[columns]))
    accuracy, chance = right.sum() / total, np.sum(found * true) / total**2
    return {
        "accuracy": accuracy,
        "average_accuracy": np.mean(right / true),
        "kappa": (accuracy - chance) / (1 - chance) if chance < 1 else 1.0,
        "dice": dict(zip(classes.tolist(), 2 * right / (found + true), strict=True)),
    }


def _partition_scores(rows: NDArray, columns: NDArray, counts: NDArray) -> dict[str, float]:
    """The scores that compare two partitions, whatever their parts are called."""
    total, found, true = counts.sum(), np.bincount(rows, counts), np.bincount(columns, counts)
    in_both, in_labels, in_truth = _pairs(counts), _pairs(found), _pairs(true)
    all_pairs = max(_pairs(total), 1)
    disagreeing = in_labels + in_truth - 2 * in_both
    by_chance = (in_labels * (all_pairs - in_truth) + in_truth * (all_pairs - in_labels)) / all_pairs
    best_overlap = np.zeros(len(true))
    np.maximum.at(best_overlap, columns, counts / (found[rows] + true[columns] - counts))
    return {
        "ari": 1 - disagreeing / by_chance if by_chance else 1.0,
        "pri": 1 - disagreeing / all_pairs,
        "vi": 2 * entropy_bits(counts) - entropy_bits(found) - entropy_bits(true) if disagreeing else 0.0,
        "covering": np.sum(true * best_overlap) / total,
    }


def _pairs(sizes: NDArray) -> float:
    return float(np.sum(sizes * (sizes - 1)) / 2)
