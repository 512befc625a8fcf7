"""One method on one noisy image: running it, timing it and scoring it."""

import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segclust.bench.entrants import Entrant
from segclust.bench.own import OwnMethod, keyword_value
from segclust.bench.subjects import Picture
from segclust.core.errors import SegclustError
from segclust.core.image import LUMA, Array, Block, both
from segclust.parallel.workers import own_threads_only
from segclust.scores.agreement import agreement
from segclust.scores.contingency import Contingency
from segclust.scores.fidelity import entropy_bits, psnr

WARM_UP_SIDE = 24
_warm: set[tuple[str, OwnMethod | None]] = set()  # the methods that this process has run
_one_own_method = threading.Lock()  # a Dask worker's threads share the global random generators


@dataclass(frozen=True, eq=False)
class Outcome:
    labels: Array  # 0 where not segmented, then from 1, dark to bright
    centres: Array
    seconds: float
    details: dict[str, Any]
    warnings: Sequence[str] = ()


def run_entrant(entrant: Entrant, picture: Picture, noisy: Array, clusters: int, seed: int) -> Outcome:
    run = _run_own if entrant.own else _run_built_in
    with own_threads_only():
        if (entrant.label, entrant.own) not in _warm:  # so that no method's time includes loading or compiling
            _warm.add((entrant.label, entrant.own))
            corner = noisy[(slice(WARM_UP_SIDE),) * (noisy.ndim - 1)]
            with suppress(Exception):
                run(entrant, replace(picture, clean=Block(corner)), corner, clusters, seed)
        return run(entrant, picture, noisy, clusters, seed)


def _run_built_in(entrant: Entrant, picture: Picture, noisy: Array, clusters: int, seed: int) -> Outcome:
    settings = entrant.settings(clusters, seed)
    started = time.perf_counter()
    result = picture.segment(noisy, settings)
    seconds, report = time.perf_counter() - started, result.report
    depth = {"levels": max((level["level"] for level in report["levels"]), default=0)}
    parameters = report["parameters"] | (depth if settings.method.has_pyramid else {})
    details = {"iterations": report["iterations"], "converged": report["converged"], "parameters": parameters}
    return Outcome(result.labels, result.centres, seconds, details, result.model.warnings)


def _run_own(entrant: Entrant, picture: Picture, noisy: Array, clusters: int, seed: int) -> Outcome:
    assert entrant.own
    keywords = {name: keyword_value(value) for name, value in entrant.given.items() if name != "clusters"}
    clusters = entrant.own_count(clusters)
    with _one_own_method:
        started = time.perf_counter()
        labels = entrant.own.label(noisy, clusters, seed, keywords)
        seconds = time.perf_counter() - started
    inside = np.ones(labels.shape, bool) if picture.clean.valid is None else picture.clean.valid
    if labels.dtype.kind == "f" and not np.all(np.isfinite(labels) & (labels == np.rint(labels)), where=inside):
        raise SegclustError("it returned fractions or NaN. Return each pixel's class as a whole number.")
    return Outcome(*_numbered(labels, noisy, inside), seconds, {"parameters": {**keywords, "seed": seed}})


def _numbered(labels: Array, values: Array, inside: Any) -> tuple[Array, Array]:
    """Any labels as ours: 0 outside, then from 1, dark to bright. With them, each class's mean value."""
    rows = np.unique(labels[inside], return_inverse=True)[1]
    means = np.column_stack([np.bincount(rows, channel) for channel in values[inside].T]) / np.bincount(rows)[:, None]
    order = np.argsort(means @ LUMA if means.shape[1] == len(LUMA) else means.mean(1), kind="stable")
    numbered = np.zeros(labels.shape, np.min_scalar_type(len(order)))
    numbered[inside] = np.argsort(order)[rows] + 1
    return numbered, means[order]


def numbered_truth(picture: Picture) -> Array:
    """The first truth, numbered as results are."""
    scored = both(~np.isin(picture.truths[0], list(picture.ignore)), picture.clean.valid)
    return _numbered(picture.truths[0], picture.clean.values, scored)[0]


def figures(outcome: Outcome, picture: Picture) -> dict[str, Any]:
    tables = [Contingency.count(outcome.labels, truth) for truth in picture.truths]
    scores = agreement(tables, ignore=picture.ignore)
    inside = outcome.labels > 0
    classes = outcome.labels[inside] - 1
    errors = outcome.centres[classes] - picture.clean.values[inside]
    peak = picture.white - picture.black
    decibels = psnr(float(np.vdot(errors, errors)), errors.size, peak)
    return {
        **{name: scores[name] for name in ("accuracy", "ari", "kappa")},
        "psnr_db": math.inf if decibels is None else decibels,
        "psnr_peak": peak,
        "entropy_bits": entropy_bits(np.bincount(classes)),
        "clusters": len(outcome.centres),
        "seconds": outcome.seconds,
        **outcome.details,
    }
