"""Running a sweep. A draw is one noisy copy of an image, on which one worker runs every method in turn."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from traceback import format_exc
from typing import Any

from segclust.batch.failures import explain
from segclust.bench import keep
from segclust.bench.evaluation import image_scores, run_algorithm, truth_scores
from segclust.bench.montage_row import MontageRow
from segclust.bench.noise import NO_NOISE, Noise
from segclust.bench.parameter_grid import Algorithm
from segclust.bench.references import BenchImage
from segclust.core.image import Array
from segclust.parallel.workers import Workers

SEEDS = 2**32


@dataclass(frozen=True)
class Draw:
    item: BenchImage
    noise: Noise
    repeat: int  # from 1
    shown: bool = False  # in the montage

    @property
    def has_accuracy(self) -> bool:
        """Whether it can be scored. Without truth or noise, the stand-in would be scored against itself."""
        return self.item.has_truth or self.noise != NO_NOISE


@dataclass(frozen=True)
class MethodRun:
    """One method on one draw. One that failed has an error and no figures."""

    draw: Draw
    algorithm: Algorithm
    figures: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    traceback: str = ""
    warnings: Sequence[str] = ()


# A draw's trials, in the order of the algorithms, and its pictures if it is shown.
Finished = tuple[list[MethodRun], MontageRow | None]


def trials_of(draws: Iterable[Finished]) -> list[MethodRun]:
    return [trial for trials, _ in draws for trial in trials]


@dataclass(frozen=True)
class NoiseSweep:
    items: Sequence[BenchImage]
    noises: Sequence[Noise]
    algorithms: Sequence[Algorithm]
    repeats: int
    seed: int = 0
    keep_in: Path | None = None

    @property
    def draws(self) -> list[Draw]:
        return [Draw(*draw) for draw in product(self.items, self.noises, range(1, self.repeats + 1))]

    def run(self, workers: Workers, shown: Sequence[Draw] = ()) -> Iterator[Finished]:
        draws = [replace(draw, shown=draw in shown) for draw in self.draws]
        return workers.map(partial(_run_draw, replace(self, items=(), noises=())), draws)


def _run_draw(sweep: NoiseSweep, draw: Draw) -> Finished:
    reference = draw.item.load()
    noisy = draw.item.noisy(reference, draw.noise, sweep.seed, draw.repeat)
    clusters, seed = reference.classes, (sweep.seed + draw.repeat - 1) % SEEDS
    name = f"{draw.noise.name}_{draw.noise.level}_repeat{draw.repeat}"
    kept = sweep.keep_in / draw.item.name / name if sweep.keep_in else None
    if kept:
        keep.save_input(kept, noisy, reference)
    trials: list[MethodRun] = []
    results: list[Array | None] = []
    for algorithm in sweep.algorithms:
        try:
            found = run_algorithm(algorithm, reference, noisy, clusters, seed)
            figures = found.details | image_scores(found, reference, noisy)
            figures |= truth_scores(found.labels, reference) if draw.has_accuracy else {}
        except Exception as error:
            trials.append(MethodRun(draw, algorithm, error=explain(error), traceback=format_exc()))
            results.append(None)
            continue
        trials.append(MethodRun(draw, algorithm, figures, warnings=found.warnings))
        results.append(found.labels if draw.shown else None)
        if kept:
            keep.save_labels(kept, algorithm.label, found.labels)
        del found  # its memberships would otherwise outlast the next method's run
    return trials, MontageRow.of(reference, noisy, results) if draw.shown else None
