"""The default method. It fits two models of an image, sharp and graded, and keeps the one that suits it."""

from dataclasses import dataclass, replace

import numpy as np

from segclust.image import Array
from segclust.scale import Scale
from segclust.segmentation.auto import choice
from segclust.segmentation.auto.basis import principal_basis, projected, whitening
from segclust.segmentation.auto.graded import Graded, fit_graded, fit_nearest
from segclust.segmentation.auto.impulses import at_ends, has_ends, impulse_ends, without_impulses
from segclust.segmentation.auto.points import medians
from segclust.segmentation.auto.rare import with_rare_classes
from segclust.segmentation.auto.sample import Sample, at, every, take_sample, with_measured_steps
from segclust.segmentation.auto.sharp import Sharp, fit_sharp
from segclust.segmentation.auto.start import POINTS, Start, clipped, first_classes, usual_range
from segclust.segmentation.engine import Fit, Fitted, Job, Positions, Scene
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


@dataclass(frozen=True, eq=False)
class Found:
    name: str
    model: Sharp | Graded
    turn: Array  # from the principal basis to the model's
    classes: Array  # of the sample's pixels


def labeller(fitted: Fitted, scene: Scene) -> AutoLabeller:
    state = fitted.fit.state
    return AutoLabeller(fitted.scale, state["basis"], (Sharp if "sweeps" in state else Graded).restore(state))


def fit(job: Job) -> Fit:
    assert job.clusters is not None
    original = take_sample(job.excerpt, job.scale, job.clusters)
    searched = replace(original, counted=original.searched)
    basis = principal_basis(at(original.planes, searched.some(POINTS)), job.clusters)
    raw = with_measured_steps(original.with_planes(projected(original.planes, basis)))
    impulses = impulse_ends(raw)
    sample, start = _started(raw.with_planes(without_impulses(raw.planes, raw.valid, impulses)), job.clusters)
    found = _best_model(sample.with_planes(raw.planes), sample, start, impulses)
    positions = searched.some(8 * POINTS)
    centres = medians(at(original.planes, positions), found.classes.take(positions), start.centres @ basis, 0.5)
    return Fit(centres, {"basis": found.turn @ basis, **found.model.state()}, {"model": found.name}, iterations=1)


def _started(sample: Sample, clusters: int) -> tuple[Sample, Start]:
    return with_rare_classes(sample, first_classes(sample, clusters), clusters)


def _best_model(raw: Sample, sample: Sample, start: Start, impulses: Array) -> Found:
    """`sample` is `raw` with its impulses filled in."""
    unturned, ranges = np.eye(len(raw.planes)), _ranges(sample, start)
    tamed = sample.with_planes(clipped(sample.planes, ranges))
    too_little = len(sample.positions) < LEAST_PIXELS or len(start.centres) == 1
    if too_little or (not has_ends(impulses) and choice.is_clean(sample, start)):
        return Found("clean", fit_nearest(tamed, start, ranges), unturned, start.classes)
    found = _sharp_if_better(raw, tamed, start, impulses)
    return found or Found("graded", fit_graded(tamed, start, ranges, impulses), unturned, start.classes)


def _sharp_if_better(raw: Sample, tamed: Sample, start: Start, impulses: Array) -> Found | None:
    usable, clusters = ~at_ends(raw.planes, impulses), len(start.centres)
    if (grain := choice.noise_grain(tamed, start, usable)) is None:
        return None
    turn = whitening(tamed.planes, tamed.counted)
    if turn is None:
        turn = np.eye(len(raw.planes))
    else:
        tamed, start = _started(tamed.with_planes(projected(tamed.planes, turn)), clusters)
        raw, grain = tamed, choice.noise_grain(tamed, start, usable)
        if grain is None or len(start.centres) < clusters:
            return None
    sharp, prior = fit_sharp(raw, start, _ranges(tamed, start), grain)
    if not choice.sharp_predicts_better(tamed.thinned(grain), usable[every(grain)], prior):
        return None
    classes = sharp(raw.planes, raw.valid, every(np.ones_like(grain)), slice(0))[0]
    return Found("sharp", sharp, turn, classes) if len(np.unique(classes[raw.searched])) == clusters else None


def _ranges(sample: Sample, start: Start) -> Array:
    """The usual range of each channel, widened to take in every class."""
    usual = usual_range(sample)
    margin = 0.1 * np.ptp(start.centres, axis=0)
    return np.column_stack(
        [np.minimum(usual[:, 0], start.centres.min(0) - margin), np.maximum(usual[:, 1], start.centres.max(0) + margin)]
    )
