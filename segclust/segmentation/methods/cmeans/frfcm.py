"""FRFCM (Lei et al. 2018): morphological reconstruction, fuzzy c-means, and a median of the memberships.

Each channel is reconstructed alone, where the authors order colours by their principal component.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from segclust.core.classwise import largest
from segclust.core.image import Array, ArrayImage
from segclust.core.tiles import Tile
from segclust.features.filters import median, minimum
from segclust.features.reconstruction import Ceiling
from segclust.segmentation.engine import Fit, Fitted, Job, LazySequence, Positions, Scene
from segclust.segmentation.excerpt import take_excerpt
from segclust.segmentation.methods import cmeans
from segclust.segmentation.methods.cmeans.labelling import WindowLabeller


def _levelled(plane: Array, window: int, valid: Array | None) -> Array:
    """Open and then close by reconstruction: what is smaller than the window goes, and other edges stay put."""

    def opened(values: Array) -> Array:
        if valid is None:
            return Ceiling(values).reconstruct(minimum(values, window))
        eroded = minimum(np.where(valid, values, np.inf), window)
        floor = values[valid].min()  # nothing spreads through an invalid pixel
        return Ceiling(np.where(valid, values, floor)).reconstruct(np.where(valid, eroded, floor))

    if valid is not None and not valid.any():
        return plane
    return (-opened(-opened(plane.astype(np.result_type(plane, np.float32))))).astype(plane.dtype)


def _reconstructed(scene: Scene, window: int) -> Scene:
    def compute() -> Scene:
        block = scene.image.read_all()
        planes = [_levelled(plane, window, block.valid) for plane in np.moveaxis(block.values, -1, 0)]
        return Scene(ArrayImage(np.stack(planes, axis=-1), block.valid))

    return scene.once(("reconstructed", window), compute)


def fit(job: Job) -> Fit:
    scenes = LazySequence(partial(_reconstructed, window=job.parameters["window"]), job.scenes)
    excerpt = take_excerpt(LazySequence(lambda scene: scene.image, scenes), job.workers)
    return cmeans.fit(replace(job, scenes=scenes, excerpt=excerpt, levels=0 if len(scenes) == 1 else None))


@dataclass(frozen=True, eq=False)
class FilteredLabeller:
    """Once the image is reconstructed, labelling is local."""

    scene: Scene
    plain: WindowLabeller
    window: int

    @property
    def halo(self) -> int:
        return self.window // 2

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        block = self.scene.image.read(tile.outer)
        own = self.plain.planes(block)
        filtered = np.stack([median(plane, self.window, block.valid)[tile.core] for plane in own])
        filtered += np.float32(1e-12) * own[:, *tile.core]  # where three classes meet, all may be 0
        classes, filtered = largest(filtered), filtered.reshape(len(own), -1)
        return classes, filtered[:, soft] / filtered[:, soft].sum(0)


def labeller(fitted: Fitted, scene: Scene) -> FilteredLabeller:
    window = fitted.parameters["window"]
    smooth = _reconstructed(scene, window)
    return FilteredLabeller(smooth, cmeans.labeller(fitted, smooth), window)
