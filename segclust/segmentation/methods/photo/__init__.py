"""`photo`: superpixels, merged by colour, texture and the strength of their borders. See docs/photo.md."""

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.scale import Scale
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Fit, Fitted, Job, Scene, TileLabeller, class_type
from segclust.segmentation.methods.photo.appearance import principal_colours, weighted_lab
from segclust.segmentation.methods.photo.merging import find_regions
from segclust.segmentation.methods.photo.placing import BorderPlacer
from segclust.segmentation.miniature import Miniature, shrink
from segclust.superpixels.adjacency import region_sums

MOST_CELLS = 270_000  # a little over 512 x 512, which shows all that a person would outline


def fit(job: Job) -> Fit:
    scene = job.scenes[0]
    if len(scene.image.shape) != 2:
        raise SegclustError("photo is for 2-D pictures, and this is a volume. Leave out --algo, or give one slice.")
    small = _miniature(scene, job.scale, job.workers)
    values = np.stack(list(small.planes), axis=-1)
    colours = weighted_lab(values, job.scale) if scene.image.colour else principal_colours(values, small.valid)
    regions = find_regions(colours, small.valid, job.clusters, job.parameters["detail"])
    return Fit(region_sums(regions, values) / np.bincount(regions[small.valid])[:, None], {"regions": regions})


def labeller(fitted: Fitted, scene: Scene) -> TileLabeller:
    count = len(fitted.fit.centres)
    regions = fitted.fit.state["regions"].astype(class_type(count))
    return BorderPlacer(_miniature(scene, fitted.scale, Workers()), regions, count, fitted.scale)


def _miniature(scene: Scene, scale: Scale, workers: Workers) -> Miniature:
    return scene.once(("photo", scale.span, *scale.low), lambda: shrink(scene.image, scale, workers, MOST_CELLS))
