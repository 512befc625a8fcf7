"""Ranking the methods over the cases, and testing each against the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from segclust.bench.parameter_grid import Algorithm
from segclust.bench.results import ScoreColumn, by_case, by_method, failures, write_rows
from segclust.bench.sweep import MethodRun
from segclust.core.image import Array
from segclust.scores.intervals import mean_interval

LEAST_CASES = 6  # with fewer, the two-sided signed-rank test cannot fall below 0.05
DIGITS = 12  # of a score. Rounding errors below these must not break a tie


@dataclass(frozen=True)
class RankedMethod:
    """In the unit of the score's title. NaN is what cannot be said."""

    algorithm: Algorithm
    trials: Sequence[MethodRun]
    mean: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)  # 95%, of the mean
    mean_rank: float = math.nan
    p: float = math.nan  # against the best

    @property
    def p_text(self) -> str:
        return "-" if math.isnan(self.p) else f"{self.p:.2g}"


@dataclass(frozen=True)
class Ranking:
    score: ScoreColumn
    cases: int
    standings: list[RankedMethod]  # best first; those without this score last

    @classmethod
    def of(cls, trials: Sequence[MethodRun], score: ScoreColumn) -> "Ranking":
        from scipy import stats

        methods = by_method(trials)
        cases = [by_method(case) for case in by_case(trials).values() if score.values(case)]
        table = {label: np.array([_value(score, case[label]) for case in cases]) for label in methods}
        ranked = [label for label, own in methods.items() if cases and (score.values(own) or failures(own))]
        ranked.sort(key=lambda label: -score.sign * table[label].mean())
        standings = []
        if ranked:
            ranks = stats.rankdata([-score.sign * table[label] for label in ranked], axis=0).mean(axis=1)
            tested = [_wilcoxon(table[label], table[ranked[0]]) for label in ranked[1:]]
            for label, rank, p in zip(ranked, ranks, [math.nan, *_holm(np.array(tested))], strict=True):
                own, (mean, interval) = methods[label], mean_interval(table[label].tolist())
                low, high = np.clip(
                    interval or (math.nan, math.nan), score.factor * score.least, score.factor * score.most
                )
                standings.append(RankedMethod(own[0].algorithm, own, mean, (low, high), rank, p))
        standings += [RankedMethod(own[0].algorithm, own) for label, own in methods.items() if label not in ranked]
        return cls(score, len(cases), standings)

    @property
    def note(self) -> str:
        """Why there are no p-values, if so."""
        too_few = self.cases < LEAST_CASES and len(self.standings) > 1
        return f"too few cases for a test ({self.cases}; it needs {LEAST_CASES})" if too_few else ""

    def leaders(self, most: int) -> list[Algorithm]:
        """The researcher's own methods and the best of the others, `most` in all."""
        algorithms = [standing.algorithm for standing in self.standings]
        own = [algorithm for algorithm in algorithms if algorithm.own][: most // 2]
        return [*own, *(algorithm for algorithm in algorithms if algorithm not in own)][:most]

    def write(self, path: Path) -> None:
        unit = self.score.factor
        rows = [
            {
                "algo": standing.algorithm.algo,
                "variant": standing.algorithm.variant,
                "mean": standing.mean / unit,
                "ci_low": standing.interval[0] / unit,
                "ci_high": standing.interval[1] / unit,
                "mean_rank": standing.mean_rank,
                "p_against_best": standing.p,
                "score": self.score.name,
                "cases": self.cases,
                "failed": failures(standing.trials),
                "note": self.note,
            }
            for standing in self.standings
        ]
        write_rows(path, rows)


def _value(score: ScoreColumn, repeats: Sequence[MethodRun]) -> float:
    """The mean score of a case's repeats. A failure counts as the worst, so that no method gains by failing."""
    values = score.values(repeats)
    return round(fmean(values + [0 if score.sign > 0 else math.inf] * (len(repeats) - len(values))), DIGITS)


def _wilcoxon(values: Array, best: Array) -> float:
    from scipy.stats import wilcoxon

    if len(values) < LEAST_CASES:
        return math.nan
    differ = values != best  # the test leaves ties out
    return wilcoxon(np.clip(values[differ] - best[differ], -1e99, 1e99).round(DIGITS)).pvalue if differ.any() else 1.0


def _holm(p_values: Array) -> Array:
    """The p-values, adjusted for multiple tests by Holm's (1979) step-down method."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)[np.argsort(order)]
