"""montage.png: noisy inputs, their truths and each method's result."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

from segclust.bench.samples_shown import Strip
from segclust.bench.sweep import Case, Sweep, Trial
from segclust.core.image import Array
from segclust.plots.figure import figure

MOST_ROWS, MOST_COLUMNS = 12, 24
CELL, HEADING = 1.4, 0.25  # inches
LINE_LETTERS, MOST_LINES = 20, 4


def shown_cases(sweep: Sweep) -> list[Case]:
    """Every first draw if they are few. Otherwise each kind's strongest noise, on as many images as fit."""
    noises = sweep.noises
    if len(sweep.subjects) * len(noises) > MOST_ROWS:
        noises = list({noise.kinds: noise for noise in sorted(noises, key=lambda noise: noise.levels)}.values())
    return [Case(subject, noise, 1) for subject in sweep.subjects for noise in noises][:MOST_ROWS]


def draw_montage(path: Path, rows: Sequence[tuple[Sequence[Trial], Strip]], labels: Sequence[str]) -> None:
    """`labels` names the methods to show."""
    headings = [_wrapped(text) for text in ("noisy input", "truth", *labels)]
    if not rows[0][0][0].case.subject.has_truth:
        headings[1] = "clean, segmented"
    heights = [min(max(strip.noisy.shape[0] / strip.noisy.shape[1], 0.6), 1.6) for _, strip in rows]
    height = CELL * sum(heights) + HEADING * (len(rows) + max(text.count("\n") + 1 for text in headings))
    with figure(path, CELL * len(headings) + 0.6, height) as canvas:
        cells = canvas.subplots(len(rows), len(headings), squeeze=False, height_ratios=heights)
        for line, (trials, strip) in zip(cells, rows, strict=True):
            results = [pair for pair in zip(trials, strip.results, strict=True) if pair[0].entrant.label in labels]
            _show(line[0], strip.noisy, "")
            _show(line[1], strip.truth, "")
            for axes, (trial, picture) in zip(line[2:], results, strict=True):
                _show(axes, picture, "failed" if trial.error else f"{trial.figures['accuracy']:.2%}")
            case = trials[0].case
            line[0].set_ylabel(f"{_wrapped(case.subject.name, 2)}\n{_wrapped(str(case.noise))}", fontsize="small")
        for axes, heading in zip(cells[0], headings, strict=True):
            axes.set_title(heading, fontsize="medium")


def _show(axes: Any, picture: Array | None, caption: str) -> None:
    if picture is not None:
        axes.imshow(picture, interpolation="nearest")
    axes.set(xticks=[], yticks=[], frame_on=False)
    axes.set_xlabel(caption, labelpad=2)


def _wrapped(text: str, lines: int = MOST_LINES) -> str:
    return fill(text, LINE_LETTERS, max_lines=lines, placeholder="...")
