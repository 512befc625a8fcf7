"""The trials of a sweep as a tidy table, and their means."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, TypeVar

from segclust import __version__
from segclust.bench.subjects import STAND_IN
from segclust.bench.sweep import Trial
from segclust.io.text import json_text, write_csv

Key = TypeVar("Key", bound=Hashable)

COLUMNS = (
    *("image", "algo", "noise", "level", "repeat", "accuracy", "psnr_db", "entropy_bits", "iterations", "seconds"),
    *("variant", "clusters", "ari", "kappa", "converged", "accuracy_against", "psnr_peak", "parameters"),
    *("seed", "version", "status", "error"),
)


@dataclass(frozen=True)
class Measure:
    name: str  # its column
    title: str
    factor: float
    decimals: int
    best: Callable[[Iterable[float]], float]
    ceiling: float = math.inf

    def values(self, trials: Iterable[Trial]) -> list[float]:
        return [min(self.factor * trial.figures[self.name], self.ceiling) for trial in trials if not trial.error]

    def mean(self, trials: Iterable[Trial]) -> float:
        """NaN if every trial failed."""
        return fmean(self.values(trials) or [math.nan])

    def spread(self, trials: Iterable[Trial]) -> float:
        """The sample standard deviation; NaN for a single value."""
        values = self.values(trials)
        return stdev(values) if len(values) > 1 else math.nan

    def text(self, value: float) -> str:
        return "-" if math.isnan(value) else f"{value:.{self.decimals}f}"


ACCURACY = Measure("accuracy", "accuracy (%)", 100, 2, max)
# Rounding to 8 bits alone gives 59 dB. Far above that, one perfect draw would swamp the mean of all the others.
PSNR = Measure("psnr_db", "PSNR against clean (dB)", 1, 2, max, ceiling=60)
TIME = Measure("seconds", "time (ms)", 1000, 1, min)
MEASURES = (ACCURACY, PSNR, TIME)


def grouped(trials: Iterable[Trial], key: Callable[[Trial], Key]) -> dict[Key, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return dict(groups)


def by_method(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    return grouped(trials, lambda trial: trial.entrant.label)


def failures(trials: Iterable[Trial]) -> int:
    return sum(bool(trial.error) for trial in trials)


def ranking(trials: Iterable[Trial]) -> list[tuple[str, list[Trial]]]:
    """By mean accuracy, with a failure as 0: a method must not gain by failing on the hard cases."""
    return sorted(by_method(trials).items(), key=lambda item: -sum(ACCURACY.values(item[1])))


def row(trial: Trial, seed: int) -> dict[str, Any]:
    case = trial.case
    return dict.fromkeys(COLUMNS) | {
        "image": case.subject.name,
        "algo": trial.entrant.algo,
        "variant": trial.entrant.variant,
        "noise": case.noise.name,
        "level": case.noise.level,
        "repeat": case.repeat,
        "accuracy_against": "truth" if case.subject.has_truth else f"{STAND_IN} of the clean image",
        "parameters": trial.entrant.given,
        "seed": seed,
        "version": __version__,
        "status": "failed" if trial.error else "ok",
        "error": trial.error or None,
        **trial.figures,
    }


def write_results(path: Path, trials: Sequence[Trial], seed: int) -> None:
    rows = [row(trial, seed) for trial in trials]
    for cells in rows:
        cells["parameters"] = json_text(cells["parameters"])
        if cells["psnr_db"] == math.inf:  # an empty cell would drop the best results from a reader's mean
            cells["psnr_db"] = "inf"
    write_csv(path, COLUMNS, ([cells[name] for name in COLUMNS] for cells in rows))
