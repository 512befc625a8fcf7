"""`photo`: superpixels, merged by colour, texture and the strength of their borders. See docs/photo.md."""

from segclust.errors import SegclustError
from segclust.features.regions import region_sums
from segclust.parallel import Workers
from segclust.segmentation.engine import Fit, Fitted, Job, Scene, TileLabeller, class_type
from segclust.segmentation.photo.appearance import lab_colours, principal_colours
from segclust.segmentation.photo.borders import BorderPlacer
from segclust.segmentation.photo.grouping import find_regions
from segclust.segmentation.photo.miniature import Miniature, shrink
from segclust.segmentation.scale import Scale


def fit(job: Job) -> Fit:
    scene = job.scenes[0]
    if len(scene.image.shape) != 2:
        raise SegclustError("photo is for 2-D pictures, and this is a volume. Leave out --algo, or give one slice.")
    small = _miniature(scene, job.scale, job.workers)
    valid = small.weight > 0
    colours = lab_colours(small.values, job.scale) if scene.image.colour else principal_colours(small.values, valid)
    regions = find_regions(colours, valid, job.clusters, job.parameters.get("detail", 1))
    weight = small.weight[..., None]
    return Fit(region_sums(regions, small.values * weight) / region_sums(regions, weight), {"regions": regions})


def labeller(fitted: Fitted, scene: Scene) -> TileLabeller:
    count = len(fitted.fit.centres)
    regions = fitted.fit.state["regions"].astype(class_type(count))
    return BorderPlacer(_miniature(scene, fitted.scale, Workers()), regions, count, fitted.scale)


def _miniature(scene: Scene, scale: Scale, workers: Workers) -> Miniature:
    return scene.once(("miniature", scale.span, *scale.low), lambda: shrink(scene.image, scale, workers))
