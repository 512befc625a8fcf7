"""Finding and measuring the objects of one time point after the other, for files and for arrays alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf, prod
from typing import Any

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Image, Window, require_shape
from segclust.io.selected import COLOURS
from segclust.objects.canvas import Canvas
from segclust.objects.geometry import Geometry
from segclust.objects.measuring import STATISTICS, Columns, column_endings, column_names, column_word, measured
from segclust.objects.numbering import Dropped, Limits, ObjectNumbers
from segclust.objects.rings import check_width, ring_columns, ring_names
from segclust.objects.rules import ObjectRules
from segclust.objects.spots import spot_columns, spot_names
from segclust.objects.sums import Measurer
from segclust.objects.tilings import object_tiling, region_tiling
from segclust.parallel.workers import Outcome, Workers, own_threads_only

PERCENTILES = (10, 50, 90)
MOST_LISTED = 60  # columns
FLAGS = ("touches_edge", "positive")


@dataclass(frozen=True)
class MeasuredChannels:
    """All that are measured: the input's, and then those of the other images."""

    names: Sequence[str]  # as their files give them, or empty
    colour: bool = False  # the first three are red, green and blue

    @classmethod
    def of(cls, sources: Sequence[Any]) -> "MeasuredChannels":
        names = [
            name
            for source in sources
            for name in (None if source.colour else source.channel_names) or [""] * source.channels
        ]
        return cls(names, sources[0].colour)

    def index(self, wanted: str) -> int:
        """The index of the channel that has this number, from 1, or this name."""
        names = [*(COLOURS if self.colour else ()), *self.names[3 * self.colour :]]
        for spellings in ([column_word(name).casefold() for name in names], range(1, len(names) + 1)):
            found = [index for index, name in enumerate(spellings) if str(name) == column_word(wanted).casefold() != ""]
            if len(found) == 1:
                return found[0]
        listed = [f"{number} ({name})" if name else str(number) for number, name in enumerate(names, 1)]
        raise SegclustError(f"it has no channel {wanted} to find spots in. Give one of {_listed(listed)}.")


