"""Adapt a taught ensemble to one image by self-training: a linear discriminant learns that image's own labels.

The networks know the classes as the taught images showed them. In another image a class is a little brighter, paler or
coarser throughout, and the pixels that they get right show that. This is classification EM (Celeux & Govaert 1992) with
a shared covariance, started from the networks and held near them.
"""

from dataclasses import replace

import numpy as np

from segclust.clustering.pca import second_moment
from segclust.core.classwise import largest, softmax
from segclust.core.image import Array
from segclust.features.steps import Linear
from segclust.segmentation.steps.ensemble import Discriminant, Ensemble, shared_out

WEIGHT = 0.5  # of the discriminant, against the networks
ROUNDS = 3
RIDGE = 0.2  # added to the covariance of the standardised activations
PRIOR_POWER = 0.5  # of the classes' shares
LEAST_SPREAD = 1e-3  # of an activation
FEWEST = 12  # sampled pixels; a class with fewer keeps what the networks give it


def self_trained(ensemble: Ensemble, rows: Array) -> Ensemble:
    """The ensemble with a discriminant for the image of which `rows` are an even (features, n) sample."""
    taught = softmax(ensemble.logits(rows) / np.float32(ensemble.temperature))
    *others, wide = ensemble.networks
    inputs = wide.inputs(rows)
    activations = np.vstack([inputs, wide.activations(inputs)])
    means, spreads = activations.mean(axis=1), activations.std(axis=1) + np.float32(LEAST_SPREAD)
    points = (activations - means[:, None]) / spreads[:, None]
    scatter = second_moment(points) + RIDGE * np.eye(len(points))
    labels = largest(taught)
    for _ in range(ROUNDS):
        classes = np.flatnonzero(np.bincount(labels) >= FEWEST)
        if len(classes) < 2:
            return ensemble
        scores = _discriminant(points, labels == classes[:, None], scatter)
        labels = largest(shared_out(taught.copy(), classes, softmax(scores(points)), WEIGHT))
    matrix = scores.matrix / spreads
    wide = wide.with_outputs(Linear(matrix, scores.offsets - matrix @ means))
    return replace(ensemble, networks=(*others, wide), discriminant=Discriminant(classes, WEIGHT))


def _discriminant(points: Array, members: Array, scatter: Array) -> Linear:
    """Linear discriminant analysis of centred (features, n) points, given (classes, n) `members` and their scatter."""
    counts = members.sum(axis=1)
    centres = members.astype(np.float32) @ points.T / counts[:, None]
    within = scatter - (centres.T * counts / points.shape[1]) @ centres
    matrix = np.linalg.solve(within, centres.T).T
    return Linear(matrix, PRIOR_POWER * np.log(counts) - (matrix * centres).sum(axis=1) / 2)
