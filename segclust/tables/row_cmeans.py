"""Hard, fuzzy and kernel c-means on the rows of a table."""

import warnings
from typing import Any

import numpy as np

from segclust.clustering.acceleration import nesterov
from segclust.clustering.cmeans import Sweep, iterate
from segclust.clustering.distance import Rule, squared_distances
from segclust.clustering.kmeans import kmeans, nearest
from segclust.clustering.samples import Samples, plain
from segclust.clustering.small_groups import with_small_groups
from segclust.clustering.starts import completed, start
from segclust.clustering.validity import run_together, xie_beni
from segclust.core.errors import SegclustWarning
from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.tables.grouping import Grouping
from segclust.tables.scaling import spreads, without_outliers

TRIAL_ROWS = 4096  # on which the start and the count are chosen
TRIAL_ITERATIONS = 60
SILHOUETTE_ROWS = 1500
ROWS_A_CLUSTER = 5  # on average, at least, when the count is chosen
FUZZIFIERS = (2.0, 1.5, 1.2, 1.05)


def cmeans_clusters(points: Array, count: int | None = None, m: float | None = None, **options: Any) -> Grouping:
    """As `_fit`. Without `m`, the first of FUZZIFIERS that keeps the centres apart: many columns draw them together."""
    variance = float(np.square(spreads(points)).sum())
    for fuzzifier in [m] if m else FUZZIFIERS:
        found = _fit(points, count, m=fuzzifier, **options)
        assert found.centres is not None
        coincide = not options.get("hard") and run_together(found.centres - found.centres[0], variance)
        if not coincide:
            break
    if not found.facts["converged"]:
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
) -> Grouping:
    """Cluster (rows, columns) `points`. Clusters keep the order of the starting `centres`, or else rise in column 1.

    An iteration is memberships, then centres, so the memberships are those that gave the centres.
    """
    origin = np.median(points, axis=0)
    points = points - origin
    variance = float(np.square(spreads(points)).sum()) or 1.0
    rule = Rule(m, (sigma**2 if sigma else variance) if kernel else None, hard=hard)
    facts: dict[str, object] = {}
    if centres is not None:
        first = centres - origin
    else:
        few = points[np.lexsort(points.T[::-1])[spread(len(points), TRIAL_ROWS)]]  # whatever the order of the rows
        most = max(min(c_max, len(few) // ROWS_A_CLUSTER), c_min)
        starts = [_start(few, c, init, seed, rule) for c in ([count] if count else range(c_min, most + 1))]
        if count:
            first = completed(starts[0], points, count)
        else:
            first, facts["count"] = _best_count(few, starts, rule, tol * variance**0.5)
    sweep = Sweep(plain(points, len(first)), rule)
    found = iterate(sweep, first, max_iter, tol)
    if len(found.centres) != len(sweep.memberships[0]):  # the last pass dropped an empty cluster
        sweep(found.centres)
    order = np.arange(len(found.centres)) if centres is not None else np.lexsort(found.centres.T[::-1])
    memberships = np.hstack([sweep.memberships[k] for k in range(len(sweep.chunks))])[order]
    labels = memberships.argmax(axis=0)
    if kernel:  # beyond the kernel's reach all memberships are equal, and the nearest centre decides
        far = np.flatnonzero(np.ptp(memberships, axis=0) < 1e-9)
        labels[far] = nearest(points[far].T / variance**0.5, found.centres[order] / variance**0.5)
    parameters: dict[str, object] = {"max_iter": max_iter, "tol": tol} | ({} if hard else {"m": m})
    parameters |= ({"sigma": rule.width**0.5} if rule.width else {}) | (
        {"init": init, "seed": seed} if centres is None else {}
    )
    facts |= {"iterations": found.iterations, "converged": found.converged}
    return Grouping(labels, parameters, facts, found.centres[order] + origin, memberships)


def _start(points: Array, count: int, init: str, seed: int, rule: Rule) -> Array:
    if init != "auto":
        return start(points, count, init, seed, rule.width)
    size = np.abs(points).max() or 1  # k-means works in single precision
    return with_small_groups(size * kmeans(points.T / size, count), points)


def _best_count(points: Array, starts: list[Array], rule: Rule, least_move: float) -> tuple[Array, dict[str, object]]:
    """The fit with the highest silhouette, and both indices of every count.

    Xie and Beni's index is only reported: it merges close clusters, and its kernel form splits a broad one.
    """
    rows = spread(len(points), SILHOUETTE_ROWS)
    # Beside one wild row, all the others would look like a single tight cluster.
    judged, clipped = (Samples.of([each[rows].T], [(0, 1.0)], len(rows)) for each in (points, without_outliers(points)))
    distances = np.sqrt(squared_distances(clipped, clipped.values.T))
    fits, silhouettes, indices = {}, {}, {}
    for first in starts:
        chunks = plain(points, len(first))
        centres = nesterov(Sweep(chunks, rule, keep=False), first, TRIAL_ITERATIONS, least_move).centres
        count = len(centres)
        fits[count], indices[count] = centres, xie_beni(chunks, rule, centres)
        silhouettes[count] = silhouette(distances, rule.labels(judged, centres))
    best = max(silhouettes, key=silhouettes.__getitem__)
    return fits[best], {"index": "silhouette", "values": silhouettes, "xie_beni": indices}


def silhouette(distances: Array, labels: Array) -> float:
    """How much nearer the points are to their own cluster than to the next (Rousseeuw 1987); -1 to 1."""
    members = labels[:, None] == np.unique(labels)
    if members.shape[1] < 2:
        return 0.0
    sums, sizes = distances @ members, members.sum(axis=0)
    mates = members @ sizes - 1
    own, other = sums[members] / np.maximum(mates, 1), np.where(members, np.inf, sums / sizes).min(axis=1)
    return float(np.mean((mates > 0) * (other - own) / np.maximum(own, other)))
