"""Running a sweep. A case is one noisy draw, on which one worker runs every method in turn."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from traceback import format_exc
from typing import Any

from segclust.batch.failures import explain
from segclust.bench import keep
from segclust.bench.entrants import Entrant
from segclust.bench.noise import Noise
from segclust.bench.outcomes import figures, numbered_truth, run_entrant
from segclust.bench.samples_shown import Strip, drawn_classes, drawn_picture
from segclust.bench.subjects import Subject
from segclust.core.image import Array
from segclust.parallel.workers import Workers

SEEDS = 2**32


@dataclass(frozen=True)
class Case:
    subject: Subject
    noise: Noise
    repeat: int  # from 1
    drawn: bool = False  # it is shown in the montage


@dataclass(frozen=True)
class Trial:
    """One method on one case. One that failed has an error and no figures."""

    case: Case
    entrant: Entrant
    figures: dict[str, Any] = field(default_factory=dict)
    error: str = ""
    traceback: str = ""
    warnings: Sequence[str] = ()


Finished = tuple[list[Trial], Strip | None]  # a case's trials, in the order of the entrants, and its pictures if drawn


def trials_of(cases: Iterable[Finished]) -> list[Trial]:
    return [trial for trials, _ in cases for trial in trials]


@dataclass(frozen=True)
class Sweep:
    subjects: Sequence[Subject]
    noises: Sequence[Noise]
    entrants: Sequence[Entrant]
    repeats: int
    seed: int = 0
    keep_in: Path | None = None

    @property
    def cases(self) -> list[Case]:
        return [Case(*case) for case in product(self.subjects, self.noises, range(1, self.repeats + 1))]

    def run(self, workers: Workers, drawn: Sequence[Case] = ()) -> Iterator[Finished]:
        cases = [replace(case, drawn=case in drawn) for case in self.cases]
        return workers.map(partial(_run_case, replace(self, subjects=(), noises=())), cases)


def _run_case(sweep: Sweep, case: Case) -> Finished:
    picture = case.subject.load()
    noisy = case.subject.noisy(picture, case.noise, sweep.seed, case.repeat)
    clusters, seed = picture.classes, (sweep.seed + case.repeat - 1) % SEEDS
    kept = sweep.keep_in and keep.Draw(sweep.keep_in, case.subject.name, case.noise, case.repeat)
    if kept:
        kept.save_input(noisy, picture)
    trials: list[Trial] = []
    results: list[Array | None] = []
    for entrant in sweep.entrants:
        try:
            outcome = run_entrant(entrant, picture, noisy, clusters, seed)
            trials.append(Trial(case, entrant, figures(outcome, picture), warnings=outcome.warnings))
        except Exception as error:
            trials.append(Trial(case, entrant, error=explain(error), traceback=format_exc()))
            results.append(None)
            continue
        results.append(drawn_classes(outcome.labels) if case.drawn else None)
        if kept:
            kept.save_labels(entrant.label, outcome.labels)
    if not case.drawn:
        return trials, None
    return trials, Strip(drawn_picture(picture.shares(noisy)), drawn_classes(numbered_truth(picture)), results)
