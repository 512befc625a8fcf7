"""curves.png and curves.pdf: scores against the level of each kind of noise."""

import math
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from segclust.bench.noise import KINDS, NO_NOISE, Noise
from segclust.bench.references import STAND_IN
from segclust.bench.results import PSNR, TIME, XIE_BENI, ScoreColumn, by_method, deviation, failures, grouped
from segclust.bench.significance import Ranking
from segclust.bench.sweep import MethodRun
from segclust.plots.figure import COLUMN_WIDTH, figure

# After Okabe and Ito. The three lengths share no factor, so no two lines look alike, in colour or in grey.
COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73", "#aa4499", "#b87f00", "#3f9ad0")
MARKERS = "os^DvP*X<>h"
DASHES = ("-", "--", "-.", ":")
MOST_LINES, MOST_KINDS = 24, 12
PAPER_LINES, PAPER_PANELS = 10, 8
LOG_MARGIN, LEAST_LOG = 1.6, 1e-4


def draw_curves(path: Path, trials: Sequence[MethodRun], scores: Sequence[ScoreColumn], ranking: Ranking) -> None:
    """A PDF shows `scores` in a journal's column. A PNG is for the screen, and adds PSNR and time."""
    paper = path.suffix == ".pdf"
    leaders = {algorithm.label for algorithm in ranking.leaders(PAPER_LINES if paper else MOST_LINES)}
    labels = [label for label in by_method(trials) if label in leaders]
    series = _series(trials)[:MOST_KINDS]
    panels = [
        (score, noises) for score in dict.fromkeys(scores if paper else [*scores, PSNR, TIME]) for noises in series
    ]
    panels = panels[: PAPER_PANELS if paper else None]
    columns = (2 if len(panels) > 4 else 1) if paper else len(series)
    rows = -(-len(panels) // columns)
    width, letter = (COLUMN_WIDTH, 0.06) if paper else (max(3.4 * columns, 5), 0.075)  # inches
    names = [fill(label, int(width / letter) - 12) for label in labels]
    across = max(int(width / (0.6 + letter * max(map(len, labels)))), 1)
    caption = "\n".join(fill(line, int(width / letter)) for line in _caption(trials, len(labels), paper))
    curved = any(len(noises) > 1 for noises in series)
    legend_rows = math.ceil(len(labels) / across) if curved else 0
    below = 2.5 * letter * (legend_rows + caption.count("\n"))
    panel_height = min(7 / rows, 2.2) if paper else 2.5
    if not curved:  # each method has a line of its own
        panel_height = max(panel_height, 2 * letter * (len(labels) + 3))
    with figure(path, width, rows * panel_height + below) as canvas:
        grid, lines = canvas.subplots(rows, columns, squeeze=False).ravel(), []
        shown = [trial for trial in trials if trial.algorithm.label in leaders]
        for axes, (score, noises) in zip(grid, panels, strict=False):
            own = [trial for trial in shown if trial.draw.noise in noises]
            if len(noises) > 1:
                lines = _draw_lines(axes, score, own, noises)
            else:
                _draw_intervals(axes, Ranking.of(own, score), noises[0])
            axes.grid()
        for axes in grid[len(panels) :]:
            axes.remove()
        if lines:
            canvas.legend(lines, names, loc="outside upper center", ncols=across, handlelength=3.2, columnspacing=1)
        if caption:
            canvas.supxlabel(caption, fontsize="medium", x=0.01, ha="left")


def _series(trials: Sequence[MethodRun]) -> list[list[Noise]]:
    """The levels of each kind, weakest first. The image as it is starts every one of them."""
    noises = dict.fromkeys(trial.draw.noise for trial in trials)
    kinds = dict.fromkeys(noise.kinds for noise in noises if noise.kinds) or [()]
    return [sorted((n for n in noises if n.kinds in (kind, ())), key=lambda noise: noise.levels) for kind in kinds]


def _draw_lines(axes: Any, score: ScoreColumn, trials: Sequence[MethodRun], noises: Sequence[Noise]) -> list[Any]:
    kinds = noises[-1].kinds
    places = range(len(noises)) if len(kinds) > 1 else [sum(noise.levels) for noise in noises]
    lines = []
    for number, own in enumerate(by_method(trials).values()):
        levels = grouped(own, lambda trial: trial.draw.noise)
        means, spreads = zip(*(_point(score, levels[noise]) for noise in noises), strict=True)
        colour, marker, dash = (styles[number % len(styles)] for styles in (COLOURS, MARKERS, DASHES))
        style = {"color": colour, "marker": marker, "linestyle": dash, "markersize": 4.5, "linewidth": 1}
        lines += axes.plot(places, means, markerfacecolor="none", markeredgewidth=0.8, **style)
        axes.errorbar(places, means, spreads, fmt="none", ecolor=colour, elinewidth=0.7)
    if len(kinds) > 1:
        rotation = 90 if len(noises) > 5 else 0
        axes.set_xticks(places, [noise.level.replace("+", "\n+") for noise in noises], rotation=rotation)
    else:
        axes.locator_params(axis="x", nbins=5)
    level = " + ".join(f"{kind} {KINDS[kind].level_means}" for kind in kinds)
    axes.set(xlabel=fill(level, 28), ylabel=score.title)
    if score in (TIME, XIE_BENI):
        _use_log_scale(axes)
    return lines


def _point(score: ScoreColumn, trials: Sequence[MethodRun]) -> tuple[float, float]:
    """The mean over the images, and its spread over the repeats. NaN, which is not drawn, if a trial failed."""
    means = [score.mean(repeat) for repeat in grouped(trials, lambda trial: trial.draw.repeat).values()]
    return (np.nan if failures(trials) or not np.isfinite(means).all() else float(np.mean(means))), deviation(means)


def _use_log_scale(axes: Any) -> None:
    """Make the y axis logarithmic, with limits from the means, because an error bar may reach down to 0."""
    from matplotlib.ticker import LogLocator, NullFormatter

    means = np.concatenate([line.get_ydata() for line in axes.lines])
    if len(means := means[means > LEAST_LOG]):
        axes.set(yscale="log", ylim=(means.min() / LOG_MARGIN, means.max() * LOG_MARGIN))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if means.max() < 300 * means.min() else (1,)))
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())


