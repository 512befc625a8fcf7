"""Labels tiles by running a fit's steps, the last of which gives each class's log-odds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segclust.core.classwise import largest, softmax
from segclust.core.image import Array
from segclust.core.scale import Scale
from segclust.core.tiles import Halo, Tile
from segclust.features.steps import Step, run_steps, total_halo
from segclust.segmentation.engine import Fitted, Positions, Scene


@dataclass(frozen=True, eq=False)
class StepLabeller:
    scale: Scale
    steps: tuple[Step, ...]

    @cached_property
    def halo(self) -> Halo:
        return total_halo(self.steps)

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        scores = run_steps(self.steps, self.scale.planes(tile.block), tile.block.valid)
        scores = np.ascontiguousarray(scores[:, *tile.core])
        return largest(scores), softmax(scores.reshape(len(scores), -1)[:, soft])


def labeller(fitted: Fitted, scene: Scene) -> StepLabeller:
    return StepLabeller(fitted.scale, fitted.fit.steps)
