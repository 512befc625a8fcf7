"""The table of objects or of regions. Rows are given out as they become whole, so few are held at a time."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import combinations
from math import prod

import numpy as np

from segclust.core.image import Array
from segclust.core.tiles import extent, grid, placed, tile_shape
from segclust.objects.canvas import Canvas, framed
from segclust.objects.hulls import group_starts, hull_sizes
from segclust.objects.numbering import Numbers
from segclust.objects.spool import Span, Spool
from segclust.objects.sums import Gauge, Sums, class_votes
from segclust.parallel.workers import Outcome, Workers

Columns = dict[str, Array]
BYTES, BYTES_PER_CHANNEL = 150, 24  # for a pixel of a tile
ROW_COPIES = 8  # of the sums, while they are turned into rows


def column_names(gauge: Gauge, timed: bool) -> list[str]:
    geometry, ndim, channels = gauge.geometry, len(gauge.geometry.spacing), gauge.channels
    names = ["object" if gauge.shapes else "region", *["time"] * timed, "class", "pixels", geometry.size_name]
    names += [f"centroid_{axis}" for axis in "xyz"[:ndim]]
    names += [f"world_{axis}" for axis in geometry.world_axes]
    if gauge.shapes:
        names += ["equivalent_diameter", "perimeter" if ndim == 2 else "surface"]
        names += ["major_axis", "minor_axis", "solidity", "touches_edge"]
    statistics = ["mean", "std", "min", "max", "sum"] if gauge.shapes else ["mean"]
    endings = [f"_{channel + 1}" for channel in range(channels)] if channels > 1 else [""]
    return [*names, *(name + ending for ending in endings for name in statistics), "unit"]


def measured(
    numbers: Numbers, labels: Canvas, gauge: Gauge, timed: bool, workers: Workers, finish: Callable[..., Outcome]
) -> Iterator[Outcome]:
    """What `finish` makes of some rows at a time and their outlines' corners, in the order of their numbers."""
    names = column_names(gauge, timed)

    def finished(span: Span) -> Outcome:
        whole = Sums.pooled(pickle.loads(spool[span]))
        return finish(dict(zip(names, _columns(whole, numbers, gauge, timed), strict=True)), whole.lists.get("corners"))

    with closing(Spool(labels.folder)) as spool:  # so that the workers have one task at a time
        spans = [spool.add(pickle.dumps(parts)) for parts in _whole_sums(numbers, labels, gauge, workers)]
        yield from workers.map(finished, spans, ROW_COPIES * max((length for _, length in spans), default=1))


def _whole_sums(numbers: Numbers, labels: Canvas, gauge: Gauge, workers: Workers) -> Iterator[list[Sums]]:
    """After each window, all the parts of the objects that end in it."""
    sides = min((tile_shape(image, 0) for image in gauge.images), key=prod)
    parts = [[placed(part, window) for part in grid(extent(window), sides)] for window in numbers.windows]
    made = workers.map(
        lambda window: gauge.sums(window, numbers[framed(window)], labels[framed(window)]),
        [part for own in parts for part in own],
        prod(sides) * (BYTES + BYTES_PER_CHANNEL * gauge.channels),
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


def _columns(sums: Sums, numbers: Numbers, gauge: Gauge, timed: bool) -> Iterator[Array]:
    rows, places, values, geometry = sums.rows, sums.moments["places"], sums.moments["values"], gauge.geometry
    count, ndim = len(rows["number"]), len(geometry.spacing)
    size, centres = places.weight[:, 0], places.mean[:, :ndim]
    yield rows["number"].astype(int)
    yield from [np.full(count, numbers.frame)] * timed
    yield from (_commonest(sums.lists["votes"], numbers.classes), rows["pixels"], size, *centres.T[geometry.x_first])
    if geometry.world_axes:
        yield from geometry.world(centres).T
    if gauge.shapes:
        yield from (geometry.diameter(size), rows["boundary"], *_axes(places.variance, ndim))
        yield from (rows["pixels"] / hull_sizes(sums.lists["hull"]), rows["edge"])
        total = np.where(values.weight > 0, values.total, np.nan)
        statistics = np.array([values.mean, np.sqrt(values.variance), rows["least"], rows["most"], total])
        yield from statistics.transpose(2, 0, 1).reshape(-1, count)
    else:
        yield from values.mean.T
    yield np.full(count, geometry.unit)


def _commonest(votes: Array, classes: tuple[int, ...]) -> Array:
    """A filled hole is of another class, and has no vote."""
    number, label, pixels = class_votes(votes).T
    if classes:
        eligible = np.isin(label, classes)
        label, pixels = np.where(eligible, label, classes[0]), pixels * eligible
    return label[np.lexsort((-pixels, number))[group_starts(number)]]


def _axes(variances: Array, ndim: int) -> Array:
    """The longest and the shortest axis of the ellipse or ellipsoid that has the same second moments."""
    covariance = variances[:, :ndim, None] * np.eye(ndim)
    for column, (a, b) in enumerate(combinations(range(ndim), 2), ndim):
        covariance[:, a, b] = covariance[:, b, a] = (variances[:, column] - variances[:, a] - variances[:, b]) / 2
    return 2 * np.sqrt((ndim + 2) * np.linalg.eigvalsh(covariance).clip(min=0)).T[[-1, 0]]
