"""The plot of groups: for each measure, a dot for each image beside its group's mean and 95% interval."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

from segclust.core.errors import shortened
from segclust.core.number_text import number_text
from segclust.plots.figure import figure

PAGE_WIDTH, SCREEN_WIDTH, PANEL_HEIGHT, GROUP_WIDTH, AXIS_WIDTH = 7.2, 12, 2.3, 0.32, 0.8  # inches
LEAST_PANEL_WIDTH, LETTER_WIDTH = 2.3, 0.075
LONGEST_NAME = 30
MOST_VECTOR_DOTS = 2000  # in a panel; more are drawn as one picture
DOT_COLOUR = "#0072b2"


@dataclass(frozen=True)
class GroupValues:
    values: Sequence[float]  # one for each image
    mean: float
    interval: tuple[float, float] | None

    def scaled(self, factor: float) -> "GroupValues":
        interval = (factor * self.interval[0], factor * self.interval[1]) if self.interval else None
        return GroupValues([factor * value for value in self.values], factor * self.mean, interval)


def plot_groups(path: Path, by: str, groups: Sequence[str], panels: Mapping[str, Mapping[str, GroupValues]]) -> None:
    """Plot each measure by group. `panels` are by the title of their measure, and then by group."""
    panel_width = max(LEAST_PANEL_WIDTH, AXIS_WIDTH + GROUP_WIDTH * len(groups))
    room = PAGE_WIDTH if path.suffix == ".pdf" else SCREEN_WIDTH
    across = max(1, min(len(panels), int(room // panel_width)))
    down = -(-len(panels) // across)
    across = -(-len(panels) // down)  # four panels are two rows of two
    names = [shortened(name, LONGEST_NAME) for name in groups]
    longest = LETTER_WIDTH * max(map(len, names))
    is_crowded = longest > (panel_width - AXIS_WIDTH) / len(groups)
    turned: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    height = PANEL_HEIGHT + (0.7 * longest if is_crowded else 0)
    with figure(path, max(across * panel_width, 3.5), down * height + 0.3) as canvas:
        grid = canvas.subplots(down, across, squeeze=False).ravel()
        for axes, (title, by_group) in zip(grid, panels.items(), strict=False):
            _draw_panel(axes, [by_group.get(name) for name in groups])
            axes.set_xticks(range(len(groups)), names, **turned)
            axes.set(xlim=(-0.6, len(groups) - 0.4), ylabel=fill(title, 30))
        for axes in grid[len(panels) :]:
            axes.remove()
        caption = f"By {shortened(by, LONGEST_NAME)}. A dot is an image; a bar is the 95% interval of their mean."
        canvas.supxlabel(caption, fontsize="medium", wrap=True)


def _draw_panel(axes: Any, groups: Sequence[GroupValues | None]) -> None:
    is_dense = sum(len(group.values) for group in groups if group) > MOST_VECTOR_DOTS
    for place, group in enumerate(groups):
        if group is None:
            continue
        offsets = np.random.default_rng(0).permutation(np.linspace(-0.3, 0, len(group.values) + 2)[1:-1])
        axes.scatter(place + offsets, group.values, s=9, color=DOT_COLOUR, alpha=0.65, lw=0, rasterized=is_dense)
        reach = None if group.interval is None else group.interval[1] - group.mean
        axes.errorbar(place + 0.15, group.mean, reach, fmt="o", color="black", markersize=3.5, capsize=2.5, lw=1)
    axes.yaxis.set_major_formatter(lambda value, _: number_text(float(f"{value:.10g}"), 6))
    axes.grid(axis="y")
