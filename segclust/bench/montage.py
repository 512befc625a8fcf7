"""montage.png and montage.pdf: noisy inputs, their truths and each method's result."""

import math
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from segclust.bench.montage_row import MontageRow
from segclust.bench.noise import NO_NOISE
from segclust.bench.significance import Ranking
from segclust.bench.sweep import Draw, MethodRun, NoiseSweep
from segclust.core.image import Array
from segclust.plots.figure import COLUMN_WIDTH, figure

MOST_ROWS, MOST_METHODS, PAPER_METHODS = 12, 24, 10
SCREEN_CELL, PAPER_HEIGHT, GAP = 1.5, 8.5, 0.05  # inches
PAPER_COLUMNS = 5
MOST_LINES = 4  # of a method's name

Captioned = tuple[Array | None, str]


def shown_draws(sweep: NoiseSweep) -> list[Draw]:
    """Every first draw if they are few. Otherwise each kind's strongest noise, on images from all over the set."""
    noises, items = sweep.noises, sweep.items
    if len(items) * len(noises) > MOST_ROWS:
        noises = list({noise.kinds: noise for noise in sorted(noises, key=lambda noise: noise.levels)}.values())
    return [Draw(item, noise, 1) for item in _spaced(items, MOST_ROWS // len(noises)) for noise in noises][:MOST_ROWS]


def _spaced(things: Sequence[Any], most: int) -> list[Any]:
    """Evenly, and always with the last."""
    return [things[k] for k in np.unique(np.linspace(len(things) - 1, 0, max(most, 1)).round().astype(int))]


def draw_montage(path: Path, rows: Sequence[tuple[Sequence[MethodRun], MontageRow]], ranking: Ranking) -> None:
    """A PNG gives each draw a row. A PDF folds the rows to a journal's column, and shows as many as fit a page."""
    paper = path.suffix == ".pdf"
    shown = {algorithm.label for algorithm in ranking.leaders(PAPER_METHODS if paper else MOST_METHODS)}
    count = 1 + any(trials[0].draw.has_accuracy for trials, _ in rows) + len(shown)
    columns = math.ceil(count / math.ceil(count / PAPER_COLUMNS)) if paper else count
    cell, line = (COLUMN_WIDTH / columns, 0.12) if paper else (SCREEN_CELL, 0.16)
    letters = int(2 * cell / line)
    names = {label: _wrapped(label, letters) for label in shown}
    under = line * (2.4 + max(name.count("\n") for name in names.values()))

    def picture_height(row: MontageRow) -> float:
        return (cell - GAP) * float(np.clip(row.noisy.shape[0] / row.noisy.shape[1], 0.25, 1.6))

    def height(row: MontageRow) -> float:
        return 1.6 * line + math.ceil(count / columns) * (picture_height(row) + under)

    if paper:
        rows = _spaced(rows, int(PAPER_HEIGHT / max(height(row) for _, row in rows)))
    width, total = cell * columns, sum(height(row) for _, row in rows)
    with figure(path, width, total, arranged=False) as canvas:
        top = total
        for trials, row in rows:
            draw, tall = trials[0].draw, picture_height(row)
            title = draw.item.name + ("" if draw.noise == NO_NOISE else f", {draw.noise}") + f": {ranking.score.title}"
            title = title if len(title) < letters * columns else "..." + title[8 - letters * columns :]
            canvas.text(GAP / 2 / width, (top - 1.2 * line) / total, title, weight="bold")
            for place, (picture, caption) in enumerate(_panels(trials, row, names, ranking)):
                left = cell * (place % columns) + GAP / 2
                bottom = top - 1.6 * line - tall - place // columns * (tall + under)
                axes = canvas.add_axes((left / width, bottom / total, (cell - GAP) / width, tall / total))
                axes.set_axis_off()
                if picture is not None:
                    axes.imshow(picture, interpolation="none")
                centre = left + (cell - GAP) / 2
                canvas.text(centre / width, (bottom - 0.25 * line) / total, caption, ha="center", va="top")
            top -= height(row)


def _panels(trials: Sequence[MethodRun], row: MontageRow, names: dict[str, str], ranking: Ranking) -> list[Captioned]:
    from matplotlib import colormaps

    score, draw = ranking.score, trials[0].draw
    results = [pair for pair in zip(trials, row.results, strict=True) if pair[0].algorithm.label in names]
    classes = max(int(labels.max()) for labels in (row.truth, *(pair[1] for pair in results)) if labels is not None)
    # This map's lightness rises steadily, so the classes stay apart in grey. What is not segmented is paper.
    colours = np.vstack([[255] * 4, colormaps["viridis"](np.linspace(0, 0.95, classes), bytes=True)]).astype(np.uint8)
    panels: list[Captioned] = [(row.noisy, "input")]
    if draw.has_accuracy:
        panels.append((colours[row.truth, :3], "truth" if draw.item.has_truth else "fcm of the\nclean image"))
    for trial, labels in results:
        value = "failed" if trial.error else score.text(score.mean([trial]))
        panels.append((None if labels is None else colours[labels, :3], f"{names[trial.algorithm.label]}\n{value}"))
    return panels


def _wrapped(label: str, letters: int) -> str:
    breakable = label.replace(".py:", ".py: ") if len(label) > letters else label
    return fill(breakable, letters, max_lines=MOST_LINES, placeholder="...")
