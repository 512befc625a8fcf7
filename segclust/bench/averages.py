"""The table for a paper: the methods as columns, averaged over the images."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from segclust.bench.parameter_grid import Algorithm
from segclust.bench.results import SCORES, ScoreColumn, by_method, failures, grouped
from segclust.bench.significance import Ranking
from segclust.bench.sweep import MethodRun


class TableCell(NamedTuple):
    text: str
    best: bool = False


@dataclass(frozen=True)
class Averages:
    algorithms: list[Algorithm]
    blocks: dict[str, dict[str, list[TableCell]]]  # by heading and by row, a cell for each algorithm

    @classmethod
    def of(cls, trials: Sequence[MethodRun], scores: Sequence[ScoreColumn], ranking: Ranking) -> "Averages":
        """Average the trials.

        `scores` are given for each noise, and the others as their means. The first is the ranking's.
        """
        algorithms = [own[0].algorithm for own in by_method(trials).values()]
        noises = grouped(trials, lambda trial: str(trial.draw.noise))
        groups = {**(noises if len(noises) > 1 else {}), "mean": trials}
        blocks = {
            score.title: {name: compared(score, group) for name, group in groups.items() if score.values(group)}
            for score in scores
        }
        standings = sorted(ranking.standings, key=lambda standing: algorithms.index(standing.algorithm))
        statistics = {
            "95% CI from": [TableCell(ranking.score.text(standing.interval[0])) for standing in standings],
            "95% CI to": [TableCell(ranking.score.text(standing.interval[1])) for standing in standings],
            "mean rank": _marked(ScoreColumn("", "", 2, sign=-1), [standing.mean_rank for standing in standings]),
            "p against best": [TableCell(standing.p_text) for standing in standings],
        }
        blocks[ranking.score.title] |= {name: row for name, row in statistics.items() if set(row) != {TableCell("-")}}
        others = (score for score in SCORES.values() if score not in scores and score.values(trials))
        return cls(algorithms, blocks | {"other means": {score.title: compared(score, trials) for score in others}})


def compared(score: ScoreColumn, trials: Iterable[MethodRun]) -> list[TableCell]:
    """Each method's mean. One that failed on any of the trials has none, since the rest would flatter it."""
    methods = by_method(trials).values()
    cells = _marked(score, [math.nan if failures(own) else score.mean(own) for own in methods])
    return [TableCell("failed") if failures(own) else cell for own, cell in zip(methods, cells, strict=True)]


def _marked(score: ScoreColumn, values: Sequence[float]) -> list[TableCell]:
    """Mark the best figures. All that print as the best does count as the best."""
    best = max(filter(math.isfinite, values), key=lambda value: score.sign * value, default=None)
    return [TableCell(text, best is not None and text == score.text(best)) for text in map(score.text, values)]


def capitalised(title: str) -> str:
    return title[0].upper() + title[1:]
