"""The band round each object, such as the cytoplasm round a nucleus. It is scikit-image's `expand_labels`, in tiles."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Window
from segclust.core.tiles import grown, outer_pixels, within
from segclust.objects.canvas import Canvas, framed
from segclust.objects.measuring import STATISTICS, Columns, statistics_of
from segclust.objects.morphology import distance_map
from segclust.objects.numbering import ObjectNumbers, among
from segclust.objects.sums import Measurer, Sums
from segclust.parallel.workers import Workers

WIDEST = {2: 512, 3: 64}  # pixels
HALO_BYTES = 40  # for a pixel


def ring_names(measurer: Measurer) -> list[str]:
    statistics = (name + ending for ending in measurer.endings for name in STATISTICS)
    return [f"ring_{name}" for name in (measurer.geometry.size_name, *statistics)]


def check_width(width: float, spacing: tuple[float, ...]) -> None:
    pixels, widest = width / min(spacing), WIDEST[len(spacing)]
    if not 1 - 1e-6 <= pixels <= widest:
        raise SegclustError(f"the ring would be {pixels:.3g} pixels wide. Give a width of 1 to {widest} pixels.")


def ring_columns(numbers: ObjectNumbers, labels: Canvas, measurer: Measurer, width: float, workers: Workers) -> Columns:
    """A row for each object. A pixel within `width` belongs to the nearest one, if it is segmented and not dropped."""
    spacing, shape = np.array(measurer.geometry.spacing), measurer.images[0].shape
    spacing, width = spacing / spacing.min(), width / spacing.min() * (1 + 1e-6)
    halo, plain = tuple((width // spacing).astype(int).tolist()), replace(measurer, shapes=False, polygons=False)

    def sums_in(window: Window) -> Sums | None:
        outer = grown(window, halo, shape)
        objects, classes, core = numbers[outer], labels[window], within(window, outer)
        if not objects.any():
            return None
        outside = objects == 0
        is_free = outside[core] & (classes > 0) & ~among(classes, numbers.classes)
        band = is_free & (distance_map(outside, spacing)[core] <= width)
        nearest: Array = ndimage.distance_transform_edt(outside, spacing, return_distances=False, return_indices=True)
        rings = np.zeros(band.shape, objects.dtype)
        rings[band] = objects[tuple(axis[core][band] for axis in nearest)]
        return plain.sums(window, np.pad(rings, 1), labels[framed(window)])

    windows = [part for window in numbers.windows for part in measurer.parts(window)]
    size = measurer.tile_bytes + HALO_BYTES * outer_pixels([side.stop - side.start for side in windows[0]], halo, shape)
    table = np.full((len(ring_names(measurer)), numbers.count), np.nan)
    table[0] = 0
    if parts := list(filter(None, workers.map(sums_in, windows, size))):
        sums = Sums.pooled(parts)
        table[:, sums.rows["number"] - numbers.bounds[0]] = [sums.moments["places"].weight[:, 0], *statistics_of(sums)]
    return dict(zip(ring_names(measurer), table, strict=True))
