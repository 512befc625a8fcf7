"""The objects of labels that are in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array, Image, require_shape
from segclust.objects.canvas import Canvas
from segclust.objects.geometry import Geometry
from segclust.objects.measuring import column_names, measured
from segclust.objects.numbering import Numbers
from segclust.objects.rules import ObjectRules
from segclust.objects.sums import Gauge
from segclust.objects.tilings import object_tiling
from segclust.parallel.workers import Workers, own_threads_only


@dataclass(frozen=True, eq=False)
class Objects:
    labels: Array  # (*spatial,) unsigned; 0 is no object, then 1..count
    table: dict[str, Array]  # a row for each object, as columns that pandas.DataFrame takes

    @property
    def count(self) -> int:
        return len(self.table["object"])


def objects_of(
    labels: Array,
    seen: Image,
    rules: ObjectRules,
    images: Sequence[Image],
    workers: Workers,
    geometry: Geometry | None = None,
) -> Objects:
    """Split the foreground of `labels`, which segment `seen`, and measure the objects in `images`."""
    for image in images:
        require_shape("the image to measure", image.shape, labels.shape)
    whole = tuple(slice(0, size) for size in labels.shape)
    geometry = geometry or Geometry(seen.spacing or (1.0,) * labels.ndim, thickness=seen.thickness)
    gauge = Gauge(geometry, images, shapes=True, polygons=False)
    classes, canvas = Canvas(labels.dtype), Canvas(np.uint32)
    classes[whole] = labels
    with own_threads_only():
        numbers = Numbers.of(object_tiling(classes, seen, whole, rules, workers), classes, canvas, 0, 1, workers)
        parts = list(measured(numbers, classes, gauge, False, workers, lambda columns, _: columns))
        drawn = np.empty(labels.shape, np.min_scalar_type(numbers.bounds[-1] - 1))
        for window in numbers.windows:
            drawn[window] = numbers[window]
    names = column_names(gauge, timed=False)
    empty = {name: [np.zeros(0, bool if name == "touches_edge" else float)] for name in names}
    return Objects(drawn, {name: np.hstack([part[name] for part in parts] or empty[name]) for name in names})
