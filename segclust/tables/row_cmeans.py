"""Hard, fuzzy and kernel c-means on the rows of a table."""

import warnings
from typing import Any

import numpy as np

from segclust.clustering.distance import Rule, separations
from segclust.clustering.rows import RowProblem
from segclust.clustering.validity import run_together, silhouette
from segclust.core.errors import SegclustWarning
from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.tables.partition import TablePartition
from segclust.tables.scaling import spreads, without_outliers

TRIAL_ITERATIONS = 60
SILHOUETTE_ROWS = 1500
ROWS_A_CLUSTER = 5  # on average, at least, when the count is chosen
FUZZIFIERS = (2.0, 1.5, 1.2, 1.05)


def cmeans_clusters(points: Array, count: int | None = None, m: float | None = None, **options: Any) -> TablePartition:
    """Cluster the rows. Many columns draw centres together, so without `m` the fuzzifier is lowered until they part."""
    variance = float(np.square(spreads(points)).sum())
    for fuzzifier in [m] if m else FUZZIFIERS:
        found = _fit(points, count, m=fuzzifier, **options)
        assert found.centres is not None
        coincide = not options.get("hard") and run_together(found.centres - found.centres[0], variance)
        if not coincide:
            break
    if not found.details["converged"]:
        warnings.warn("the fit stopped before it settled. Raise --max-iter.", SegclustWarning, stacklevel=2)
    elif coincide:
        warnings.warn("some centres have run together. Try -a hcm, or a smaller -m or -c.", SegclustWarning, 2)
    return found


def _fit(
    points: Array,
    count: int | None,
    *,
    m: float,
    centres: Array | None = None,
    hard: bool = False,
    kernel: bool = False,
    sigma: float | None = None,
    init: str = "auto",
    max_iter: int = 3000,
    tol: float = 1e-4,
    seed: int = 0,
    c_min: int = 2,
    c_max: int = 20,
) -> TablePartition:
    """Cluster (rows, columns) `points`. Clusters keep the order of the starting `centres`, or else rise in column 1.

    An iteration is memberships, then centres, so the memberships are those that gave the centres.
    """
    variance = float(np.square(spreads(points)).sum()) or 1.0
    rule = Rule(m, (sigma**2 if sigma else variance) if kernel else None, hard=hard)
    problem, details = RowProblem(points, rule), dict[str, object]()
    if centres is not None:
        first = centres
    elif count:
        first = problem.start(count, init, seed)
    else:
        most = max(min(c_max, len(problem.sample) // ROWS_A_CLUSTER), c_min)
        trial = RowProblem(problem.sample, rule)
        starts = [trial.start(each, init, seed) for each in range(c_min, most + 1)]
        first, details["count"] = _best_count(trial, starts, tol * variance**0.5)
    found, memberships = problem.solve_as_published(first, max_iter, tol)
    order = np.arange(len(found.centres)) if centres is not None else np.lexsort(found.centres.T[::-1])
    memberships = memberships[order]
    labels = memberships.argmax(axis=0)
    if kernel:  # beyond the kernel's reach all memberships are equal, and the nearest centre decides
        far = np.ptp(memberships, axis=0) < 1e-9
        labels[far] = RowProblem(points, Rule()).labels(found.centres[order])[far]
    parameters: dict[str, object] = {"max_iter": max_iter, "tol": tol} | ({} if hard else {"m": m})
    parameters |= ({"sigma": rule.width**0.5} if rule.width else {}) | (
        {"init": init, "seed": seed} if centres is None else {}
    )
    details |= {"iterations": found.iterations, "converged": found.converged}
    return TablePartition(labels, parameters, details, found.centres[order], memberships)


def _best_count(trial: RowProblem, starts: list[Array], least_move: float) -> tuple[Array, dict[str, object]]:
    """The fit with the highest silhouette (Rousseeuw 1987), and both indices of every count.

    Xie and Beni's index is only reported: it merges close clusters, and its kernel form splits a broad one.
    """
    rows = spread(len(trial.sample), SILHOUETTE_ROWS)
    # Beside one wild row, all the others would look like a single tight cluster.
    clipped = without_outliers(trial.sample)[rows]
    distances = np.sqrt(separations(clipped - clipped[0]))
    np.fill_diagonal(distances, 0)
    judged = RowProblem(trial.sample[rows], trial.rule)
    fits, silhouettes, indices = {}, {}, {}
    for first in starts:
        centres = trial.solve(first, TRIAL_ITERATIONS, least_move).centres
        count, labels = len(centres), judged.labels(centres)
        fits[count], indices[count] = centres, trial.xie_beni(centres)
        silhouettes[count] = silhouette(distances, labels)
    best = max(silhouettes, key=silhouettes.__getitem__)
    return fits[best], {"index": "silhouette", "values": silhouettes, "xie_beni": indices}
