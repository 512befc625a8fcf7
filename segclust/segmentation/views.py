"""The steps between a file's pixels and what an engine sees, in the order that they are taken."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from segclust.core.image import Array, ArrayImage, Image
from segclust.core.tiles import read_tile, windows
from segclust.parallel.workers import Workers
from segclust.segmentation.corrections.drift import normalized
from segclust.segmentation.corrections.fill import Fill, Unfilled
from segclust.segmentation.engine import Scene
from segclust.segmentation.excerpt import pixel_budget
from segclust.segmentation.legacy.range_stretch import exposed_like
from segclust.segmentation.settings import Settings

if TYPE_CHECKING:
    from segclust.features.space import FeatureSpace


def corrected(scene: Scene, settings: Settings, fill: Fill | None, exposure: Array | None = None) -> Scene:
    """Without fill, evenly lit, and in the usual range: whichever of those are asked for."""
    lit = evenly_lit(without_fill(scene, fill), settings)
    if exposure is None:
        return lit
    return lit.once(("exposed", exposure.tobytes()), lambda: Scene(exposed_like(lit.image, exposure), lit.marks))


def without_fill(scene: Scene, fill: Fill | None) -> Scene:
    if fill is None:
        return scene
    unfilled = scene.once(("unfilled", fill), lambda: Unfilled(scene.image, fill))
    if not (fill.values or unfilled.bars):
        return scene
    return scene.once(("without", fill), lambda: Scene(unfilled, scene.marks))


def illumination(scene: Scene, settings: Settings) -> Image:
    from segclust.segmentation.corrections.illumination import estimate_field

    return scene.once(("field", settings.clusters), lambda: estimate_field(scene.image, settings.clusters))


def evenly_lit(scene: Scene, settings: Settings) -> Scene:
    if not settings.bias:
        return scene
    from segclust.segmentation.corrections.illumination import corrected as relit

    return scene.once(
        ("evenly lit", settings.clusters),
        lambda: Scene(relit(scene.image, illumination(scene, settings)), scene.marks),
    )


def steadied(scene: Scene, phases: Mapping[str, Array]) -> Scene:
    """The scene with its gain and offset matched to these phases."""

    key = ("steadied", *(values.tobytes() for values in phases.values()))
    return scene.once(key, lambda: Scene(normalized(scene.image, phases), scene.marks))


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
    return ArrayImage(values, None if valid.all() else valid, colour=image.colour, spacing=image.spacing)
