"""summary.md: the ranking, the averaged table, the conditions of a sweep, and each score's table by image."""

import math
import platform
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from segclust import __version__
from segclust.bench.averages import Averages, TableCell, capitalised, compared
from segclust.bench.noise import KINDS
from segclust.bench.parameter_grid import Algorithm
from segclust.bench.references import STAND_IN, BenchImage, ImageSummary
from segclust.bench.results import (
    ACCURACY,
    DICE,
    PSNR,
    SCORES,
    TIME,
    ScoreColumn,
    by_case,
    by_method,
    deviation,
    failures,
)
from segclust.bench.significance import Ranking
from segclust.bench.sweep import MethodRun, NoiseSweep
from segclust.io.text import markdown_table, markdown_text

STATISTICS = (
    "A case is one image under one noise, with its repeats averaged. The interval is Student's, over the cases. "
    "p is from Wilcoxon's two-sided signed-rank test against the best mean, with Holm's correction."
)


def summary(
    sweep: NoiseSweep,
    summaries: Mapping[str, ImageSummary],
    trials: Sequence[MethodRun],
    ranking: Ranking,
    averages: Averages,
    load: str,
) -> str:
    """Write the summary in Markdown. `load` says how many draws ran at once."""
    sections = {
        "Ranking": _ranking(ranking),
        "Averaged over the images": _averages(averages),
        "Conditions": _bullets(_conditions(sweep, load)),
        "Images": _images(sweep.items, summaries),
        "Methods": _methods(trials),
        **{capitalised(score.title): _by_image(score, trials) for score in SCORES.values() if score.values(trials)},
        "Warnings": _bullets(map(markdown_text, warning_lines(trials))),
        "Failures": _bullets(map(markdown_text, failure_lines(trials))),
    }
    return "# Comparison of methods\n" + "".join(f"\n## {title}\n\n{text}" for title, text in sections.items() if text)


def ranking_rows(ranking: Ranking) -> list[list[str]]:
    """A header, then a row for each method, best first. Columns that say nothing are left out."""
    first = ranking.score
    others = [score for score in (ACCURACY, DICE, PSNR, TIME) if score is not first]
    rows = [["method", first.title, "95% interval", "mean rank", "p", *(score.title for score in others), "failed"]]
    for standing in ranking.standings:
        interval = " to ".join(map(first.text, standing.interval)).replace("- to -", "-")
        rank = "-" if math.isnan(standing.mean_rank) else f"{standing.mean_rank:.2f}"
        means = [score.text(score.mean(standing.trials)) for score in others]
        failed = str(failures(standing.trials) or "-")
        rows.append(
            [standing.algorithm.label, first.text(standing.mean), interval, rank, standing.p_text, *means, failed]
        )
    kept = [k for k in range(len(rows[0])) if not k or any(cells[k] != "-" for cells in rows[1:])]
    return [[cells[k] for k in kept] for cells in rows]


def ranking_notes(ranking: Ranking) -> list[str]:
    notes = []
    if ranking.note:
        notes.append(f"No p-values; {ranking.note}. Add images or levels of noise.")
    if any(failures(standing.trials) for standing in ranking.standings):
        notes.append(f"In {ranking.score.title}, a failure counts as the worst score; other means leave it out.")
    return notes


def truth_notes(sweep: NoiseSweep) -> list[str]:
    if all(item.has_truth for item in sweep.items):
        return []
    if not any(noise.kinds for noise in sweep.noises):
        return ["There is no --truth and no noise, so the scores that need a truth are empty."]
    return [
        f"There is no --truth, so accuracy is measured against the labels that {STAND_IN} gives the clean image. "
        "It shows how well a method withstands the noise, not whether those classes are right."
    ]


def warning_lines(trials: Sequence[MethodRun]) -> Iterator[str]:
    warned = Counter((trial.algorithm.label, text) for trial in trials for text in trial.warnings)
    return (f"{label}, on {count} draw(s): {text}" for (label, text), count in warned.items())


def failure_lines(trials: Sequence[MethodRun]) -> Iterator[str]:
    for label, own in by_method(trials).items():
        if failed := [trial for trial in own if trial.error]:
            draw = failed[0].draw
            yield (
                f"{label} failed on {len(failed)} of {len(own)} cases, first on {draw.item.name} with noise "
                f"{draw.noise}: {failed[0].error}"
            )


def _ranking(ranking: Ranking) -> str:
    header, *rows = ranking_rows(ranking)
    named = ([_name(standing.algorithm), *cells[1:]] for standing, cells in zip(ranking.standings, rows, strict=True))
    notes = " ".join([STATISTICS, *ranking_notes(ranking)])
    return f"Means over {ranking.cases} case(s), best first.\n\n{markdown_table(header, named)}\n{notes}\n"


