"""`photo`: superpixels, merged by colour, texture and the strength of their borders. See docs/photo.md."""

from dataclasses import dataclass

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array
from segclust.core.scale import Scale
from segclust.core.tiles import Tile
from segclust.parallel.workers import Workers
from segclust.segmentation.borders import BorderPlacer
from segclust.segmentation.engine import Fit, Fitted, Job, Positions, Scene, class_type
from segclust.segmentation.methods.photo.appearance import principal_colours, weighted_lab
from segclust.segmentation.methods.photo.merging import find_regions
from segclust.segmentation.miniature import Miniature, shrink
from segclust.superpixels.adjacency import region_sums

MOST_CELLS = 270_000  # a little over 512 x 512, which shows all that a person would outline
FAINT = 0.02  # on the 0..1 scale; a smaller difference in colour does not move a border


def fit(job: Job) -> Fit:
    scene = job.scenes[0]
    if len(scene.image.shape) != 2:
        raise SegclustError("photo is for 2-D pictures, and this is a volume. Leave out --algo, or give one slice.")
    small = _miniature(scene, job.scale, job.workers)
    values = np.stack(list(small.planes), axis=-1)
    colours = weighted_lab(values, job.scale) if scene.image.colour else principal_colours(values, small.valid)
    regions = find_regions(colours, small.valid, job.clusters, job.parameters["detail"])
    return Fit(region_sums(regions, values) / np.bincount(regions[small.valid])[:, None], {"regions": regions})


@dataclass(frozen=True, eq=False)
class RegionLabeller:
    place: BorderPlacer
    count: int

    @property
    def halo(self) -> int:
        return self.place.halo

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        classes = np.ascontiguousarray(self.place(tile)[tile.core])
        return classes, (classes.ravel()[soft] == np.arange(self.count)[:, None]).astype(np.float32)


def labeller(fitted: Fitted, scene: Scene) -> RegionLabeller:
    count, small = len(fitted.fit.centres), _miniature(scene, fitted.scale, Workers())
    regions = fitted.fit.state["regions"].astype(class_type(count))
    return RegionLabeller(BorderPlacer(small, regions, fitted.scale.planes, FAINT**2), count)


def _miniature(scene: Scene, scale: Scale, workers: Workers) -> Miniature:
    return scene.once(("photo", scale.span, *scale.low), lambda: shrink(scene.image, scale, workers, MOST_CELLS))
