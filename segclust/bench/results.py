"""The trials of a sweep as a tidy table, and the scores that are averaged from it."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from segclust import __version__
from segclust.bench.references import STAND_IN
from segclust.bench.sweep import MethodRun
from segclust.io.text import json_text, write_csv

Key = TypeVar("Key", bound=Hashable)

COLUMNS = (
    *("image", "algo", "noise", "level", "repeat", "accuracy", "psnr_db", "entropy_bits", "iterations", "seconds"),
    *("variant", "clusters", "ari", "kappa", "converged", "accuracy_against", "psnr_peak", "parameters"),
    *("seed", "version", "status", "error"),
    *("dice", "pri", "vi", "covering", "partition_coefficient", "partition_entropy_bits", "xie_beni"),
)


@dataclass(frozen=True)
class ScoreColumn:
    name: str  # its column
    title: str
    decimals: int = 4
    factor: float = 1  # from the column's unit to the title's
    least: float = 0
    most: float = 1
    sign: int = 1  # -1 where low is good

    def values(self, trials: Iterable[MethodRun]) -> list[float]:
        """The score of each trial that has it, in the title's unit."""
        cells = (trial.figures.get(self.name, math.nan) for trial in trials)
        return [self.factor * min(cell, self.most) for cell in cells if not math.isnan(cell)]

    def mean(self, trials: Iterable[MethodRun]) -> float:
        return fmean(self.values(trials) or [math.nan])

    def text(self, value: float) -> str:
        return "-" if math.isnan(value) else f"{value:.{self.decimals}f}" if value < 1e7 else f"{value:.1e}"


SCORES = {
    score.name: score
    for score in (
        ScoreColumn("accuracy", "accuracy (%)", 2, 100),
        ScoreColumn("dice", "mean Dice"),
        ScoreColumn("ari", "ARI", least=-1),
        ScoreColumn("kappa", "kappa", least=-1),
        ScoreColumn("pri", "PRI"),
        ScoreColumn("vi", "VI (bits)", most=math.inf, sign=-1),
        ScoreColumn("covering", "covering"),
        ScoreColumn("partition_coefficient", "partition coefficient"),
        ScoreColumn("partition_entropy_bits", "partition entropy (bits)", most=math.inf, sign=-1),
        ScoreColumn("xie_beni", "Xie-Beni index", most=math.inf, sign=-1),
        # Rounding to 8 bits alone gives 59 dB. Far above that, one perfect draw would swamp the mean of the others.
        ScoreColumn("psnr_db", "PSNR against clean (dB)", 2, most=60),
        ScoreColumn("seconds", "time (ms)", 1, 1000, most=math.inf, sign=-1),
    )
}
ACCURACY, DICE, XIE_BENI, PSNR, TIME = (SCORES[name] for name in ("accuracy", "dice", "xie_beni", "psnr_db", "seconds"))


def deviation(values: Sequence[float]) -> float:
    """The sample standard deviation; NaN for a single value or an infinite one."""
    return float(np.std(values, ddof=1)) if len(values) > 1 and np.isfinite(values).all() else math.nan


def grouped(trials: Iterable[MethodRun], key: Callable[[MethodRun], Key]) -> dict[Key, list[MethodRun]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return dict(groups)


def by_method(trials: Iterable[MethodRun]) -> dict[str, list[MethodRun]]:
    return grouped(trials, lambda trial: trial.algorithm.label)


def by_case(trials: Iterable[MethodRun]) -> dict[tuple[str, str], list[MethodRun]]:
    """Group the trials by case: one image under one noise, whose repeats are not independent."""
    return grouped(trials, lambda trial: (trial.draw.item.name, str(trial.draw.noise)))


def failures(trials: Iterable[MethodRun]) -> int:
    return sum(bool(trial.error) for trial in trials)


def row(trial: MethodRun, seed: int) -> dict[str, Any]:
    draw = trial.draw
    against = "truth" if draw.item.has_truth else f"{STAND_IN} of the clean image"
    return dict.fromkeys(COLUMNS) | {
        "image": draw.item.name,
        "algo": trial.algorithm.algo,
        "variant": trial.algorithm.variant,
        "noise": draw.noise.name,
        "level": draw.noise.level,
        "repeat": draw.repeat,
        "accuracy_against": against if draw.has_accuracy else None,
        "parameters": trial.algorithm.given,
        "seed": seed,
        "version": __version__,
        "status": "failed" if trial.error else "ok",
        "error": trial.error or None,
        **trial.figures,
    }


def write_results(path: Path, trials: Sequence[MethodRun], seed: int) -> None:
    rows = (row(trial, seed) for trial in trials)
    write_rows(path, [cells | {"parameters": json_text(cells["parameters"])} for cells in rows])


def write_rows(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    """Write a CSV file with infinity spelt out, since empty cells would drop the extremes from a reader's mean."""
    write_csv(path, list(rows[0]), (["inf" if cell == math.inf else cell for cell in each.values()] for each in rows))
