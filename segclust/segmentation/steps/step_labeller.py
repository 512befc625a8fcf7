"""Labels tiles by running a fit's steps, the last of which gives each class's log-odds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from segclust.core.classwise import largest, softmax, thresholded
from segclust.core.image import Array, Block
from segclust.core.scale import Scale
from segclust.core.tiles import Halo, Tile
from segclust.features.steps import Clip, Linear, Log, Step, run_steps, total_halo
from segclust.segmentation.engine import Fitted, Positions, Scene

MOST_THRESHOLDS = 16


@dataclass(frozen=True, eq=False)
class StepLabeller:
    scale: Scale
    steps: tuple[Step, ...]

    @cached_property
    def halo(self) -> Halo:
        return total_halo(self.steps)

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        planes, steps = self._started(tile.block)
        if not steps or not isinstance(last := steps[-1], Linear):
            scores = np.ascontiguousarray(run_steps(steps, planes, tile.block.valid)[:, *tile.core])
            return largest(scores), softmax(scores.reshape(len(scores), -1)[:, soft])
        planes = run_steps(steps[:-1], planes, tile.block.valid)[:, *tile.core]
        at: Any = (soft,) * len(tile.core) if isinstance(soft, slice) else np.unravel_index(soft, planes.shape[1:])
        points = planes[:, *at].reshape(len(planes), -1)
        classes = thresholded(planes[0], self._thresholds) if self._thresholds else largest(last(planes))
        return classes, softmax(last(points))

    def _started(self, block: Block) -> tuple[Array, tuple[Step, ...]]:
        """Planes, and the steps that they still need. Bytes go through their first steps by table."""
        if block.values.dtype != np.uint8 or block.values.shape[-1] > 4 or block.valid is not None:
            return self.scale.planes(block), self.steps
        table, done = self._table
        values = cv2.LUT(block.values.reshape(-1, *block.values.shape[-2:]), table).reshape(block.values.shape)
        planes = np.moveaxis(values, -1, 0)  # a matrix product takes them as they lie
        return planes if isinstance(self.steps[done], Linear) else np.ascontiguousarray(planes), self.steps[done:]

    @cached_property
    def _table(self) -> tuple[Array, int]:
        done = next((index for index, step in enumerate(self.steps) if not isinstance(step, Clip | Log)), 0)
        every = np.tile(np.arange(256, dtype=np.uint8), (len(self.scale.low), 1))
        return np.ascontiguousarray(run_steps(self.steps[:done], self.scale.apply(every), None).T[None]), done

    @cached_property
    def _thresholds(self) -> list[float]:
        """Where the class changes, if the last step ranks its classes along one plane."""
        last = self.steps[-1]
        if not (isinstance(last, Linear) and last.matrix.shape[1] == 1 and 1 < len(last.matrix) <= MOST_THRESHOLDS):
            return []
        rises = np.diff(last.matrix[:, 0])
        found = -np.diff(last.offsets) / np.where(rises > 0, rises, np.nan)
        return found.tolist() if (rises > 0).all() and (np.diff(found) > 0).all() else []


def labeller(fitted: Fitted, scene: Scene) -> StepLabeller:
    return StepLabeller(fitted.scale, fitted.fit.steps)
