"""The default method. It measures what kind of image it has, and fits the model that suits it (see docs/auto.md)."""

from dataclasses import replace

import numpy as np

from segclust.features.steps import Linear
from segclust.segmentation.engine import Fit, Job
from segclust.segmentation.methods.auto.basis import principal_basis, projected
from segclust.segmentation.methods.auto.choice import choose
from segclust.segmentation.methods.auto.first_classes import POINTS
from segclust.segmentation.methods.auto.patches import at, take_sample, with_measured_steps
from segclust.segmentation.methods.auto.points import medians
from segclust.segmentation.steps.step_labeller import labeller

__all__ = ["fit", "labeller"]


def fit(job: Job) -> Fit:
    assert job.clusters is not None
    sample = take_sample(job.excerpt, job.scale, job.clusters)
    searched = replace(sample, counted=sample.searched)
    basis = principal_basis(at(sample.planes, searched.some(POINTS)), job.clusters)
    found = choose(with_measured_steps(sample.with_planes(projected(sample.planes, basis))), job.clusters)
    positions = searched.some(8 * POINTS)
    centres = medians(at(sample.planes, positions), found.classes.take(positions), found.centres @ basis, 0.5)
    turn = found.turn @ basis
    steps = found.steps if np.array_equal(turn, np.eye(len(turn))) else [Linear.of(turn), *found.steps]
    return Fit(centres, {}, {"model": found.name}, found.rounds, steps=tuple(steps))
