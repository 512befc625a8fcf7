"""Classes described by examples: each is a mixture of a few heavy-tailed bells (Student's t)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segclust.clustering.kmeans import bisect
from segclust.clustering.pca import moments
from segclust.core.classwise import softmax
from segclust.core.image import Array

EXAMPLES_PER_PART = 30
FREEDOM = 5  # tails this heavy keep a point far from every class from being claimed with certainty
LEAST_VARIANCE = 0.1  # the points come in units of their noise
DOUBT = 0.02  # added to a probability, so that other cues can always overrule it
CHUNK_VALUES = 2**18


def log_odds(probabilities: Array) -> Array:
    return np.log(probabilities + np.float32(DOUBT))


@dataclass(frozen=True, eq=False)
class Mixture:
    whitening: Array  # (parts, features, features)
    centres: Array  # (parts, features, 1), whitened
    log_heights: Array  # (parts, 1)
    ownership: Array  # (classes, parts), 1 or 0

    @classmethod
    def of(cls, examples: Sequence[Array], most_parts: int, pooling: float, roundness: float) -> "Mixture":
        """Fit the mixture from each class's (features, n) examples.

        A part's covariance is drawn towards that of all parts, as if by `pooling` more examples for each feature.
        """
        split = [bisect(points, min(most_parts, points.shape[1] // EXAMPLES_PER_PART)) for points in examples]
        parts = [part for own in split for part in own]
        owners = np.repeat(np.arange(len(split)), [len(own) for own in split])
        sizes, features = np.array([part.shape[1] for part in parts]), len(parts[0])
        scatters = np.array([moments(part)[1] for part in parts]) * sizes[:, None, None]
        prior = pooling * features
        pooled = pooled_covariance(parts, roundness)
        variances, axes = np.linalg.eigh((scatters + prior * pooled) / (sizes + prior)[:, None, None])
        whitening = axes.mT / np.sqrt(variances)[..., None]
        centres = whitening @ np.array([part.mean(axis=1, keepdims=True) for part in parts])
        heights = np.log(sizes / np.bincount(owners, sizes)[owners]) - np.log(variances).sum(axis=1) / 2
        ownership = owners == np.arange(len(split))[:, None]
        return cls(*(array.astype(np.float32) for array in (whitening, centres, heights[:, None], ownership)))

    def probabilities(self, points: Array) -> Array:
        """(classes, n) float32 for (features, n) points, with every class as likely beforehand."""
        parts, features, _ = self.whitening.shape
        probabilities = np.empty((len(self.ownership), points.shape[1]), np.float32)
        step = max(CHUNK_VALUES // (parts * features), 64)
        for start in range(0, points.shape[1], step):
            offsets = np.dot(self.whitening.reshape(-1, features), points[:, start : start + step])
            offsets = offsets.reshape(parts, features, -1) - self.centres
            squared = np.einsum("pfn,pfn->pn", offsets, offsets)
            densities = self.log_heights - (FREEDOM + features) / 2 * np.log(squared + FREEDOM)
            probabilities[:, start : start + step] = self.ownership @ softmax(densities)
        return probabilities


def pooled_covariance(groups: Sequence[Array], roundness: float) -> Array:
    """The covariance within (features, n) groups, drawn towards a sphere so that two examples a group are enough.

    The sphere has `roundness` times their mean variance. With little, a direction in which no group varies is trusted
    to tell them apart, however much they vary in others, as they do under uneven light.
    """
    scatter = np.sum([moments(group)[1] * group.shape[1] for group in groups], axis=0)
    features, freedom = len(scatter), sum(group.shape[1] - 1 for group in groups)
    sphere = roundness * np.trace(scatter) / max(freedom, 1) / features + LEAST_VARIANCE
    return (scatter + features * sphere * np.eye(features)) / (freedom + features)
