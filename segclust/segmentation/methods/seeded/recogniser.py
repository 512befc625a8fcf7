"""Labels tiles by how their pixels look."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segclust.core.classwise import largest, softmax
from segclust.core.image import Array, Image
from segclust.core.scale import Scale
from segclust.core.tiles import Halo, Tile
from segclust.features.steps import Linear, Step, run_steps, total_halo
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Fitted, Positions
from segclust.segmentation.methods.seeded.deep_planes import DeepPlanes
from segclust.segmentation.methods.seeded.familiarity import Look
from segclust.segmentation.steps.committee import Committee


@dataclass(frozen=True, eq=False)
class Recogniser:
    scale: Scale
    tones: tuple[Step, ...]
    committee: Committee
    deep: DeepPlanes | None = None
    strangeness: float = 1.0  # of the image, as `Exposure` measures it

    @classmethod
    def of(cls, fitted: Fitted, image: Image, workers: Workers) -> "Recogniser":
        """A taught model, fitted to the exposure of one image."""
        (tones, committee), state, strangeness = fitted.fit.steps, fitted.fit.state, 1.0
        assert isinstance(tones, Linear)
        assert isinstance(committee, Committee)
        if look := Look.of(image, fitted.scale, tones, workers):
            committee, strangeness = state["exposure"].adapted(committee, look)
        own = look if max(committee.networks, key=lambda network: len(network.centres)).relative else None
        deep = state["deep"] and state["deep"].planes(
            image, fitted.scale, own, fitted.parameters["weights"], workers.jobs
        )
        return cls(fitted.scale, (tones, look.clip) if look else (tones,), committee, deep, strangeness)

    @cached_property
    def halo(self) -> Halo:
        return total_halo([self.committee])

    @property
    def held_planes(self) -> int:
        return self.committee.held_planes

    def odds(self, tile: Tile) -> Array:
        """(classes, *window) log-odds."""
        planes = run_steps(self.tones, self.scale.planes(tile.block), None)
        if self.deep:
            planes = np.concatenate([planes, self.deep.on(tile.outer)])
        return self.committee(planes, tile.block.valid, tile.core)

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        return decided(self.odds(tile), soft)


def decided(odds: Array, soft: Positions) -> tuple[Array, Array]:
    odds = np.ascontiguousarray(odds)
    return largest(odds), softmax(odds.reshape(len(odds), -1)[:, soft])
