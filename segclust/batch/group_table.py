"""groups.csv: each measure's mean over the images of a group, with Student's 95% interval."""

import csv
import math
import re
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from segclust.batch.report_file import ReportJson
from segclust.batch.summary_table import Row, comparable
from segclust.core.errors import SegclustWarning
from segclust.core.number_text import handy_unit
from segclust.io.text import write_csv
from segclust.plots.group_plot import GroupValues
from segclust.scores.intervals import mean_interval

GROUP_COLUMNS = ["group", "measure", "n", "mean", "ci_low", "ci_high"]
PER_OBJECT = "per_object_"
# These describe the run, or say which object it is and where. They are no findings.
NOT_MEASURES = re.compile(
    rf"clusters|seconds|doubt|time_points|psnr_db|entropy_bits"
    rf"|{PER_OBJECT}(object|time|class|pixels|touches_edge|positive|(centroid|world)_.)"
)
OF_A_CLASS = re.compile(r"(share|area|volume|centre|objects)_(\d+)(_\d+)?")
POWERS = {"area": 2, "surface": 2, "volume": 3}
SIZE = re.compile(
    rf"(?:{PER_OBJECT}|median_)?(?:equivalent_|major_|minor_|ring_)?"
    r"(area|surface|volume|diameter|perimeter|axis|length|width|d\d0)(?:_\d+)?"
)
# What is plotted, in this order. The terminal shows the first, so what needs an option of its own comes first.
PLOTTED = ["positive_share", PER_OBJECT + "spots", "objects", "median_area", "median_volume", r"share_\d+"]
PLOTTED += [PER_OBJECT + "(ring_)?mean.*"]
MOST_PANELS = 9

Measures = dict[str, dict[str, GroupValues]]  # by measure, and then by group


def object_means(path: Path) -> dict[str, float]:
    """The mean of each numeric column in an image's table of objects. Nothing if the table cannot be read."""
    sums: dict[str, float] = defaultdict(float)
    counts: dict[str, int] = defaultdict(int)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                for name, cell in row.items():
                    if cell and name not in ("unit", "class_name"):
                        sums[name] += float(cell)
                        counts[name] += 1
    except (OSError, ValueError, TypeError, csv.Error):  # objects.csv has named it already
        return {}
    return {PER_OBJECT + name: total / counts[name] for name, total in sums.items()}


def group_measures(groups: Mapping[str, Sequence[Row]], reports: Sequence[ReportJson]) -> Measures:
    """Collect each measure by group.

    `groups` holds a row of figures for each image, and `reports` are those of all these images.
    """
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for group, rows in groups.items():
        for row in rows:
            for name, value in row.items():
                if isinstance(value, int | float) and math.isfinite(value) and not NOT_MEASURES.fullmatch(name):
                    values[name][group].append(value)
    names = list(values)
    if len(units := sorted({report["unit"] or "px" for report in reports})) > 1:
        names = [name for name in names if not SIZE.fullmatch(name)]
        _warn(f"sizes, since the images have different units ({', '.join(units)}). Give all one --pixel-size")
    if not comparable(reports) and len({report["clusters"] for report in reports}) > 1:
        names = [name for name in names if not OF_A_CLASS.fullmatch(name)]
        _warn("the classes, since the images have different numbers of them. Segment them with --shared")
    return {
        name: {group: GroupValues(each, *mean_interval(each)) for group, each in values[name].items()} for name in names
    }


def _warn(what: str) -> None:
    warnings.warn(f"the groups are not compared in {what}.", SegclustWarning, stacklevel=3)


def write_group_table(path: Path, groups: Sequence[str], measures: Measures) -> None:
    rows = (
        [group, name, len(found.values), found.mean, *(found.interval or (None, None))]
        for group in groups
        for name, by_group in measures.items()
        if (found := by_group.get(group))
    )
    write_csv(path, GROUP_COLUMNS, rows)


def main_measures(measures: Measures, like: ReportJson) -> Measures:
    """The measures that are plotted, by their titles and in handy units.

    The report `like` gives the unit and the classes.
    """
    names = [name for pattern in PLOTTED for name in measures if re.fullmatch(pattern, name)]
    if {name for name in names if name.startswith("share_")} == {"share_1", "share_2"} and "objects" in names:
        names.remove("share_1")  # it is the other's complement
    main = {}
    for name in names[:MOST_PANELS]:
        factor, title = _axis(name, [each.mean for each in measures[name].values()], like)
        main[title] = {group: each.scaled(factor) for group, each in measures[name].items()}
    return main


def _axis(name: str, means: Sequence[float], like: ReportJson) -> tuple[float, str]:
    """The factor with which a measure is plotted, and its title."""
    if name.startswith("share_"):
        entry: Row = next((entry for entry in like["classes"] if f"share_{entry['label']}" == name), {})
        label = name.removeprefix("share_")
        return 100, f"share of {entry['name']}, class {label} (%)" if "name" in entry else f"share of class {label} (%)"
    if name == "positive_share":
        return 100, "positive objects (%)"
    if size := SIZE.fullmatch(name):
        factor, unit = handy_unit(means, like["unit"], POWERS.get(size[1], 1))
        return factor, f"{name.replace('_', ' ')} ({unit})"
    if name.startswith(PER_OBJECT):
        column = name.removeprefix(PER_OBJECT)
        return 1, f"{'mean value' if column == 'mean' else column} per object"
    return 1, "objects per image"
