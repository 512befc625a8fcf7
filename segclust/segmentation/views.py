"""The steps between a file's pixels and what an engine sees, in the order that they are taken."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from segclust.core.image import Array, ArrayImage, Image
from segclust.core.tiles import read_tile, windows
from segclust.parallel.workers import Workers
from segclust.segmentation.corrections.disc import Disc, WithinDisc, find_disc
from segclust.segmentation.corrections.drift import Calibration, DriftCorrected, find_drift
from segclust.segmentation.corrections.fill import Fill, FillRules, find_fill
from segclust.segmentation.corrections.level_matching import Drift
from segclust.segmentation.engine import Scene
from segclust.segmentation.excerpt import pixel_budget
from segclust.segmentation.settings import Settings

if TYPE_CHECKING:
    from segclust.features.space import FeatureSpace
    from segclust.segmentation.corrections.illumination import IlluminationField


@dataclass(frozen=True, eq=False)
class Corrections:
    """What was found in one image. It is small and holds no pixels, so it outlasts the open file."""

    fill: Fill | None = None
    disc: Disc | None = None
    field: "IlluminationField | None" = None
    drift: Drift | None = None
    warning: str | None = None

    def applied_to(self, image: Image) -> Image:
        if self.fill:
            image = self.fill.removed_from(image)
        if self.disc:
            image = WithinDisc(image, self.disc)
        if self.field:
            image = self.field.removed_from(image)
        return DriftCorrected(image, self.drift) if self.drift else image


def fill_of(scene: Scene, rules: FillRules) -> Fill | None:
    return scene.once(("fill", rules), lambda: find_fill(scene.image, rules))


def find_corrections(scene: Scene, settings: Settings, fill: FillRules | None, workers: Workers) -> Corrections:
    """Find the corrections that an image needs in itself: its fill, its disc and its illumination."""

    def find() -> Corrections:
        image = scene.image
        found = Corrections(
            fill=fill_of(scene, fill) if fill else None,
            disc=find_disc(image, workers) if settings.roi == "disc" else None,
        )
        if found.disc and found.fill:  # padding lies outside the disc
            found = replace(found, fill=replace(found.fill, padding=None))
        if not settings.bias:
            return found
        from segclust.segmentation.corrections.illumination import estimate_field

        return replace(found, field=estimate_field(found.applied_to(image), settings.clusters))

    return scene.once(("corrections", fill, settings.roi, settings.bias and (settings.clusters,)), find)


def with_drift(
    scene: Scene, found: Corrections, calibration: Calibration | None, normalize: bool | None
) -> Corrections:
    """Add the gain and offset that bring the image to the exposure of the fitted ones, if it needs any."""

    def find() -> Corrections:
        drift, warning = find_drift(found.applied_to(scene.image), calibration, normalize)
        return replace(found, drift=drift, warning=warning) if drift or warning else found

    return scene.once(("drift", found, calibration, normalize), find)


def corrected(scene: Scene, corrections: Corrections) -> Scene:
    image = corrections.applied_to(scene.image)
    return scene if image is scene.image else scene.once(("corrected", corrections), lambda: Scene(image, scene.marks))


def described(scene: Scene, space: "FeatureSpace | None", workers: Workers, keep: bool = True) -> Scene:
    """The scene with features for channels. With `keep`, those of a small image are computed only once."""
    if space is None:
        return scene
    features = space.view(scene.image)
    if not keep or features.pixels > pixel_budget(features):
        return Scene(features, scene.marks)
    return scene.once(("features", space), lambda: Scene(in_memory(features, workers), scene.marks))


def in_memory(image: Image, workers: Workers) -> ArrayImage:
    """Compute every tile of `image` once and keep the result."""
    values: Array = np.empty((*image.shape, image.channels), image.dtype)
    valid = np.ones(image.shape, bool)
    for tile in workers.local.map(partial(read_tile, image, halo=0), windows(image)):
        values[tile.window] = tile.block.values
        if tile.block.valid is not None:
            valid[tile.window] = tile.block.valid
    return ArrayImage(
        values, None if valid.all() else valid, colour=image.colour, spacing=image.spacing, unit=image.unit
    )
