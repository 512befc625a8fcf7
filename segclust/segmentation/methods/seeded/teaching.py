"""From the marks of some images to a list of steps that labels any like image."""

import numpy as np

from segclust.clustering.mixture import pooled_covariance
from segclust.features.steps import Blur, Linear
from segclust.segmentation.engine import Fit, Job
from segclust.segmentation.methods.seeded.marked_pixels import take_sample

MARKED = 16_000
NOISE = 0.01  # on the 0..1 scale


def teach(job: Job) -> Fit:
    samples = [take_sample(job, MARKED, 1, index) for index in range(len(job.scenes))]
    values, classes = np.vstack([s.softened for s in samples]), np.hstack([s.classes for s in samples])
    groups = [values[classes == k].T / NOISE for k in range(len(job.mark_values))]
    means = np.array([group.mean(1) for group in groups])
    matrix = np.linalg.solve(pooled_covariance(groups, 1), means.T).T
    steps = Blur(np.ones(len(job.excerpt.block.shape))), Linear(matrix / NOISE, -(matrix * means).sum(1) / 2)
    return Fit(means * NOISE, {"held_out": [None] * len(means)}, steps=steps)
