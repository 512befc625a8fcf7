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
from segclust.segmentation.steps.likelihood import Likelihood

MOST_THRESHOLDS = 16
POINTWISE = Clip | Log | Likelihood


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
        """Give the first planes, and the steps that they still need. Bytes take their first steps all at once."""
        values = block.values
        if values.dtype == np.uint8 and self._steps_from_bytes:
            return np.moveaxis(values.astype(np.float32), -1, 0), self._steps_from_bytes  # a product takes any order
        if values.dtype == np.uint8 and values.shape[-1] == 1 and block.valid is None:
            tables, done = self._tables
            planes, rows = np.empty((len(tables), *block.shape), np.float32), values.reshape(-1, block.shape[-1])
            for table, plane in zip(tables, planes, strict=True):
                cv2.LUT(rows, table, plane.reshape(rows.shape))
            return planes, self.steps[done:]
        return self.scale.planes(block), self.steps

    @cached_property
    def _every_byte(self) -> Array:
        """(channels, 256) on the 0..1 scale."""
        return self.scale.apply(np.tile(np.arange(256, dtype=np.uint8), (len(self.scale.low), 1)))

    @cached_property
    def _steps_from_bytes(self) -> tuple[Step, ...]:
        """The steps with the scale folded into a first mix of the channels, if no byte is clipped before that."""
        match self.steps:
            case (Clip() as clip, Linear() as mix, *rest) if len(self.scale.low) > 1:
                if np.array_equal(clip(self._every_byte), self._every_byte):
                    matrix = mix.matrix / self.scale.span
                    return (Linear(matrix, mix.offsets - matrix @ self.scale.low), *rest)
        return ()

    @cached_property
    def _tables(self) -> tuple[Array, int]:
        """(planes, 256): what the first steps that look at no neighbours make of one channel, and their number."""
        done = next((index for index, step in enumerate(self.steps) if not isinstance(step, POINTWISE)), 0)
        return run_steps(self.steps[:done], self._every_byte, None), done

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
