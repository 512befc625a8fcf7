"""The default method. It measures what kind of image it has, and fits the model that suits it (see docs/auto.md)."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np

from segclust.core.classwise import largest, soften
from segclust.core.image import Array
from segclust.core.scale import Scale
from segclust.core.tiles import Tile
from segclust.segmentation.engine import Fit, Fitted, Job, Positions, Scene
from segclust.segmentation.methods.auto.basis import principal_basis, projected
from segclust.segmentation.methods.auto.choice import Model, choose
from segclust.segmentation.methods.auto.first_classes import POINTS, clipped
from segclust.segmentation.methods.auto.graded import Graded
from segclust.segmentation.methods.auto.impulses import has_ends, impulse_halo, without_impulses
from segclust.segmentation.methods.auto.patches import at, take_sample, with_measured_steps
from segclust.segmentation.methods.auto.points import medians
from segclust.segmentation.methods.auto.shaded import Clean, Shaded
from segclust.segmentation.methods.auto.sharp import Sharp

MODELS = {"clean": Clean, "shaded": Shaded, "graded": Graded, "sharp": Sharp}


@dataclass(frozen=True, eq=False)
class AutoLabeller:
    scale: Scale
    basis: Array
    impulses: Array
    ranges: Array
    model: Model

    @property
    def halo(self) -> int:
        return impulse_halo(self.impulses) + self.model.halo

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        valid = tile.block.valid
        planes = without_impulses(projected(self.scale.planes(tile.block), self.basis), valid, self.impulses)
        if has_ends(self.ranges):
            planes = clipped(planes, self.ranges)
        scores = np.ascontiguousarray(self.model.scores(planes, valid)[:, *tile.core])
        classes, chosen = largest(scores), scores.reshape(len(scores), -1)[:, soft]
        return classes, soften(chosen, out=chosen)


def fit(job: Job) -> Fit:
    assert job.clusters is not None
    sample = take_sample(job.excerpt, job.scale, job.clusters)
    searched = replace(sample, counted=sample.searched)
    basis = principal_basis(at(sample.planes, searched.some(POINTS)), job.clusters)
    found = choose(with_measured_steps(sample.with_planes(projected(sample.planes, basis))), job.clusters)
    positions = searched.some(8 * POINTS)
    centres = medians(at(sample.planes, positions), found.classes.take(positions), found.centres @ basis, 0.5)
    state = {"basis": found.turn @ basis, "impulses": found.impulses, "ranges": found.ranges}
    name = type(found.model).__name__.lower()
    return Fit(centres, state | _flattened(found.model), {"model": name}, found.rounds)


def labeller(fitted: Fitted, scene: Scene) -> AutoLabeller:
    state = fitted.fit.state
    model = _restored(MODELS[fitted.parameters["model"]], state)
    return AutoLabeller(fitted.scale, state["basis"], state["impulses"], state["ranges"], model)


def _flattened(record: Any, prefix: str = "") -> dict[str, Array]:
    """The arrays of a dataclass, and of those that it holds."""
    arrays: dict[str, Array] = {}
    for field in fields(record):
        name, value = prefix + field.name, getattr(record, field.name)
        arrays |= _flattened(value, name + ".") if is_dataclass(value) else {name: value}
    return arrays


def _restored(kind: Any, state: Mapping[str, Array], prefix: str = "") -> Any:
    return kind(
        *(
            _restored(field.type, state, f"{prefix}{field.name}.")
            if is_dataclass(field.type)
            else state[prefix + field.name]
            for field in fields(kind)
        )
    )
