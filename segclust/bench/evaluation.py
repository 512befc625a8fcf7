"""One method on one noisy image: running it, timing it and scoring it."""

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean
from time import perf_counter
from typing import Any

import numpy as np

from segclust.bench.baselines import BASELINES, brightness
from segclust.bench.own_method import OwnMethod, keyword_value, mirrored, read_returned
from segclust.bench.parameter_grid import Algorithm
from segclust.bench.references import Reference
from segclust.core.image import Array, Block
from segclust.parallel.workers import own_threads_only
from segclust.scores.agreement import agreement
from segclust.scores.contingency import Contingency
from segclust.scores.fidelity import entropy_bits, psnr
from segclust.scores.fuzzy_indices import fuzzy_indices

AGAINST_TRUTH = ("accuracy", "dice", "ari", "kappa", "pri", "vi", "covering")
TAKES_NO_MASK = "it takes no mask, so the pixels outside were filled by mirroring. Let it take an argument named mask."
WARM_UP_SIDE = 24
_warm: set[tuple[str, OwnMethod | None]] = set()  # the methods that this process has run
_one_own_method = threading.Lock()  # a Dask worker's threads share the global random generators


@dataclass(frozen=True, eq=False)
class MethodOutput:
    labels: Array  # 0 where not segmented, then from 1, dark to bright
    centres: Array
    memberships: Array | None  # (clusters, segmented pixels)
    details: dict[str, Any]  # cells of results.csv
    warnings: Sequence[str] = ()


def run_algorithm(algorithm: Algorithm, reference: Reference, noisy: Array, clusters: int, seed: int) -> MethodOutput:
    run = _run_own if algorithm.own else _run_built_in if algorithm.built_in else _run_baseline
    with own_threads_only():
        if (algorithm.label, algorithm.own) not in _warm:  # so that no method's time includes loading or compiling
            _warm.add((algorithm.label, algorithm.own))
            steps = (max(size // WARM_UP_SIDE, 1) for size in reference.clean.shape)
            few = Block(noisy, reference.clean.valid)[tuple(slice(0, WARM_UP_SIDE * step, step) for step in steps)]
            with suppress(Exception):
                run(algorithm, replace(reference, clean=few), few.values, clusters, seed)
        return run(algorithm, reference, noisy, clusters, seed)


def _run_built_in(algorithm: Algorithm, reference: Reference, noisy: Array, clusters: int, seed: int) -> MethodOutput:
    settings = algorithm.settings(clusters, seed)
    started = perf_counter()
    result = reference.segment(noisy, settings)
    seconds, report, method = perf_counter() - started, result.report, settings.method
    depth = {"levels": max((level["level"] for level in report["levels"]), default=0)}
    parameters = report["parameters"] | (depth if method.has_pyramid else {})
    details = {name: report[name] for name in ("iterations", "converged")} | {"parameters": parameters}
    memberships = None
    if not method.hard and method.engine != "photo":
        memberships = result.memberships.reshape(len(result.centres), -1).compress(result.labels.ravel() > 0, axis=1)
    warnings = result.model.warnings
    return MethodOutput(result.labels, result.centres, memberships, details | {"seconds": seconds}, warnings)


def _run_baseline(algorithm: Algorithm, reference: Reference, noisy: Array, clusters: int, seed: int) -> MethodOutput:
    inside = reference.inside
    values = reference.shares(noisy)[inside]
    started = perf_counter()
    labels, memberships, details = BASELINES[algorithm.algo](values, algorithm.count(clusters), seed)
    details["seconds"] = perf_counter() - started
    return MethodOutput(*numbered(labels, noisy, inside), memberships, details)


def _run_own(algorithm: Algorithm, reference: Reference, noisy: Array, clusters: int, seed: int) -> MethodOutput:
    assert algorithm.own
    keywords = {name: keyword_value(value) for name, value in algorithm.given.items() if name != "clusters"}
    inside = reference.inside
    mask = {} if "mask" in keywords else algorithm.own.mask_argument(inside)
    filled = not mask and not inside.all()
    image = mirrored(noisy, inside) if filled else noisy.copy()
    with _one_own_method:
        started = perf_counter()
        returned = algorithm.own.call(image, algorithm.count(clusters), seed, keywords | mask)
        details = {"seconds": perf_counter() - started, "parameters": {**keywords, "seed": seed}}
    labels, memberships = read_returned(returned, inside)
    return MethodOutput(*numbered(labels, noisy, inside), memberships, details, [TAKES_NO_MASK] if filled else [])


def numbered(labels: Array, values: Array, inside: Array) -> tuple[Array, Array]:
    """Renumber the labels of the pixels inside from dark to bright, with 0 outside. Also gives the classes' means."""
    rows = np.unique(labels, return_inverse=True)[1]
    means = np.column_stack([np.bincount(rows, channel) for channel in values[inside].T]) / np.bincount(rows)[:, None]
    order = np.argsort(brightness(means), kind="stable")
    ranks = np.zeros(inside.shape, np.min_scalar_type(len(order)))
    ranks[inside] = np.argsort(order)[rows] + 1
    return ranks, means[order]


def truth_scores(labels: Array, reference: Reference) -> dict[str, float]:
    tables = [Contingency.count(labels, truth.values[..., 0], truth.valid) for truth in reference.truths]
    scores = agreement(tables, ignore=reference.ignore)
    return {name: scores[name] for name in AGAINST_TRUTH} | {"dice": fmean(scores["dice"])}


def image_scores(found: MethodOutput, reference: Reference, noisy: Array) -> dict[str, Any]:
    inside = found.labels.ravel() > 0
    classes = found.labels.ravel()[inside] - 1
    clean, noisy = (each.reshape(len(inside), -1).compress(inside, axis=0) for each in (reference.clean.values, noisy))
    errors = found.centres.take(classes, axis=0) - clean
    peak = reference.white - reference.black
    decibels = psnr(float(np.vdot(errors, errors)), errors.size, peak)
    return {
        "psnr_db": math.inf if decibels is None else decibels,
        "psnr_peak": peak,
        "entropy_bits": entropy_bits(np.bincount(classes)),
        "clusters": len(found.centres),
        **({} if found.memberships is None else fuzzy_indices(found.memberships, noisy)),
    }
