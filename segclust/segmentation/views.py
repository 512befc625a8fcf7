"""The steps between a file's pixels and what an engine sees, in the order that they are taken."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from segclust.image import Array, Image
from segclust.parallel import Workers
from segclust.segmentation.engine import Scene
from segclust.segmentation.excerpt import pixel_budget
from segclust.segmentation.settings import Settings
from segclust.tiles import in_memory

if TYPE_CHECKING:
    from segclust.features.space import FeatureSpace


def illumination(scene: Scene, settings: Settings) -> Image:
    from segclust.segmentation.bias import estimate_field

    return scene.once(("field", settings.clusters), lambda: estimate_field(scene.image, settings.clusters))


def evenly_lit(scene: Scene, settings: Settings) -> Scene:
    if not settings.bias:
        return scene
    from segclust.segmentation.bias import corrected

    return scene.once(
        ("evenly lit", settings.clusters),
        lambda: Scene(corrected(scene.image, illumination(scene, settings)), scene.marks),
    )


def steadied(scene: Scene, phases: Mapping[str, Array]) -> Scene:
    """The scene with its gain and offset matched to these phases."""
    from segclust.segmentation.drift import normalized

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