def _draw_intervals(axes: Any, ranking: Ranking, noise: Noise) -> None:
    """Draw each method's mean and interval, best first, where a single level of noise makes no curve."""
    standings = [standing for standing in ranking.standings[::-1] if np.isfinite(standing.mean)]
    for place, standing in enumerate(standings):
        axes.plot(
            standing.interval, [place, place], standing.mean, place, "o", color="black", linewidth=1, markersize=4
        )
    names = [fill(standing.algorithm.label, 24) for standing in standings]
    axes.set_yticks(range(len(names)), names)
    title = f"{ranking.score.title}, with 95% interval" if ranking.cases > 1 else ranking.score.title
    axes.set(xlabel=fill(title, 36), title="" if noise == NO_NOISE else str(noise), ymargin=0.5 / max(len(names), 2))


def _caption(trials: Sequence[MethodRun], shown: int, paper: bool) -> list[str]:
    """The caption's lines. A paper has its own caption, so there only those whose absence would mislead."""
    items, methods = {trial.draw.item for trial in trials}, len(by_method(trials))
    is_repeated = any(trial.draw.repeat > 1 for trial in trials)
    bars = " Bars on curves are standard deviations over the draws." if is_repeated else ""
    stand_in = any(trial.draw.has_accuracy and not trial.draw.item.has_truth for trial in trials)
    lines = {
        f"Means of {len(items)} image(s).{bars}": not paper,
        f"Accuracy is against the labels that {STAND_IN} gives the clean image.": stand_in,
        "A failure leaves a gap in a curve, and elsewhere counts as the worst score.": failures(trials),
        f"{shown} leading methods of {methods}.": shown < methods,
    }
    return [line for line, applies in lines.items() if applies]
