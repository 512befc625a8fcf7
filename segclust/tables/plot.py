"""Pictures of a clustered table: its rows as points, and the tree of single linkage."""

from pathlib import Path
from typing import Any

import numpy as np

from segclust.clustering.pca import principal_axes
from segclust.core.errors import shortened
from segclust.core.image import Array
from segclust.core.number_text import count_text
from segclust.core.sampling import spread
from segclust.io.class_colours import class_colours
from segclust.plots.figure import figure
from segclust.tables.partition import TablePartition

MOST_DOTS = 20_000
MOST_IN_LEGEND = 20
MOST_LEAVES = 150  # of a tree of variables; one of rows shows fewer
ROW_LEAVES = 30
LONGEST_NAME = 40


def draw_rows(path: Path, title: str, names: list[str], values: Array, unit: Array, found: TablePartition) -> None:
    """The rows on their two columns, or on the first two principal components of `values / unit`."""
    has_tree = found.merges is not None and len(found.merges) > 0
    with figure(path, 11 if has_tree else 7, 5) as canvas:
        canvas.suptitle(title)
        axes = canvas.subplots(1, 2 if has_tree else 1, squeeze=False)[0]
        places, centres, axis_names = _plane(names, values, unit, found.centres)
        _scatter(axes[0], places, centres, found)
        axes[0].set(xlabel=shortened(axis_names[0], LONGEST_NAME), ylabel=shortened(axis_names[1], LONGEST_NAME))
        if has_tree:
            _tree(axes[1], found, None, ROW_LEAVES)
            axes[1].set(xlabel="distance", ylabel="rows in each branch")


def draw_variables(path: Path, title: str, names: list[str], found: TablePartition) -> None:
    with figure(path, 7, 1.6 + 0.2 * min(len(names), MOST_LEAVES)) as canvas:
        axes = canvas.subplots()
        _tree(axes, found, names, MOST_LEAVES)
        axes.set(title=title, xlabel="distance between z-scores")


def _plane(
    names: list[str], values: Array, unit: Array, centres: Array | None
) -> tuple[Array, Array | None, list[str]]:
    if len(names) == 1:
        return np.column_stack([values, np.arange(len(values)) + 1]), None, [names[0], "row"]
    if len(names) == 2:
        return values, centres, names
    mean = values.mean(axis=0)
    shown = ((values[spread(len(values), MOST_DOTS)] - mean) / unit).T
    variances, directions = principal_axes(shown, 2)
    shares, onto = variances / (shown.var(axis=1).sum() or 1), (directions / unit).T
    axis_names = [f"principal component {k} ({share:.0%})" for k, share in enumerate(shares, 1)]
    return (values - mean) @ onto, None if centres is None else (centres - mean) @ onto, axis_names


def _scatter(axes: Any, places: Array, centres: Array | None, found: TablePartition) -> None:
    from matplotlib.lines import Line2D

    sizes = np.bincount(found.labels)
    colours = class_colours(len(sizes))[1:] / 255
    shown = spread(len(places), MOST_DOTS)
    area = float(np.clip(12_000 / len(shown), 2, 24))
    axes.scatter(*places[shown].T, s=area, c=colours[found.labels[shown]], edgecolors="0.3", linewidths=area / 100)
    entries: dict[str, Any] = {
        f"{k + 1} ({count_text(size, 'row')})": Line2D([], [], color=colours[k], marker="o", linestyle="")
        for k, size in enumerate(sizes[:MOST_IN_LEGEND])
    }
    if centres is not None:
        entries["centre"] = axes.scatter(centres[:, 0], centres[:, 1], s=90, c="black", marker="X", edgecolors="white")
    for name, rows, style in (
        ("support vector", found.support, {"s": 3 * area + 15, "facecolors": "none", "edgecolors": "black"}),
        ("bounded vector", found.bounded, {"s": area / 2 + 3, "color": "black", "marker": "x"}),
    ):
        if rows is not None and rows.any():
            entries[name] = axes.scatter(*places[rows].T, linewidths=0.5, **style)
    axes.legend(list(entries.values()), list(entries), loc="upper left", bbox_to_anchor=(1, 1))


def _tree(axes: Any, found: TablePartition, names: list[str] | None, most_leaves: int) -> None:
    """The last merges, each in its cluster's colour, and the height of the cut."""
    from matplotlib.colors import to_hex
    from scipy.cluster.hierarchy import dendrogram

    assert found.merges is not None
    merges, leaves, clusters = found.merges, len(found.labels), int(found.labels.max()) + 1
    colours = [to_hex(colour) for colour in class_colours(clusters)[1:] / 255]
    cluster_of = found.labels.tolist()
    for first in merges[: leaves - clusters, 0]:
        cluster_of.append(cluster_of[int(first)])

    def leaf_name(group: int) -> str:
        if group >= leaves:
            return f"({merges[group - leaves, 3]:.0f})"
        return f"{shortened(names[group], LONGEST_NAME)}  [{cluster_of[group] + 1}]" if names else "(1)"

    dendrogram(
        merges,
        most_leaves,
        "lastp",
        orientation="right",
        ax=axes,
        leaf_label_func=leaf_name,
        leaf_font_size=8,
        link_color_func=lambda group: colours[cluster_of[group]] if group < len(cluster_of) else "0.55",
    )
    if 1 < clusters < leaves:
        axes.axvline(merges[leaves - clusters - 1 : leaves - clusters + 1, 2].mean(), color="0.3", linestyle=":")
