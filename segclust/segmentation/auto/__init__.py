"""The default method. It fits two models of an image, sharp and graded, and keeps the one that suits it."""

from dataclasses import dataclass, replace

import numpy as np

from segclust.image import Array
from segclust.segmentation.auto import choice
from segclust.segmentation.auto.basis import principal_axes, principal_basis, projected
from segclust.segmentation.auto.graded import Graded, fit_graded, nearest_only
from segclust.segmentation.auto.impulses import crowded_ends, has_ends, impulse_ends, without_impulses
from segclust.segmentation.auto.points import largest, medians, residuals
from segclust.segmentation.auto.rare import with_rare_classes
from segclust.segmentation.auto.sample import Sample, at, take_sample
from segclust.segmentation.auto.sharp import Sharp, fit_sharp
from segclust.segmentation.auto.start import POINTS, Start, first_classes
from segclust.segmentation.engine import Fit, Fitted, Job, Positions, Scene
from segclust.segmentation.scale import Scale
from segclust.tiles import Tile

LEAST_PIXELS = 256  # fewer teach nothing about neighbours


@dataclass(frozen=True, eq=False)
class AutoLabeller:
    scale: Scale
    basis: Array
    model: Sharp | Graded

    @property
    def halo(self) -> int:
        return self.model.halo

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        return self.model(projected(self.scale.planes(tile.block), self.basis), tile.block.valid, tile.core, soft)


def labeller(fitted: Fitted, scene: Scene) -> AutoLabeller:
    state = fitted.fit.state
    return AutoLabeller(fitted.scale, state["basis"], (Sharp if "sweeps" in state else Graded).restore(state))


def fit(job: Job) -> Fit:
    assert job.clusters is not None
    original = take_sample(job.excerpt, job.scale, job.clusters)
    searched = replace(original, counted=original.searched)
    basis = principal_basis(at(original.planes, searched.some(POINTS)), job.clusters)
    raw = original.with_planes(projected(original.planes, basis))
    impulses = impulse_ends(raw)
    sample = raw.with_planes(without_impulses(raw.planes, raw.valid, impulses))
    sample, start = with_rare_classes(sample, first_classes(sample, job.clusters), job.clusters)
    raw = sample.with_planes(raw.planes)
    name, turn, model, classes = _best_model(raw, sample, start, impulses)
    positions = sample.some(8 * POINTS)
    centres = medians(at(original.planes, positions), classes.take(positions), start.centres @ basis, 0.5)
    return Fit(centres, {"basis": turn @ basis, **model.state()}, {"model": name}, iterations=1)


def _best_model(raw: Sample, sample: Sample, start: Start, impulses: Array) -> tuple[str, Array, Sharp | Graded, Array]:
    unturned = np.eye(len(raw.planes))
    positions = sample.some(POINTS)
    offsets = residuals(at(sample.planes, positions), start.centres, start.classes.take(positions))
    few = len(sample.positions) < LEAST_PIXELS
    if few or len(start.centres) == 1 or (not has_ends(impulses) and choice.is_clean(sample, start)):
        return "clean", unturned, nearest_only(start.centres, raw.counted.ndim, impulses, offsets.var()), start.classes
    if not choice.is_plainly_graded(sample, start):
        turn = unturned if has_ends(crowded_ends(raw)) else principal_axes(offsets)[1]
        turned = raw.with_planes(projected(raw.planes, turn))
        sharp, prior = fit_sharp(turned, replace(start, centres=start.centres @ turn.T))
        if choice.sharp_predicts_better(raw, impulses, prior):
            return "sharp", turn, sharp, largest(prior * sharp.noise.evidence(sharp.noise.bins(turned.planes), None))
    graded = fit_graded(sample, start, impulses)
    return "graded", unturned, graded, start.classes
