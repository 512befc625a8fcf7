"""A weighted mix of feature groups, fitted to some images, through which any like image can be seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Block, Image, View, Window
from segclust.features.colours import MOST_MIXED
from segclust.features.group_fitting import GroupFitter
from segclust.features.groups import Group
from segclust.features.mixer import ChannelMixer
from segclust.features.table import FEATURES, NAMES, FeatureKind
from segclust.parallel.workers import Workers


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    mixer: ChannelMixer
    groups: tuple[Group, ...]
    # The fit's choice of a class count, if it was given none. Pixels cannot tell it: they share their windows, so
    # every chance fluctuation looks like a class. This belongs to the fit's report, and is not stored here.
    count: Mapping[str, Any] | None = None

    def view(self, image: Image) -> Image:
        """`image` with float32 features for channels, computed as they are read."""
        if image.channels != (channels := self.mixer.mixtures.shape[1]):
            raise SegclustError(
                f"the features were fitted to {channels} channel(s) but an image has {image.channels}. "
                "Give images of one kind."
            )
        return _FeatureView(image, self)


def fit_space(
    weights: Mapping[str, float],
    images: Sequence[Image],
    clusters: int | None,
    workers: Workers,
    marked: bool = False,
    levels_differ: bool = False,
) -> FeatureSpace:
    """Scale each group to a total variance of 1 over a bounded sample of windows, and then apply its weight.

    With `marked`, a person will say what the classes are, so the space decides nothing about them.
    """
    _require_fitting(weights, images[0])
    fitter = GroupFitter(images, workers, levels_differ)
    count = None if clusters or marked else fitter.count(weights)
    of_pixels = {name: weight for name, weight in weights.items() if FEATURES[name].group != "cells"}
    if count and count["chosen"] == 1 and of_pixels:
        weights, count = of_pixels, None  # windows show only chance; any classes are finer, and pixels must count them
    heaviest = max(weights.values())
    classes = None if marked else count["chosen"] if count else clusters
    groups = tuple(fitter.group(name, weight / heaviest, classes) for name, weight in weights.items())
    if len(groups) == 1 and FEATURES[groups[0].name].has_unit:
        groups = (replace(groups[0], gain=1.0),)
    return FeatureSpace(fitter.mixer, groups, count)


class _FeatureView(View):
    def __init__(self, source: Image, space: FeatureSpace) -> None:
        super().__init__(source)
        self.space, self.dtype, self.colour = space, np.dtype(np.float32), False
        self.channels = sum(group.count(source.channels) for group in space.groups)
        self.reach = max(group.reach for group in space.groups)

    def read(self, window: Window) -> Block:
        planes, masks = zip(*(g.read(self.source, window, self.space.mixer) for g in self.space.groups), strict=True)
        return Block.of(np.moveaxis(np.concatenate(planes), 0, -1), masks[0])


def _suits(kind: FeatureKind, image: Image) -> bool:
    if kind.needs == "bands":
        return 1 < image.channels <= MOST_MIXED
    return image.colour or kind.needs is None


def _require_fitting(weights: Mapping[str, float], image: Image) -> None:
    fitting = [name for name in NAMES if _suits(FEATURES[name], image)]
    for name in weights:
        if name not in fitting:
            kind = "is grey" if image.channels == 1 else f"has {image.channels} bands, not RGB"
            cause = f"{name} needs colour, but this image {kind}" if name in NAMES else f"there is no feature {name!r}"
            raise SegclustError(f"{cause}. Features that fit it: {', '.join(fitting)}.")
