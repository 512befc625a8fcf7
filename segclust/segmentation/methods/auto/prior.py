"""What a pixel's neighbours say about its class, with the strength of their say learned from the image.

A prior is a few sweeps. Each one blurs the current beliefs with a narrow and a wide kernel, both without their
centre, and mixes the results into new log-odds. The mixing weights are those that best predict hidden pixels, so
they are large for broad regions, small for thin ones, and near zero where neighbours say nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import cv2
import numpy as np

from segclust.core.classwise import soften
from segclust.core.image import Array
from segclust.features.filters import MIRROR, separable

REACH = 2.2  # of a kernel, in standard deviations
FIRST_DOUBT = 0.02  # caps what one pixel can hold against a class in the first sweep
HIDDEN = 8  # one pixel in this many is hidden while learning
LEAST_GAIN = 0.005  # in nats a hidden pixel; a sweep that gains less is the last, and is dropped if far less
# Large weights on the narrow kernel or on the log-odds would bounce a pixel's own value back to it by way of its
# neighbours. Hidden pixels cannot show that fault, so a penalty has to.
RIDGE = ((5.0, 0.5, 0.5), (2.0, 0.005, 0.005))
NEWTON_STEPS = 12
SETTLED = 1.0  # nats


@dataclass(frozen=True, eq=False)
class Prior:
    sigmas: Array  # (2, axes) of the narrow and the wide kernel, in pixels
    weights: Array  # (sweeps, 2, 3): of the log-odds, the posterior and the prior

    @property
    def halo(self) -> int:
        return len(self.weights) * _radius(self.sigmas.max())

    def __call__(self, evidence: Array) -> Array:
        """Each class's probability given only the other pixels, shaped as `evidence`.

        `evidence` is (c, *spatial) float32: likelihoods in (0, 1] whose largest is near 1, and all 1 where there is
        no pixel. `posterior(prior, evidence)` then gives the memberships.
        """
        odds, prior = _first_beliefs(evidence)
        for weights in self.weights.tolist():
            for beliefs in zip(odds, posterior(prior, evidence), prior, strict=True):
                narrow, wide = (around(_mix(beliefs, mix), row) for mix, row in zip(weights, self.sigmas, strict=True))
                np.add(narrow, wide, out=beliefs[0])
            soften(odds, out=prior)
        return prior


def hidden_pixels(counted: Array) -> Array:
    """A slanted lattice within `counted`: no two of its pixels share a face, and it crosses lines of any direction."""
    axes: Sequence[Array] = np.indices(counted.shape, sparse=True)
    return counted & (sum(axis * step for axis, step in zip(axes[::-1], (1, 3, 2), strict=False)) % HIDDEN == 0)


def learn_prior(evidence: Array, hidden: Array, sigmas: Array, most_sweeps: int) -> tuple[Prior, Array]:
    """Fit the sweeps one after another. Also returns the prior probabilities, which have not seen `hidden`."""
    at = np.flatnonzero(hidden)
    wanted = _at(evidence, at)
    evidence = evidence.copy()
    evidence.reshape(len(evidence), -1)[:, at] = 1
    odds, prior = _first_beliefs(evidence)
    sweeps: list[Array] = []
    score = -np.inf
    for _ in range(most_sweeps):
        beliefs = odds, posterior(prior, evidence), prior
        said = np.array([[around(plane, row) for plane in planes] for row in sigmas for planes in beliefs])
        start = sweeps[-1] if len(sweeps) > 1 else np.zeros(len(said))
        weights, reached = _best_weights(_at(said, at, 2), wanted, start)
        if reached - score < LEAST_GAIN / 3 and len(sweeps) > 1:
            break
        sweeps.append(weights)
        odds = np.tensordot(weights.astype(np.float32), said, 1)
        soften(odds, out=prior)
        if reached - score < LEAST_GAIN:
            break
        score = reached
    return Prior(sigmas, np.reshape(sweeps, (len(sweeps), len(sigmas), 3))), prior


def posterior(prior: Array, evidence: Array) -> Array:
    joint = prior * evidence
    joint *= 1 / joint.sum(0)
    return joint


def _first_beliefs(evidence: Array) -> tuple[Array, Array]:
    odds = evidence + np.float32(FIRST_DOUBT)
    return np.log(odds, out=odds), np.full(evidence.shape, 1 / len(evidence), np.float32)


def _radius(sigma: float) -> int:
    return max(1, round(REACH * sigma))


def _mix(planes: Sequence[Array], weights: Sequence[float]) -> Array:
    first, second, third = (plane.reshape(-1, plane.shape[-1]) for plane in planes)
    mixed = cv2.addWeighted(first, weights[0], second, weights[1], 0)
    return cv2.scaleAdd(third, weights[2], mixed, dst=mixed).reshape(planes[0].shape)


def around(plane: Array, sigmas: Array) -> Array:
    """A blur that leaves out each pixel's own value."""
    taps = [cv2.getGaussianKernel(2 * _radius(sigma) + 1, sigma) for sigma in sigmas]
    blurred = separable(plane, taps, MIRROR)
    rows = blurred.reshape(-1, plane.shape[-1])
    cv2.scaleAdd(plane.reshape(rows.shape), -prod(float(axis.max()) for axis in taps), rows, dst=rows)
    return blurred


def _at(planes: Array, positions: Array, leading: int = 1) -> Array:
    return planes.reshape(*planes.shape[:leading], -1).take(positions, axis=-1)


def _best_weights(said: Array, evidence: Array, weights: Array) -> tuple[Array, float]:
    """Maximise the likelihood of the hidden pixels, by Newton steps with their gradients' covariance for the curvature.

    `said` is (terms, c, n) and `evidence` (c, n). Also returns the log-likelihood a pixel.
    """

    ridge = np.ravel(RIDGE)

    def predict(weights: Array) -> tuple[Array, float]:
        odds = np.tensordot(weights.astype(np.float32), said, 1)
        prior = soften(odds, out=odds)
        return prior, float(np.log((prior * evidence).sum(0)).sum(dtype=float) - ridge * weights @ weights / 2)

    pixels = max(evidence.shape[1], 1)
    prior, score = predict(weights)
    for _ in range(NEWTON_STEPS):
        gradients = np.einsum("tcn,cn->tn", said, posterior(prior, evidence) - prior).astype(float)
        total = gradients.sum(1)
        curvature = gradients @ gradients.T - np.outer(total, total) / pixels + np.diag(ridge)
        step = np.linalg.solve(curvature, total - ridge * weights)
        for length in (1, 0.3, 0.1, 0.02):
            tried, reached = predict(weights + length * step)
            if reached > score:
                break
        else:
            break
        weights, prior, gain, score = weights + length * step, tried, reached - score, reached
        if gain < SETTLED:
            break
    return weights, score / pixels
