"""The objects of a result, over all its time points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from segclust import io
from segclust.api.given import ImageArgument
from segclust.api.image_data import ImageData, file_behind
from segclust.core.errors import SegclustError
from segclust.core.image import Array, ArrayImage, Image, require_shape
from segclust.objects.counting import MeasuredChannels, ObjectCounter, Objects, objects_of
from segclust.objects.geometry import Geometry
from segclust.objects.rules import ObjectRules
from segclust.objects.taught_rules import taught_rules
from segclust.parallel.workers import Workers
from segclust.segmentation.arrays import UNSTATED, zero_where_hidden
from segclust.segmentation.label import Labeller


def objects_in(
    labels: Array,
    labellers: Sequence[Labeller],
    given: ImageArgument,
    nodata: float | str | None,
    others: Sequence[Any],
    rules: ObjectRules,
    workers: Workers,
    objects_from: Any = None,
) -> Objects:
    """Find and measure the objects of (time points, *spatial) labels, numbered on through the time points."""
    geometry = Geometry.of(given.source) if given.source else Geometry((1.0,) * (labels.ndim - 1))
    if given.spacing and given.spacing != geometry.spacing:
        geometry = replace(geometry, spacing=given.spacing, thickness=None)
    also = [_given(other, labels) for other in others]
    counter = ObjectCounter(rules, geometry, MeasuredChannels.of([given, *also]), timed=len(labels) > 1)
    measured = [given.frames(nodata=nodata), *(_for_each(each.frames(), labels, "image to measure") for each in also)]
    if objects_from is None:
        maps = [taught_rules(rules, labeller, workers) for labeller in labellers]
    else:
        maps = [{"given": each} for each in _label_images(objects_from, given, labels)]
    seen = [labeller.image for labeller in labellers]
    return objects_of(counter, labels, seen, list(zip(*measured, strict=True)), workers, maps)


def _given(image: Any, labels: Array) -> ImageArgument:
    axis = UNSTATED if isinstance(image, ImageData) else -1 if np.ndim(image) >= labels.ndim else None
    return ImageArgument.of(image, axis, None)


def _label_images(objects: Any, given: ImageArgument, labels: Array) -> Sequence[Image]:
    """Open the objects from an array of objects' numbers, or from their file."""
    if path := file_behind(objects):
        frames: Sequence[Image] = io.open_objects(path, given.aligned_with(path))
    else:
        array = zero_where_hidden(objects, "the objects")
        if array.dtype.kind not in "iuf" or (array < 0).any() or (array % 1).any():
            raise SegclustError("the objects must be numbered with whole numbers from 1, and 0 where there is none.")
        frames = [
            ArrayImage(each[..., None].astype(np.int64)) for each in (array if array.shape == labels.shape else [array])
        ]
    require_shape("the image of the objects", frames[0].shape, labels.shape[1:])
    return _for_each(frames, labels, "image of the objects")


def _for_each(frames: Sequence[Image], labels: Array, role: str) -> list[Image]:
    """Give an image for each time point. A single one serves all."""
    if len(frames) not in (1, len(labels)):
        raise SegclustError(f"the {role} has {len(frames)} time points, not {len(labels)}. Give as many.")
    return list(frames) * (len(labels) // len(frames))
