"""summary.md: the conditions of a sweep, its ranking, and each measure's table."""

import math
import platform
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from segclust import __version__
from segclust.bench.entrants import Entrant
from segclust.bench.noise import KINDS
from segclust.bench.subjects import STAND_IN, Facts, Subject
from segclust.bench.sweep import Sweep, Trial
from segclust.bench.trials import MEASURES, PSNR, Measure, by_method, failures, grouped, ranking
from segclust.io.text import markdown_table, markdown_text
from segclust.segmentation.methods.table import METHODS

NO_TRUTH = (
    f"accuracy is measured against the labels that {STAND_IN} gives the clean image. "
    "It shows how well a method withstands the noise, not whether those classes are right."
)


def summary(sweep: Sweep, facts: Mapping[str, Facts], trials: Sequence[Trial], load: str) -> str:
    """`load` says how many cases ran at once."""
    sections = {
        "Ranking": _ranking(trials),
        "Conditions": "".join(f"- {line}\n" for line in _conditions(sweep, load)),
        "Images": _images(sweep.subjects, facts),
        "Methods": _methods(trials),
        **{measure.title[0].upper() + measure.title[1:]: _table(measure, trials) for measure in MEASURES},
        "Failures": "".join(f"- {markdown_text(line)}\n" for line in failure_lines(trials)),
    }
    return "# Noise sweep\n" + "".join(f"\n## {title}\n\n{text}" for title, text in sections.items() if text)


def ranking_rows(trials: Sequence[Trial]) -> list[list[str]]:
    """A header, then a row for each method, best first."""
    rows = [["method", *(measure.title for measure in MEASURES), "failed"]]
    for label, own in ranking(trials):
        rows.append([label, *(measure.text(measure.mean(own)) for measure in MEASURES), str(failures(own))])
    return rows if failures(trials) else [cells[:-1] for cells in rows]


def failure_lines(trials: Sequence[Trial]) -> Iterator[str]:
    for label, own in by_method(trials).items():
        if failed := [trial for trial in own if trial.error]:
            case = failed[0].case
            yield (
                f"{label} failed on {len(failed)} of {len(own)} cases, first on {case.subject.name} with {case.noise}: "
                f"{failed[0].error}"
            )


def _ranking(trials: Sequence[Trial]) -> str:
    header, *rows = ranking_rows(trials)
    names = {trial.entrant.label: _name(trial.entrant) for trial in trials}
    note = " A failure ranks as an accuracy of 0, but is left out of the means." if failures(trials) else ""
    return f"Means over all cases.{note}\n\n" + markdown_table(header, ([names[label], *rest] for label, *rest in rows))


def _conditions(sweep: Sweep, load: str) -> Iterator[str]:
    kinds = dict.fromkeys(kind for noise in sweep.noises for kind in noise.kinds)
    yield f"segclust {__version__}, NumPy {np.__version__}, Python {platform.python_version()}, {platform.machine()}."
    yield f"Seed {sweep.seed}; {sweep.repeats} draw(s) of each image and noise. Every method gets the same draws."
    yield (
        "Noise is added on a 0..1 scale, clipped to it, and stored in the image's own type. Levels: "
        + "; ".join(f"{kind}, {KINDS[kind].level_means}" for kind in kinds)
        + "."
    )
    yield "Accuracy is the share of right pixels under the best one-to-one matching of labels to true classes."
    if not all(subject.has_truth for subject in sweep.subjects):
        yield f"**No truth was given**, so {NO_TRUTH}"
    if ignored := sorted({value for subject in sweep.subjects for value in subject.ignore}):
        yield f"Truth values left out of the accuracy: {', '.join(map(str, ignored))}."
    yield f"PSNR compares the image of class centres with the clean image. A draw counts as at most {PSNR.ceiling} dB."
    if any(entrant.own for entrant in sweep.entrants):
        yield "For a method from a file, the centres are the means of the noisy image over its classes."
    yield f"Time is wall time on one thread, without reading or scoring. A draw's methods run back to back; {load}."
    yield "Cells give the mean ± the standard deviation over the draws. The best of each row is bold."


def _images(subjects: Sequence[Subject], facts: Mapping[str, Facts]) -> str:
    rows = []
    for subject in subjects:
        known = facts[subject.name]
        truth = subject.truth.name if subject.truth else "exact" if subject.has_truth else f"{STAND_IN} when clean"
        rows.append([markdown_text(cell) for cell in (subject.name, known.size, known.scale, known.classes, truth)])
    return markdown_table(["image", "size", "0..1 stands for", "classes", "truth"], rows)


def _methods(trials: Sequence[Trial]) -> str:
    rows = []
    for own in by_method(trials).values():
        entrant = own[0].entrant
        source = f"SHA-256 {entrant.own.digest[:12]}" if entrant.own else METHODS[entrant.algo].paper
        rows.append([_name(entrant), markdown_text(source), markdown_text(_parameters(own))])
    notes = (
        "`levels=0` iterates on every pixel at full size, as published. The c-means variants share one start for a "
        "draw unless their `init` differs; frfcm and sffcm start from the data that they have preprocessed. "
        "Unless given, the kernel width `sigma` is taken from the noisy image. "
        "`results.csv` has each parameter that varies with the draw.\n"
    )
    if any(_reconstructed(trial.entrant) for trial in trials):
        notes += "\n† Reconstructed from its paper's prose: the authors' own code may score differently.\n"
    return f"{markdown_table(['method', 'source', 'parameters'], rows)}\n{notes}"


def _parameters(trials: Sequence[Trial]) -> str:
    used = [{"clusters": trial.figures["clusters"], **trial.figures["parameters"]} for trial in trials if trial.figures]
    return ", ".join(
        f"{name}={value}" if all(other.get(name) == value for other in used) else f"{name} varies"
        for name, value in (used[0] if used else trials[0].entrant.given).items()
        if name in trials[0].entrant.given or (value is not None and value is not False)
    )


def _table(measure: Measure, trials: Sequence[Trial]) -> str:
    rows = []
    for (image, noise), case in grouped(trials, lambda trial: (trial.case.subject.name, trial.case.noise)).items():
        methods = by_method(case).values()
        best = measure.best([measure.mean(own) for own in methods if not failures(own)] or [math.nan])
        rows.append([markdown_text(image), str(noise), *(_cell(measure, own, best) for own in methods)])
    return markdown_table(["image", "noise", *(_name(own[0].entrant) for own in by_method(trials).values())], rows)


def _cell(measure: Measure, trials: Sequence[Trial], best: float) -> str:
    failed, mean, spread = failures(trials), measure.text(measure.mean(trials)), measure.spread(trials)
    if failed == len(trials):
        return "failed"
    text = f"**{mean}**" if mean == measure.text(best) and not failed else mean
    text += "" if math.isnan(spread) else f" ± {measure.text(spread)}"
    return f"{text} ({failed} failed)" if failed else text


def _name(entrant: Entrant) -> str:
    return markdown_text(entrant.label) + (" †" if _reconstructed(entrant) else "")


def _reconstructed(entrant: Entrant) -> bool:
    return not entrant.own and METHODS[entrant.algo].reconstructed
