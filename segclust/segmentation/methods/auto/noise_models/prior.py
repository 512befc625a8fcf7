"""Learn how much a pixel's neighbours tell about its class.

The weights of a Markov step are those that best predict hidden pixels, so they are large for broad regions, small for
thin ones, and near zero where neighbours tell nothing.
"""

from collections.abc import Sequence

import numpy as np

from segclust.core.classwise import log, softmax_into
from segclust.core.image import Array
from segclust.segmentation.steps.markov import Markov, around, first_beliefs, posterior

HIDDEN = 8  # one pixel in this many is hidden while learning
LEAST_GAIN = 0.005  # in nats a hidden pixel; a sweep that gains less is the last, and is dropped if far less
# Large weights on the narrow kernel or on the log-odds would bounce a pixel's own value back to it by way of its
# neighbours. Hidden pixels cannot show that fault, so a penalty has to.
RIDGE = ((5.0, 0.5, 0.5), (2.0, 0.005, 0.005))
NEWTON_STEPS = 12
SETTLED = 1.0  # nats


def hidden_pixels(counted: Array) -> Array:
    """A slanted lattice within `counted`: no two of its pixels share a face, and it crosses lines of any direction."""
    axes: Sequence[Array] = np.indices(counted.shape, sparse=True)
    return counted & (sum(axis * step for axis, step in zip(axes[::-1], (1, 3, 2), strict=False)) % HIDDEN == 0)


def learn_prior(likelihoods: Array, hidden: Array, sigmas: Array, most_sweeps: int) -> tuple[Array, Array]:
    """The sweeps' weights, fitted one after another, and the prior probabilities, which have not seen `hidden`."""
    at = np.flatnonzero(hidden)
    wanted = _at(likelihoods, at)
    likelihoods = likelihoods.copy()
    likelihoods.reshape(len(likelihoods), -1)[:, at] = 1
    odds, prior = first_beliefs(likelihoods, Markov.floor)
    sweeps: list[Array] = []
    score = -np.inf
    terms = np.zeros((len(sigmas), 3, *odds[1:].shape), np.float32)  # of each class but the first, relative to that
    rows = terms.reshape(-1, *odds[1:].shape)
    for _ in range(most_sweeps):
        beliefs = odds, posterior(prior, likelihoods), prior
        for kind, planes in enumerate(beliefs if sweeps else beliefs[:2]):  # the first prior is flat
            for index, plane in enumerate(planes[1:] - planes[0]):
                for row, out in zip(sigmas, terms[:, kind, index], strict=True):
                    around(plane, row, out)
        start = sweeps[-1] if len(sweeps) > 1 else np.zeros(len(rows))
        weights, reached = _best_weights(_at(rows, at, 2), wanted, start)
        if reached - score < LEAST_GAIN / 3 and len(sweeps) > 1:
            break
        sweeps.append(weights)
        odds = _odds(weights, rows)
        softmax_into(odds, prior)
        if reached - score < LEAST_GAIN:
            break
        score = reached
    return np.reshape(sweeps, (len(sweeps), len(sigmas), 3)), prior


def _odds(weights: Array, terms: Array) -> Array:
    """Every class's log-odds against the first, from (terms, c - 1, ...)."""
    odds = np.empty((1 + terms.shape[1], *terms.shape[2:]), np.float32)
    odds[0] = 0
    np.dot(weights.astype(np.float32), terms.reshape(len(terms), -1), out=odds[1:].reshape(-1))
    return odds


def _at(planes: Array, positions: Array, leading: int = 1) -> Array:
    return planes.reshape(*planes.shape[:leading], -1).take(positions, axis=-1)


def _best_weights(terms: Array, likelihoods: Array, weights: Array) -> tuple[Array, float]:
    """Maximise the likelihood of the hidden pixels, by Newton steps with their gradients' covariance for the curvature.

    `terms` is (terms, c - 1, n) and `likelihoods` (c, n). Also returns the log-likelihood a pixel.
    """

    ridge = np.ravel(RIDGE)

    def predict(weights: Array) -> tuple[Array, float]:
        odds = _odds(weights, terms)
        prior = softmax_into(odds, odds)
        return prior, float(log((prior * likelihoods).sum(0)).sum(dtype=float) - ridge * weights @ weights / 2)

    pixels = max(likelihoods.shape[1], 1)
    prior, score = predict(weights)
    for _ in range(NEWTON_STEPS):
        gradients = np.einsum("tcn,cn->tn", terms, posterior(prior, likelihoods)[1:] - prior[1:]).astype(float)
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