class ObjectCounter:
    """Numbers run on through a series. Making one checks the rules against the image's columns, channels and unit."""

    def __init__(
        self, rules: ObjectRules, geometry: Geometry, channels: MeasuredChannels, timed: bool, polygons: bool = False
    ) -> None:
        self.rules, self.geometry, self.timed = rules, geometry, timed
        self._measurer = Measurer(geometry, (), column_endings(channels.names), shapes=True, polygons=polygons)
        self._limits = _limits(rules, geometry)
        self.spot_channel = None if rules.spots is None else channels.index(rules.spots)
        self.names = column_names(self._measurer, timed)[:-1]
        if rules.ring:
            check_width(rules.ring.within(geometry.spacing, geometry.unit), geometry.spacing)
            self.names += ring_names(self._measurer)
        if rules.spots is not None:
            self.names.append("spots")
        self._tested = None
        if rules.positive:
            self._tested = _column_named(rules.positive.column, self.names, self._measurer.endings)
            self.names.append("positive")
        self.names.append("unit")
        self.spot_names = spot_names(geometry, timed)
        self.frames: list[ObjectNumbers] = []
        self.spots: Columns | None = None  # of the last time point, as from `spot_columns`
        self._spot_counts: list[int] = []
        self._figures: list[Columns] = []  # by time point, the columns that are summed up

    def find(self, labels: Canvas, seen: Image, box: Window, canvas: Canvas, workers: Workers, **maps: Any) -> None:
        """Number the next time point's objects on `canvas`. `maps` are the rules' `interior` or `given` for it."""
        rules, first = replace(self.rules, **maps), self.frames[-1].bounds[-1] if self.frames else 1
        if rules.given:
            tiling = replace(region_tiling(labels, [seen], box), limits=self._limits)
            numbers = ObjectNumbers.imported(rules.given, tiling, labels, canvas, len(self.frames), first, workers)
        else:
            tiling = object_tiling(labels, seen, box, rules, self._limits, workers)
            numbers = ObjectNumbers.of(tiling, labels, canvas, len(self.frames), first, workers)
        self.frames.append(numbers)

    def measure(
        self, labels: Canvas, images: Sequence[Image], workers: Workers, finish: Callable[..., Outcome]
    ) -> Iterator[Outcome]:
        """What `finish` makes of some rows at a time of the last time point, and of their outlines' corners."""
        numbers, measurer, rules = self.frames[-1], replace(self._measurer, images=images), self.rules
        added: Columns = {}
        if rules.ring and numbers.count:
            width = rules.ring.within(self.geometry.spacing, self.geometry.unit)
            added |= ring_columns(numbers, labels, measurer, width, workers)
        if self.spot_channel is not None:
            first = sum(self._spot_counts) + 1
            spots = spot_columns(numbers, labels, measurer, self.spot_channel, first, workers)
            owners = spots["object"][spots["object"] > 0]
            added["spots"] = np.bincount(owners - numbers.bounds[0], minlength=numbers.count)
            spots["object"] = numbers.shown(spots["object"])
            self.spots = spots
            self._spot_counts.append(len(spots["object"]))
        summed = [
            name
            for name in (self.geometry.size_name, "class", "touches_edge", "spots", "positive")
            if name in self.names
        ]

        def completed(columns: Columns, corners: Array) -> tuple[Outcome, Columns]:
            columns |= {name: column[columns["object"] - numbers.bounds[0]] for name, column in added.items()}
            columns["object"] = numbers.shown(columns["object"])
            if rules.positive and self._tested:
                columns["positive"] = rules.positive.holds(columns[self._tested])
            return finish({name: columns[name] for name in self.names}, corners), {
                name: columns[name] for name in summed
            }

        figures = []
        for outcome, own in measured(numbers, labels, measurer, self.timed, workers, completed):
            figures.append(own)
            yield outcome
        self._figures.append(stacked(figures, summed))

    @property
    def dtype(self) -> np.dtype:
        return np.min_scalar_type(max((numbers.highest for numbers in self.frames), default=0))

    def numbers(self, frame: int, window: Window) -> Array:
        return self.frames[frame].shown(self.frames[frame][window]).astype(self.dtype)

    def summary(self, frames: slice = slice(None)) -> dict[str, Any]:
        """A report's `objects`, for these time points."""
        figures = stacked(self._figures[frames], list(self._figures[0]))
        sizes = figures[self.geometry.size_name]
        count, diameters = len(sizes), self.geometry.diameter(sizes)
        quantiles = np.percentile(diameters, PERCENTILES).tolist() if count else [None] * len(PERCENTILES)
        dropped = Dropped(*map(sum, zip(*(numbers.dropped for numbers in self.frames[frames]), strict=True)))
        classes, counts = np.unique(figures["class"], return_counts=True)
        summary = {
            "count": count,
            f"median_{self.geometry.size_name}": float(np.median(sizes)) if count else None,
            "median_diameter": quantiles[PERCENTILES.index(50)],
            **{f"d{percent}": value for percent, value in zip(PERCENTILES, quantiles, strict=True)},
            "touching_edge": int(figures["touches_edge"].sum()),
            "min_size": int(np.ceil(self._limits.pixels[0])),
            "classes": list(self.frames[frames][0].classes),
            "by_class": dict(zip(map(str, classes.tolist()), counts.tolist(), strict=True)),
            "dropped": {"count": dropped.pieces, "share": dropped.pixels / max(dropped.foreground, 1)},
        }
        if "spots" in figures:
            summary |= {"spots": int(figures["spots"].sum()), "spots_per_object": _mean(figures["spots"])}
            summary["spots_outside"] = sum(self._spot_counts[frames]) - summary["spots"]
        if "positive" in figures:
            summary |= {"positive": int(figures["positive"].sum()), "positive_share": _mean(figures["positive"])}
        return summary


