"""Labels tiles by how their pixels look."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segclust.core.classwise import largest, softmax
from segclust.core.image import Array, Image
from segclust.core.scale import Scale
from segclust.core.tiles import Halo, Tile
from segclust.features.steps import Step, run_steps, total_halo
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Fitted, Positions
from segclust.segmentation.methods.seeded.familiarity import Look
from segclust.segmentation.steps.committee import Committee


@dataclass(frozen=True, eq=False)
class Recogniser:
    scale: Scale
    steps: tuple[Step, ...]  # that make the committee's planes; the first gives tones
    committee: Committee
    strangeness: float = 1.0  # of the image, as `Exposure` measures it

    @classmethod
    def of(cls, fitted: Fitted, image: Image, workers: Workers) -> "Recogniser":
        """A taught model, fitted to the exposure of one image."""
        *steps, committee = fitted.fit.steps
        assert isinstance(committee, Committee)
        if not (look := Look.of(image, fitted.scale, steps[0], workers)):
            return cls(fitted.scale, tuple(steps), committee)
        return cls(fitted.scale, tuple(steps), *fitted.fit.state["exposure"].adapted(committee, look))

    @cached_property
    def halo(self) -> Halo:
        return total_halo((*self.steps, self.committee))

    @property
    def held_planes(self) -> int:
        return self.committee.held_planes

    def odds(self, tile: Tile) -> Array:
        """(classes, *window) log-odds."""
        planes = run_steps(self.steps, self.scale.planes(tile.block), tile.block.valid)
        return self.committee(planes, tile.block.valid, tile.core)

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        return decided(self.odds(tile), soft)


def decided(odds: Array, soft: Positions) -> tuple[Array, Array]:
    odds = np.ascontiguousarray(odds)
    return largest(odds), softmax(odds.reshape(len(odds), -1)[:, soft])
