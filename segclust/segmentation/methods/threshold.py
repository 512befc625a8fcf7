"""Cuts at the values that the user gives, and fits nothing."""

from itertools import pairwise

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import LUMA
from segclust.features.steps import Blur, Linear, Step
from segclust.segmentation.engine import Fit, Job
from segclust.segmentation.steps.classifiers import by_thresholds
from segclust.segmentation.steps.step_labeller import labeller

__all__ = ["fit", "labeller"]

SOFTNESS = 0.05  # of the range of the values: the scale on which memberships change


def fit(job: Job) -> Fit:
    """A value that equals a threshold belongs to the class below it."""
    scale, channels, wanted = job.scale, len(job.scale.low), np.array(job.parameters["threshold"], float)
    if channels > 1 and not job.excerpt.colour:
        raise SegclustError(
            f"a threshold cuts one value, but the image has {channels} channels. Choose one with --channel."
        )
    weights = LUMA.astype(float)[None] if channels > 1 else np.ones((1, 1))
    steps: list[Step] = [Linear.of(weights)] if channels > 1 else []
    if blur := job.parameters["blur"]:
        spacing = np.array(job.excerpt.spacing or [1.0] * len(job.excerpt.block.shape))
        steps.append(Blur(blur * spacing.min() / spacing))
    # A millionth of the range keeps rounding from lifting a value over the threshold that it equals.
    thresholds = (wanted - weights @ scale.low) / scale.span + 1e-6
    levels = np.r_[thresholds[0] - 1, (thresholds[1:] + thresholds[:-1]) / 2, thresholds[-1] + 1]
    classifier = by_thresholds(thresholds, levels, np.full(len(levels), SOFTNESS**2))
    names = [f"up to {wanted[0]:g}", *(f"{a:g} to {b:g}" for a, b in pairwise(wanted)), f"over {wanted[-1]:g}"]
    subject = "the optical density of DAB" if job.features else "brightness"
    if job.features:  # more stain is darker, and labels run from dark to bright
        classifier = Linear(classifier.matrix[::-1], classifier.offsets[::-1])
        names = [f"DAB {name}" for name in reversed(names)]
    reading = f"{subject}, cut at {', '.join(f'{value:g}' for value in wanted)}"
    return Fit(
        np.full((len(levels), channels), np.nan),
        parameters={"model": "threshold"},
        steps=(*steps, classifier),
        notes={"reading": reading, "doubt": 0.0, "doubts": []},
        names=tuple(names),
    )
