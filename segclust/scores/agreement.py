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
CLASS_FIGURES = ("dice", "precision", "recall")
MOST_CONFUSED = 256  # beyond this the labels are objects and not classes, and a dense matrix would be huge
PIXEL_COUNTS = ("scored_pixels", "unlabelled_pixels", "ignored_pixels")


def agreement(
    tables: Sequence[Contingency], *, ignore: Collection[float] = (), match: bool = True, unlabelled: int | None = 0
) -> dict[str, Any]:
    """Score one label map against one or more truths of the same image, given a table for each truth.

    Pixels whose truth is in `ignore`, or whose label is `unlabelled`, are left out and counted. With `match=False`
    a label is right only where it equals the truth's value, as suits labels that came from marks.

    Returns the SINGLE_FIGURES, the CLASS_FIGURES with a value for each of `truth_classes`, the PIXEL_COUNTS, and the
    number of `truths`. All are means over the truths. Classes are scored whole, not split into connected regions.

    `confusion` counts pixels by class (rows) and by `confusion_labels` (columns): first each class's own label, or None
    if it has none, and then the other labels. Both are None for several truths, or more than MOST_CONFUSED columns.
    """
    each = [_against_one_truth(table, ignore, match, unlabelled) for table in tables]
    by_class = defaultdict(list)
    for scores in each:
        for value, figures in scores["by_class"].items():
            by_class[value].append(figures)
    classes = sorted(by_class)
    confusion, labels = each[0]["confusion"] if len(each) == 1 else (None, None)
    return {
        **{name: fmean(scores[name] for scores in each) for name in SINGLE_FIGURES},
        **{
            name: [fmean(figures[place] for figures in by_class[value]) for value in classes]
            for place, name in enumerate(CLASS_FIGURES)
        },
        "truth_classes": classes,
        "confusion": confusion,
        "confusion_labels": labels,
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
        "confusion": _confusion(rows, columns, scored.counts, partners, labels),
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
    dice, precision, recall = 2 * right / (found + true), right / np.maximum(found, 1), right / true
    return {
        "accuracy": accuracy,
        "average_accuracy": np.mean(recall),
        "kappa": (accuracy - chance) / (1 - chance) if chance < 1 else 1.0,
        "by_class": dict(zip(classes.tolist(), zip(dice, precision, recall, strict=True), strict=True)),
    }


def _confusion(
    rows: NDArray, columns: NDArray, counts: NDArray, partners: NDArray, labels: NDArray
) -> tuple[list[list[int]], list[Any]] | tuple[None, None]:
    """The confusion matrix, with the matched labels on its diagonal, and the label of each of its columns."""
    order = np.concatenate([partners, np.setdiff1d(np.arange(len(labels)), partners)])
    if len(order) > MOST_CONFUSED:
        return None, None
    dense = np.zeros((len(partners), len(labels)), np.int64)
    dense[columns, rows] = counts
    matrix = np.where(order == UNMATCHED, 0, dense[:, order])
    return matrix.tolist(), [None if row == UNMATCHED else labels[row].item() for row in order]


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
