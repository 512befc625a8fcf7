"""The confusion matrix in the terminal."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from segclust.cli.columns import aligned
from segclust.core.errors import shortened

MOST_COLUMNS, LONGEST_NAME = 12, 24
Scores = dict[str, Any]


def class_titles(scores: Scores) -> list[str]:
    """What to call each of the truth's classes."""
    names = scores.get("class_names") or [None] * len(scores["truth_classes"])
    return [
        shortened(name or f"class {value}", LONGEST_NAME)
        for value, name in zip(scores["truth_classes"], names, strict=True)
    ]


def one_confusion(scores: Scores) -> str | None:
    """The matrix of one label map, whose columns are its labels. None if it has none, or is too wide."""
    if not scores["confusion"] or len(scores["confusion_labels"]) > MOST_COLUMNS:
        return None
    names = scores.get("label_names") or [None] * len(scores["confusion_labels"])
    headings = [
        "no label" if label is None else f"{shortened(name, LONGEST_NAME)} ({label})" if name else f"label {label}"
        for label, name in zip(scores["confusion_labels"], names, strict=True)
    ]
    return _matrix_text(scores["confusion"], class_titles(scores), headings)


def summed_confusion(scored: Sequence[Scores]) -> str | None:
    """The sum of several maps' matrices. Each label counts under the class that it was matched to in its own map."""
    if not all(scores["confusion"] for scores in scored):
        return None
    cells: Counter[tuple[Any, Any]] = Counter()
    titles: dict[Any, str] = {}
    for scores in scored:
        # Each file numbers its names for itself, so a name identifies a class better than its number.
        names = scores.get("class_names") or [None] * len(scores["truth_classes"])
        keys = [name or value for name, value in zip(names, scores["truth_classes"], strict=True)]
        titles |= zip(keys, class_titles(scores), strict=True)
        for key, row in zip(keys, scores["confusion"], strict=True):
            cells.update({(key, found): count for found, count in zip(keys, row, strict=False)})
            cells[key, None] += sum(row[len(keys) :])
    if len(titles) > MOST_COLUMNS:
        return None
    rows = sorted(titles, key=lambda key: (isinstance(key, str), key))
    columns = [*rows, None] if any(cells[key, None] for key in rows) else rows
    matrix = [[cells[row, column] for column in columns] for row in rows]
    return _matrix_text(matrix, [titles[key] for key in rows], [titles.get(key, "no class") for key in columns])


def _matrix_text(matrix: list[list[int]], titles: Sequence[str], headings: Sequence[str]) -> str:
    found = [sum(column) for column in zip(*matrix, strict=True)]
    rows = [["truth \\ found", *headings, "precision", "recall"]]
    for k, (title, counts) in enumerate(zip(titles, matrix, strict=True)):
        precision = f"{counts[k] / found[k]:.4f}" if found[k] else "-"
        rows.append([title, *(f"{count:,}" for count in counts), precision, f"{counts[k] / sum(counts):.4f}"])
    return aligned(rows)
