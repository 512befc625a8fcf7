"""Undo a change in an image's gain and offset, so that one model serves images of different exposure.

The only evidence is the levels of the classes that an image shows (see `edge_levels`), which their shares cannot move.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Literal

import numpy as np

from segclust.core.image import Block, Image, View, Window
from segclust.core.sampling import spread
from segclust.segmentation.corrections.edge_levels import Edges, Levels, find_edges
from segclust.segmentation.corrections.level_matching import (
    NO_EVIDENCE,
    NO_NOISE,
    TWO_WAYS,
    Drift,
    LevelMatch,
    coincide,
    has_moved,
    match_levels,
    noise_ratio,
)

MOST_IMAGES = 16  # from which a calibration is made
VARYING = 0.25  # if this share of them has another exposure, every image is matched
GRAIN = 0.2  # an image with less of the clearest one's contrast, and more of its noise, shows only one class
NOT_MATCHED = "none of its classes has the level that the model knows. If its exposure differs, give --normalize."


@dataclass(frozen=True, eq=False)
class Calibration:
    """The exposure of the images that a model was fitted to."""

    levels: Levels
    # When an image is matched without --normalize: never, if none of its levels is a known one, or always.
    follow: Literal["never", "moved", "always"]


class DriftCorrected(View):
    """An image with a drift undone, in the units of the fitted images."""

    def __init__(self, source: Image, drift: Drift) -> None:
        super().__init__(source)
        self.drift = drift
        self.dtype = np.result_type(source.dtype, np.float32)

    def read(self, window: Window) -> Block:
        block = self.source.read(window)
        with np.errstate(invalid="ignore", over="ignore"):  # invalid pixels may hold anything
            values = block.values - self.drift.offset.astype(self.dtype)
            values /= self.drift.gain.astype(self.dtype)
        return Block(values, block.valid)


def find_drift(image: Image, calibration: Calibration | None, normalize: bool | None = None) -> LevelMatch:
    """The drift to undo, if any. `normalize` asks for a match or forbids it; None leaves that to the calibration."""
    follow = {True: "always", False: "never", None: calibration.follow if calibration else "never"}[normalize]
    if follow == "never":
        return LevelMatch()
    edges = find_edges(image)
    if calibration is None or edges is None:
        return LevelMatch(warning=NO_EVIDENCE if follow == "always" else None)
    if follow == "always":
        return match_levels(edges, calibration.levels)
    if not has_moved(edges.levels(), calibration.levels):
        return LevelMatch()
    match = match_levels(edges, calibration.levels)
    return LevelMatch(warning=NOT_MATCHED) if match.warning == TWO_WAYS else match


def fit_calibration(images: Sequence[Image], clusters: int | None, normalize: bool | None = None) -> Calibration | None:
    """The class levels that the images share, at their median exposure. None if no image shows two classes."""
    found = [edges for index in spread(len(images), MOST_IMAGES) if (edges := find_edges(images[index]))]
    if not found:
        return None
    shown = [edges.levels(clusters) for edges in found]
    kept = _shows_classes(shown)
    found, shown = list(compress(found, kept)), list(compress(shown, kept))
    levels = _common_levels(found, shown, clusters)
    if normalize is False:
        return Calibration(levels, "never")
    moved = [edges for edges, own in zip(found, shown, strict=True) if has_moved(own, levels)]
    if sum(match_levels(edges, levels).drift is not None for edges in moved) >= VARYING * len(found):
        return Calibration(_aligned(found, _most_complete(shown), clusters), "always")
    if normalize:
        levels = _aligned(found, _most_complete([*shown, levels]), clusters)
    unseen = (clusters or 0) - len(levels.means)
    return Calibration(levels, "moved" if unseen < 2 else "never")  # two unseen classes could give two new levels


def levels_vary(images: Sequence[Image], calibration: Calibration) -> bool:
    """Whether exposure or the specimen changes a class's brightness from image to image, so that it is a poor guide."""
    if calibration.follow == "always":
        return True
    found = (find_edges(images[index]) for index in spread(len(images), MOST_IMAGES))
    return any(edges and not coincide(edges.levels(most=2), calibration.levels).any(axis=1).all() for edges in found)


def _shows_classes(shown: Sequence[Levels]) -> list[bool]:
    """False for an image whose edges are only the grain of a class that the clearest image has."""
    clearest = max(shown, key=_contrast_to_noise)
    return [
        own.span > GRAIN * clearest.span or noise_ratio(own, clearest) < GRAIN or has_moved(own, clearest)
        for own in shown
    ]


def _common_levels(found: Sequence[Edges], shown: Sequence[Levels], clusters: int | None) -> Levels:
    """The levels of those images that have one exposure, as far as composition can explain how they differ."""
    pooled = Edges.pooled(found).levels(clusters)
    if clusters and len(pooled.means) > 2 and all(coincide(own, pooled).any(axis=1).all() for own in shown):
        return pooled  # all levels together are no more than the classes that were asked for
    levels = _most_complete(shown)
    for _ in range(2):  # an image that shares one level with these adds its others
        steady = [edges for edges, own in zip(found, shown, strict=True) if not has_moved(own, levels)]
        levels = Edges.pooled(steady).levels(clusters) if steady else levels
    return levels


def _contrast_to_noise(levels: Levels) -> float:
    return levels.span / (float(levels.noise.mean()) + NO_NOISE * levels.span)


def _most_complete(shown: Sequence[Levels]) -> Levels:
    """Of those with the most levels, the one of median brightness. A few faint specks can pass for many levels."""
    least = np.quantile([_contrast_to_noise(own) for own in shown], 0.75, method="lower") / 3
    shown = [own for own in shown if _contrast_to_noise(own) >= least]
    most = max(len(own.means) for own in shown)
    complete = sorted((own for own in shown if len(own.means) == most), key=lambda own: own.brightness.mean())
    return complete[len(complete) // 2]


def _aligned(found: Sequence[Edges], pivot: Levels, clusters: int | None) -> Levels:
    """The levels of all images once each is matched to `pivot`, moved to their median drift."""
    matched = [(edges, drift) for edges in found if (drift := match_levels(edges, pivot).drift)]
    if not matched:
        return pivot
    levels = Edges.pooled([drift.undone(edges) for edges, drift in matched]).levels(clusters)
    gain, offset = np.median([(drift.gain, drift.offset) for _, drift in matched], axis=0)
    means, ground = (gain * own + offset for own in (levels.means, levels.ground))
    return Levels(means, gain * levels.spreads, gain.mean() * levels.noise, ground)