def _averages(table: Averages) -> str:
    rows = []
    for heading, block in table.blocks.items():
        rows.append([f"*{capitalised(heading)}*", *[""] * len(table.algorithms)])
        rows += [[name, *map(_bold_if_best, cells)] for name, cells in block.items()]
    return "The best of each row is bold.\n\n" + markdown_table(["", *map(_name, table.algorithms)], rows)


def _conditions(sweep: NoiseSweep, load: str) -> Iterator[str]:
    yield f"segclust {__version__}, NumPy {np.__version__}, Python {platform.python_version()}, {platform.machine()}."
    yield f"Seed {sweep.seed}; {sweep.repeats} draw(s) of each image and noise. Every method gets the same draws."
    if kinds := dict.fromkeys(kind for noise in sweep.noises for kind in noise.kinds):
        levels = "; ".join(f"{kind}, {KINDS[kind].level_means}" for kind in kinds)
        yield f"Noise is added on a 0..1 scale, clipped to it, and stored in the image's own type. Levels: {levels}."
    yield "Accuracy, Dice and kappa are under the one-to-one matching of labels to true classes with most right pixels."
    yield from (f"**{note}**" for note in truth_notes(sweep))
    if ignored := sorted({value for item in sweep.items for value in item.ignore}):
        yield f"Truth values left out of the scores: {', '.join(map(str, ignored))}."
    yield "The Xie-Beni index has exponent 2, and as centres the input's means weighted by the squared memberships."
    yield f"PSNR compares the image of class centres with the clean image. A draw counts as at most {PSNR.most} dB."
    if not all(algorithm.built_in for algorithm in sweep.algorithms):
        yield "For a baseline or a method from a file, those centres are the means of its input over its classes."
    yield f"Time is wall time on one thread, without reading or scoring. A draw's methods run back to back; {load}."
    yield "The tables for each image give the mean ± the standard deviation over the draws."


def _images(items: Sequence[BenchImage], summaries: Mapping[str, ImageSummary]) -> str:
    rows = []
    for item in items:
        known = summaries[item.name]
        truth = item.truth.name if item.truth else "exact" if item.has_truth else f"{STAND_IN} when clean"
        rows.append([markdown_text(cell) for cell in (item.name, known.size, known.scale, known.classes, truth)])
    return markdown_table(["image", "size", "0..1 stands for", "classes", "truth"], rows)


def _methods(trials: Sequence[MethodRun]) -> str:
    rows = [
        [_name(own[0].algorithm), markdown_text(own[0].algorithm.source), markdown_text(_parameters(own))]
        for own in by_method(trials).values()
    ]
    notes = (
        "`levels=0` iterates on every pixel at full size, as published. The c-means variants share one start for a "
        "draw unless their `init` differs; frfcm and sffcm start from the data that they have preprocessed. "
        "Unless given, the kernel width `sigma` is taken from the noisy image. "
        "`results.csv` has each parameter that varies with the draw.\n"
    )
    if any(trial.algorithm.reconstructed for trial in trials):
        notes += "\n† Reconstructed from its paper's prose: the authors' own code may score differently.\n"
    return f"{markdown_table(['method', 'source', 'parameters'], rows)}\n{notes}"


def _parameters(trials: Sequence[MethodRun]) -> str:
    used = [{"clusters": trial.figures["clusters"], **trial.figures["parameters"]} for trial in trials if trial.figures]
    return ", ".join(
        f"{name}={value}" if all(other.get(name) == value for other in used) else f"{name} varies"
        for name, value in (used[0] if used else trials[0].algorithm.given).items()
        if name in trials[0].algorithm.given or (value is not None and value is not False)
    )


def _by_image(score: ScoreColumn, trials: Sequence[MethodRun]) -> str:
    rows = []
    for (image, noise), case in by_case(trials).items():
        spreads = (math.nan if failures(own) else deviation(score.values(own)) for own in by_method(case).values())
        texts = [
            _bold_if_best(cell) + ("" if math.isnan(spread) else f" ± {score.text(spread)}")
            for cell, spread in zip(compared(score, case), spreads, strict=True)
        ]
        rows.append([markdown_text(image), noise, *texts])
    return markdown_table(["image", "noise", *(_name(own[0].algorithm) for own in by_method(trials).values())], rows)


def _bullets(lines: Iterable[str]) -> str:
    return "".join(f"- {line}\n" for line in lines)


def _bold_if_best(cell: TableCell) -> str:
    return f"**{cell.text}**" if cell.best else cell.text


def _name(algorithm: Algorithm) -> str:
    return markdown_text(algorithm.label) + (" †" if algorithm.reconstructed else "")
