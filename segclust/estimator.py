"""Fuzzy c-means as a scikit-learn clusterer."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from segclust.clustering.distance import Rule
from segclust.clustering.rows import RowProblem
from segclust.clustering.validity import run_together
from segclust.core.image import Array

STARTS = {"auto": "auto", "k-means++": "kmeans++", "kmeans++": "kmeans++", "random": "random"}


class FuzzyCMeans(ClusterMixin, BaseEstimator):
    """Fuzzy c-means (Bezdek 1981) on the rows of a table. For images, use `segment`.

    Parameters
    ----------
    n_clusters : int
    m : float
        The fuzzifier, above 1. With many columns, 2 can draw the centres together: try 1.5 or less.
    init : "auto", "k-means++", "random" or (n_clusters, n_features) array
        "auto" is a k-means that needs no random numbers.
    max_iter : int
    tol : float
        Stop when no centre moves by this share of the rows' root-mean-square distance from their mean.
    random_state : int, RandomState or None
        For the two random starts.

    Attributes
    ----------
    cluster_centers_ : (n_clusters, n_features) array
        In the units of X, rising in the first feature unless `init` gave them their order.
    labels_ : (n_samples,) array
        From 0, as in scikit-learn.
    inertia_ : float
        The objective: the sum of the squared distances, each weighted by its membership to the power `m`.
    n_iter_ : int

    Examples
    --------
    >>> model = segclust.FuzzyCMeans(n_clusters=2).fit([[0, 0], [0, 1], [9, 9], [9, 10]])
    >>> model.labels_
    array([0, 0, 1, 1])
    >>> model.cluster_centers_.round(2)
    array([[0. , 0.5],
           [9. , 9.5]])
    >>> model.predict_proba([[3, 3.5]]).round(2)
    array([[0.8, 0.2]])
    """

    def __init__(
        self,
        n_clusters: int = 3,
        m: float = 2.0,
        *,
        init: str | ArrayLike = "auto",
        max_iter: int = 300,
        tol: float = 1e-5,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.m, self.init = n_clusters, m, init
        self.max_iter, self.tol, self.random_state = max_iter, tol, random_state

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> "FuzzyCMeans":
        """Cluster the rows of X, (n_samples, n_features). A weight of 2 counts as two equal rows."""
        check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        check_scalar(self.m, "m", Real, min_val=1, max_val=50, include_boundaries="right")
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        rows = validate_data(self, X, dtype=float, ensure_min_samples=self.n_clusters)
        weights = np.ones(len(rows)) if sample_weight is None else check_array(sample_weight, ensure_2d=False)
        if weights.shape != (len(rows),) or weights.min() < 0 or not weights.any():
            raise ValueError("sample_weight needs one weight for each row, none negative and not all zero.")
        offsets = rows - np.average(rows, axis=0, weights=weights)
        variance = np.average(np.vecdot(offsets, offsets), weights=weights) or 1.0
        problem = RowProblem(rows, Rule(self.m), None if sample_weight is None else weights)
        found = problem.solve(self._start(problem), self.max_iter, self.tol * variance**0.5)
        centres = np.resize(found.centres, (self.n_clusters, rows.shape[1]))  # repeats, if the rows ran out
        if not found.converged:
            warnings.warn("the fit stopped before it settled. Raise max_iter.", ConvergenceWarning, 2)
        elif run_together(centres - centres[0], variance):
            warnings.warn("some centres have run together. Try a smaller m or n_clusters.", ConvergenceWarning, 2)
        order = centres[:, 0].argsort() if isinstance(self.init, str) else slice(None)
        self.cluster_centers_ = centres[order]
        self.inertia_, self.n_iter_ = problem.objective(centres), found.iterations
        self.labels_ = self._memberships(rows).argmax(axis=1)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The nearest centre of each row, (n_samples,)."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> Array:
        """The memberships, (n_samples, n_clusters). Each row sums to 1."""
        check_is_fitted(self)
        return self._memberships(validate_data(self, X, dtype=float, reset=False))

    def _memberships(self, rows: Array) -> Array:
        return RowProblem(rows, Rule(self.m)).memberships(self.cluster_centers_).T

    def _start(self, problem: RowProblem) -> Array:
        if isinstance(self.init, str):
            if self.init not in STARTS:
                raise ValueError(f"init cannot be {self.init!r}. Give 'auto', 'k-means++', 'random' or the centres.")
            seed = 0 if self.init == "auto" else check_random_state(self.random_state).randint(2**31)
            return problem.start(self.n_clusters, STARTS[self.init], seed)
        centres = check_array(self.init, dtype=float)
        if centres.shape != (self.n_clusters, self.n_features_in_):
            raise ValueError(f"init has shape {centres.shape}. Give a row for each cluster, a column for each feature.")
        return centres
