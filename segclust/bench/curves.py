"""curves.png: each measure against the level of each kind of noise."""

from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from segclust.bench.noise import KINDS
from segclust.bench.subjects import STAND_IN
from segclust.bench.sweep import Trial
from segclust.bench.trials import MEASURES, TIME, Measure, by_method, failures, grouped, ranking
from segclust.plots.figure import figure

# Okabe and Ito's colours. The three lengths share no factor, so no two lines look alike, in colour or in grey.
COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = "os^DvP*X<>h"
DASHES = ("-", "--", "-.", ":")
MOST_LINES, MOST_KINDS = 24, 12
PANEL_WIDTH, PANEL_HEIGHT, LETTER_WIDTH = 3.2, 2.5, 0.075  # inches
LONGEST_LABEL = 60
LOG_MARGIN = 1.6


def draw_curves(path: Path, trials: Sequence[Trial]) -> None:
    labels = leading_methods(trials, MOST_LINES)
    kinds = list(grouped(trials, lambda trial: trial.case.noise.kinds).items())[:MOST_KINDS]
    legend_width = 1 + LETTER_WIDTH * min(max(map(len, labels)), LONGEST_LABEL)
    with figure(path, 0.6 + PANEL_WIDTH * len(kinds) + legend_width, PANEL_HEIGHT * len(MEASURES)) as canvas:
        panels = canvas.subplots(len(MEASURES), len(kinds), sharex="col", squeeze=False)
        for column, (names, of_kind) in zip(panels.T, kinds, strict=True):
            for axes, measure in zip(column, MEASURES, strict=True):
                lines = _draw_panel(axes, measure, of_kind, labels)
            column[0].set_title(" + ".join(names))
            column[-1].set_xlabel(" + ".join(KINDS[name].level_means for name in names))
        for axes, measure in zip(panels[:, 0], MEASURES, strict=True):
            axes.set_ylabel(measure.title)
        canvas.legend(
            lines, [fill(label, LONGEST_LABEL) for label in labels], loc="outside right center", handlelength=3.5
        )
        canvas.supxlabel(_caption(trials, len(labels)), fontsize="small", x=0.01, ha="left")


def leading_methods(trials: Sequence[Trial], most: int) -> list[str]:
    """The labels of the `most` best methods, in the order in which they were given."""
    best = {label for label, _ in ranking(trials)[:most]}
    return [label for label in by_method(trials) if label in best]


def _draw_panel(axes: Any, measure: Measure, trials: Sequence[Trial], labels: Sequence[str]) -> list[Any]:
    noises = sorted({trial.case.noise for trial in trials}, key=lambda noise: noise.levels)
    mixed = len(noises[0].kinds) > 1
    places = list(range(len(noises))) if mixed else [noise.levels[0] for noise in noises]
    cells, lines = grouped(trials, lambda trial: (trial.entrant.label, trial.case.noise)), []
    for number, label in enumerate(labels):
        means, spreads = zip(*(_point(measure, cells[label, noise]) for noise in noises), strict=True)
        colour, marker, dash = (styles[number % len(styles)] for styles in (COLOURS, MARKERS, DASHES))
        lines += axes.plot(places, means, color=colour, marker=marker, linestyle=dash, markersize=5, linewidth=1.2)
        axes.errorbar(places, means, spreads, fmt="none", ecolor=colour, elinewidth=0.7)
    if mixed or len(noises) == 1:
        ticks = ["+".join(f"{level:.3g}" for level in noise.levels) for noise in noises]
        axes.set_xticks(places, ticks, rotation=30 if len(noises) > 3 else 0)
    else:
        axes.locator_params(axis="x", nbins=5)
    if measure is TIME:
        _use_log_scale(axes)
    axes.grid()
    return lines


def _point(measure: Measure, trials: Sequence[Trial]) -> tuple[float, float]:
    """The mean over the images, and its spread over the repeats. NaN, which is not drawn, if a trial failed."""
    means = np.array([measure.mean(repeat) for repeat in grouped(trials, lambda trial: trial.case.repeat).values()])
    if any(trial.error for trial in trials):
        return np.nan, 0.0
    return means.mean(), means.std(ddof=1) if len(means) > 1 else 0.0


def _use_log_scale(axes: Any) -> None:
    """Its limits follow the means, because a bar may reach down to 0."""
    from matplotlib.ticker import LogLocator, NullFormatter

    means = np.concatenate([line.get_ydata() for line in axes.lines])
    if np.isfinite(means).any():
        axes.set(yscale="log", ylim=(np.nanmin(means) / LOG_MARGIN, np.nanmax(means) * LOG_MARGIN))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())


def _caption(trials: Sequence[Trial], shown: int) -> str:
    subjects, methods = {trial.case.subject for trial in trials}, len(by_method(trials))
    bars = "; bars are standard deviations over the draws" if any(trial.case.repeat > 1 for trial in trials) else ""
    lines = [f"Means of {len(subjects)} image(s){bars}."]
    if not all(subject.has_truth for subject in subjects):
        lines.append(f"Accuracy is against the labels that {STAND_IN} gives the clean image.")
    if failures(trials):
        lines.append("A point is missing where a method failed.")
    if shown < methods:
        lines.append(f"The best {shown} of {methods} methods.")
    return "\n".join(lines)