def stacked(parts: Sequence[Columns], names: Sequence[str]) -> Columns:
    """The rows of several parts as one table."""
    filled = [part for part in parts if len(part[names[0]])]
    return {
        name: np.hstack([part[name] for part in filled] or [np.zeros(0, bool if name in FLAGS else float)])
        for name in names
    }


def _mean(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None


def _limits(rules: ObjectRules, geometry: Geometry) -> Limits:
    least = max(rules.min_size or 1, 1)
    if not rules.diameter:
        return Limits((least, inf), None, rules.drop_edge)
    small, large = (each.within(geometry.spacing, geometry.unit) for each in rules.diameter)
    pixel, side = prod(geometry.spacing), min(geometry.spacing)
    pixels = max(least, geometry.size_of(small) / pixel), geometry.size_of(large) / pixel
    return Limits(pixels, (small / side, large / side), rules.drop_edge)


def _column_named(wanted: str, names: Sequence[str], endings: Sequence[str]) -> str:
    """Find a column by its name, in any letter case, and with a channel's number in the place of its name."""
    known = {
        f"{start}{statistic}_{number}": name
        for start in ("", "ring_")
        for statistic in STATISTICS
        for number, ending in enumerate(endings, 1)
        if (name := start + statistic + ending) in names
    }
    known |= {name.casefold(): name for name in names}
    if (word := column_word(wanted).casefold()) not in known:
        raise SegclustError(f"its objects have no column {wanted}. Give one of {_listed(names)}.")
    return known[word]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_LISTED]) + (", ..." if len(names) > MOST_LISTED else "")


@dataclass(frozen=True, eq=False)
class Objects:
    """Objects and their measurements. A table is a dict of columns, which `pandas.DataFrame` takes.

    Attributes
    ----------
    labels : unsigned array
        0 is no object, then 1..`count`, or the numbers that they were given with.
    table : dict
        A row for each object.
    spots : dict or None
        A row for each spot, if they were asked for.
    summary : dict
        What a report has as `objects`, such as `d50`, `by_class`, `dropped` and `positive_share`.
    """

    labels: Array
    table: Columns
    spots: Columns | None
    summary: dict[str, Any]

    @property
    def count(self) -> int:
        return len(self.table["object"])


def objects_of(
    counter: ObjectCounter,
    labels: Array,
    seen: Sequence[Image],
    images: Sequence[Sequence[Image]],
    workers: Workers,
    maps: Sequence[dict[str, Image]] = (),
) -> Objects:
    """Find and measure the objects.

    The arguments are by time point: `labels` segment `seen`, `images` are measured, and `maps` are as for `find`.
    """
    whole, canvas = tuple(slice(0, size) for size in labels.shape[1:]), Canvas(np.uint32)
    rows: list[Columns] = []
    spots = []
    with own_threads_only():
        for frame, own in enumerate(labels):
            for image in images[frame]:
                require_shape("the image to measure", image.shape, own.shape)
            classes = Canvas(labels.dtype)
            classes[whole] = own
            counter.find(classes, seen[frame], whole, canvas, workers, **(maps[frame] if maps else {}))
            rows += counter.measure(classes, images[frame], workers, lambda columns, _: columns)
            spots += [counter.spots] if counter.spots else []
        drawn = np.empty(labels.shape, counter.dtype)
        for frame, numbers in enumerate(counter.frames):
            for window in numbers.windows:
                drawn[frame][window] = counter.numbers(frame, window)
    table = stacked(rows, counter.names)
    order = np.lexsort([table[name] for name in ("object", "time") if name in table])
    return Objects(
        drawn if counter.timed else drawn[0],
        {name: column[order] for name, column in table.items()},
        stacked(spots, counter.spot_names) if spots else None,
        counter.summary(),
    )
