"""The plot of a series: each class's share, and the number of objects, over time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from segclust.core.errors import shortened
from segclust.core.number_text import unit_text
from segclust.io.time_step import TimeStep
from segclust.plots.figure import figure

WIDTH, PANEL_HEIGHT = 6.0, 2.6  # inches
MOST_CLASSES, MOST_MARKED = 12, 60  # lines in a plot; time points that get a marker each
LONGEST_NAME = 24


def plot_time_course(
    path: Path,
    frames: Sequence[Sequence[Mapping[str, Any]]],
    counts: Sequence[int],
    step: TimeStep | None,
    colours: Mapping[int, tuple[int, ...]],
) -> None:
    """`frames` holds each time point's classes, as in a report. `counts` are its objects, if they were counted."""
    times = np.arange(len(frames)) * (step.size if step else 1)
    shares = 100 * np.array([[entry["share"] for entry in classes] for classes in frames])
    shares[shares.sum(axis=1) == 0] = np.nan  # nothing of that time point was segmented
    shown = sorted(np.argsort(-np.nansum(shares, axis=0), kind="stable")[:MOST_CLASSES])
    style: dict[str, Any] = {"marker": "o" if len(frames) <= MOST_MARKED else "", "markersize": 3, "clip_on": False}
    panels = 2 if counts else 1
    with figure(path, WIDTH, PANEL_HEIGHT * panels + 0.4) as canvas:
        axes = canvas.subplots(panels, sharex=True, squeeze=False)[:, 0]
        lines, names = [], []
        for place in shown:
            entry = frames[0][place]
            lines += axes[0].plot(times, shares[:, place], color=_visible(colours[entry["label"]]), **style)
            names.append(shortened(f"{entry['label']} {entry.get('name', '')}", LONGEST_NAME))
        title = "class" if len(shown) == shares.shape[1] else f"largest of {shares.shape[1]}"
        axes[0].legend(lines, names, title=title, loc="upper left", bbox_to_anchor=(1, 1))
        axes[0].set_ylabel("share (%)")
        if counts:
            axes[1].plot(times, counts, color="black", **style)
            axes[1].set_ylabel("objects")
            axes[1].locator_params(axis="y", integer=True)
        for each in axes:
            each.set_ylim(bottom=0)
            each.grid(axis="y")
        axes[-1].set_xlabel(f"time ({unit_text(step.unit)})" if step else "time point")
        axes[-1].locator_params(axis="x", integer=step is None)


def _visible(colour: tuple[int, ...]) -> tuple[float, ...]:
    """A class's colour for matplotlib, darkened if it would be lost on white paper."""
    factor = min(1, 180 / max(min(colour), 1))
    return tuple(factor * part / 255 for part in colour)
