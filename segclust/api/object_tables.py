"""The objects of a result, over all its time points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from segclust.api.given import Given
from segclust.api.image_data import ImageData
from segclust.core.errors import SegclustError
from segclust.core.image import Array, Image
from segclust.objects.counting import Objects, objects_of
from segclust.objects.geometry import Geometry
from segclust.objects.rules import ObjectRules
from segclust.parallel.workers import Workers
from segclust.segmentation.arrays import UNSTATED


def objects_in(
    labels: Array,
    seen: Sequence[Image],
    given: Given,
    nodata: float | str | None,
    others: Sequence[Any],
    rules: ObjectRules,
    workers: Workers,
) -> Objects:
    """`labels` is (time points, *spatial). The objects of a series are numbered on from one time point to the next."""
    geometry = Geometry.of(given.source) if given.source else None
    if geometry and given.spacing and given.spacing != geometry.spacing:
        geometry = replace(geometry, spacing=given.spacing, thickness=None)
    measured = [given.frames(nodata=nodata), *(_frames(other, labels) for other in others)]
    found = [
        objects_of(frame, image, rules, images, workers, geometry)
        for frame, image, *images in zip(labels, seen, *measured, strict=True)
    ]
    if len(found) == 1:
        return found[0]
    counts = [each.count for each in found]
    drawn = np.stack([each.labels for each in found], dtype=np.min_scalar_type(sum(counts)))
    for frame, before in zip(drawn, np.cumsum([0, *counts]).tolist(), strict=False):
        frame[frame > 0] += before
    table = {"object": np.arange(1, sum(counts) + 1), "time": np.repeat(np.arange(len(found)), counts)}
    rest = [name for name in found[0].table if name not in table]
    return Objects(drawn, table | {name: np.hstack([each.table[name] for each in found]) for name in rest})


def _frames(image: Any, labels: Array) -> list[Image]:
    axis = UNSTATED if isinstance(image, ImageData) else -1 if np.ndim(image) >= labels.ndim else None
    frames = Given.of(image, axis, None).frames()
    if len(frames) not in (1, len(labels)):
        raise SegclustError(f"the image to measure has {len(frames)} time points, not {len(labels)}. Give as many.")
    return frames * (len(labels) // len(frames))
