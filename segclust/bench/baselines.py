"""The baselines that reviewers ask for, from their libraries. Each clusters (n, channels) values on the 0..1 scale."""

import warnings
from math import comb
from typing import Any

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import LUMA, Array

SOURCES = {"otsu": "Otsu 1979, by scikit-image", "gmm": "Gaussian mixture, by scikit-learn"}
MOST_BINS, MOST_OTSU_CLASSES = 256, 12
MOST_SEARCHED = comb(MOST_BINS, 4)  # sets of thresholds: a few seconds' work

Clustered = tuple[Array, Array | None, dict[str, Any]]  # labels (n,), memberships (clusters, n), cells of results.csv


def brightness(values: Array) -> Array:
    """The brightness of (n, channels) values: luma for three channels, and otherwise their mean."""
    return values @ LUMA if values.shape[1] == len(LUMA) else values.mean(axis=1)


def otsu(values: Array, clusters: int, seed: int) -> Clustered:
    """Multi-level Otsu thresholds. The search is exhaustive, so beyond five classes the histogram has fewer bins."""
    from skimage.filters import threshold_multiotsu

    if clusters > MOST_OTSU_CLASSES:
        raise SegclustError(f"otsu takes up to {MOST_OTSU_CLASSES} classes, not {clusters}. Give a smaller -c.")
    bins = next(bins for bins in range(MOST_BINS, 0, -1) if comb(bins, clusters - 1) <= MOST_SEARCHED)
    grey = brightness(values)
    levels = np.rint((grey - grey.min()) * ((bins - 1) / (np.ptp(grey) or 1))).astype(np.intp)
    counts = np.bincount(levels)
    classes = min(clusters, int(np.count_nonzero(counts)))
    thresholds = threshold_multiotsu(classes=classes, hist=counts) if classes > 1 else []
    return np.searchsorted(thresholds, levels), None, {"parameters": {"bins": bins}}


def gmm(values: Array, clusters: int, seed: int) -> Clustered:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # results.csv has a column for it
        mixture = GaussianMixture(clusters, random_state=seed).fit(values)
    memberships = mixture.predict_proba(values).T
    parameters = {"covariance_type": mixture.covariance_type, "seed": seed}
    details = {"iterations": mixture.n_iter_, "converged": bool(mixture.converged_), "parameters": parameters}
    return memberships.argmax(axis=0), memberships, details


BASELINES = {"otsu": otsu, "gmm": gmm}
