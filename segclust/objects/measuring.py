"""The table of objects or of regions. Rows are given out as they become whole, so few are held at a time."""

import pickle
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import combinations

import numpy as np

from segclust.core.image import Array
from segclust.objects.canvas import Canvas, framed
from segclust.objects.hulls import group_starts, hull_sizes
from segclust.objects.lengths import lengths_and_widths
from segclust.objects.numbering import ObjectNumbers
from segclust.objects.spool import Span, Spool
from segclust.objects.sums import Measurer, Sums, class_votes
from segclust.parallel.workers import Outcome, Workers

Columns = dict[str, Array]
STATISTICS = ("mean", "std", "min", "max", "sum")
ROW_COPIES = 8  # of the sums, while they are turned into rows


def column_word(text: str) -> str:
    """A name as it stands in a column's: letters and digits, with one underscore for whatever is between them."""
    return re.sub(r"[\W_]+", "_", text).strip("_")


def column_endings(names: Sequence[str]) -> list[str]:
    """For each channel, its name or, if that is empty or does not tell it from the others, its number."""
    if len(names) == 1:
        return [""]
    words, numbers = [column_word(name) for name in names], [str(number + 1) for number in range(len(names))]
    uses = Counter(word.casefold() for word in (*words, *numbers))
    return [
        f"_{word if word and uses[word.casefold()] == 1 else number}"
        for word, number in zip(words, numbers, strict=True)
    ]


def column_names(measurer: Measurer, timed: bool) -> list[str]:
    geometry, ndim = measurer.geometry, len(measurer.geometry.spacing)
    time = ["time"] if timed else []
    names = ["object" if measurer.shapes else "region", *time, "class", "pixels", geometry.size_name]
    names += [f"centroid_{axis}" for axis in "xyz"[:ndim]]
    names += [f"world_{axis}" for axis in geometry.world_axes]
    if measurer.shapes:
        names += ["equivalent_diameter", "perimeter" if ndim == 2 else "surface"]
        names += ["major_axis", "minor_axis", "length", "width", "solidity", "touches_edge"]
    statistics = STATISTICS if measurer.shapes else STATISTICS[:1]
    return [*names, *(name + ending for ending in measurer.endings for name in statistics), "unit"]


def measured(
    numbers: ObjectNumbers,
    labels: Canvas,
    measurer: Measurer,
    timed: bool,
    workers: Workers,
    finish: Callable[..., Outcome],
) -> Iterator[Outcome]:
    """What `finish` makes of some rows at a time and their outlines' corners, in the order of their numbers."""
    names = column_names(measurer, timed)

    def finished(span: Span) -> Outcome:
        whole = Sums.pooled(pickle.loads(spool[span]))
        columns = dict(zip(names, _columns(whole, numbers, measurer, timed), strict=True))
        return finish(columns, whole.lists.get("corners"))

    with closing(Spool(labels.folder)) as spool:  # so that the workers have one task at a time
        spans = [spool.add(pickle.dumps(parts)) for parts in _whole_sums(numbers, labels, measurer, workers)]
        yield from workers.map(finished, spans, ROW_COPIES * max((length for _, length in spans), default=1))


def statistics_of(sums: Sums) -> Array:
    """(columns, objects): the STATISTICS of each channel in turn."""
    values = sums.moments["values"]
    total = np.where(values.weight > 0, values.total, np.nan)
    statistics = np.array([values.mean, np.sqrt(values.variance), sums.rows["least"], sums.rows["most"], total])
    return statistics.transpose(2, 0, 1).reshape(-1, len(total))


def _whole_sums(numbers: ObjectNumbers, labels: Canvas, measurer: Measurer, workers: Workers) -> Iterator[list[Sums]]:
    """After each window, all the parts of the objects that end in it."""
    parts = [measurer.parts(window) for window in numbers.windows]
    made = workers.map(
        lambda window: measurer.sums(window, numbers[framed(window)], labels[framed(window)]),
        [part for own in parts for part in own],
        measurer.tile_bytes,
    )
    bounds = np.array(numbers.bounds)
    waiting: dict[int, list[Sums]] = defaultdict(list)  # by the window after which they are whole
    for index, own in enumerate(parts):
        for sums in filter(None, (next(made) for _ in own)):
            for last in np.unique(np.searchsorted(bounds, sums.rows["number"], side="right")).tolist():
                waiting[last - 1].append(sums.between(bounds[last - 1], bounds[last]))
        if index in waiting:
            yield waiting.pop(index)
    made.close()


def _columns(sums: Sums, numbers: ObjectNumbers, measurer: Measurer, timed: bool) -> Iterator[Array]:
    rows, places, geometry = sums.rows, sums.moments["places"], measurer.geometry
    count, ndim = len(rows["number"]), len(geometry.spacing)
    size, centres = places.weight[:, 0], places.mean[:, :ndim]
    yield rows["number"].astype(int)
    if timed:
        yield np.full(count, numbers.frame)
    yield from (_commonest(sums.lists["votes"], numbers.classes), rows["pixels"], size, *centres.T[geometry.x_first])
    if geometry.world_axes:
        yield from geometry.world(centres).T
    if measurer.shapes:
        variances, axes = np.linalg.eigh(_covariances(places.variance, ndim))
        hull, runs = sums.lists["hull"], sums.lists["runs"]
        solidity = rows["pixels"] / hull_sizes(hull)
        for own in (hull, runs):
            own[:, 0] = np.searchsorted(rows["number"], own[:, 0])
        yield from (geometry.diameter(size), rows["boundary"])
        yield from 2 * np.sqrt((ndim + 2) * variances.clip(min=0)).T[[-1, 0]]  # as of an ellipse or ellipsoid
        runs = runs[~rows["network"][runs[:, 0]]]
        yield from lengths_and_widths(geometry, hull, runs, axes, size, rows["boundary"], solidity)
        yield from (solidity, rows["edge"], *statistics_of(sums))
    else:
        yield from sums.moments["values"].mean.T
    yield np.full(count, geometry.unit)


def _commonest(votes: Array, classes: tuple[int, ...]) -> Array:
    """A filled hole is of another class, and has no vote."""
    number, label, pixels = class_votes(votes).T
    if classes:
        eligible = np.isin(label, classes)
        label, pixels = np.where(eligible, label, classes[0]), pixels * eligible
    return label[np.lexsort((-pixels, number))[group_starts(number)]]


def _covariances(variances: Array, ndim: int) -> Array:
    """Recover the covariances from the variances of each axis and of the sum of each pair."""
    covariance = variances[:, :ndim, None] * np.eye(ndim)
    for column, (a, b) in enumerate(combinations(range(ndim), 2), ndim):
        covariance[:, a, b] = covariance[:, b, a] = (variances[:, column] - variances[:, a] - variances[:, b]) / 2
    return covariance
