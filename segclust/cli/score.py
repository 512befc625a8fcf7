"""`segclust score`"""

from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from segclust.cli import messages, options
from segclust.cli.columns import aligned
from segclust.cli.confusion_text import class_titles, one_confusion, summed_confusion
from segclust.core.errors import list_text
from segclust.io.text import json_text

HEADINGS = {"accuracy": "accuracy", "ari": "ARI", "kappa": "kappa", "pri": "PRI", "vi": "VI", "covering": "covering"}
MOST_LISTED = 20


@click.command("score")
@click.argument("labels", type=options.EXISTING_PATH)
@click.argument("truth", type=options.EXISTING_PATH)
@options.ignore
@options.class_field
@click.option("--zero-is-class", is_flag=True, help="Score label 0 too, for programs that number classes from 0.")
@click.option("--no-match", is_flag=True, help="A label is right only if it equals the truth's value, as with --marks.")
@options.jobs
@options.as_json
def command(
    labels: Path,
    truth: Path,
    ignore: tuple[int, ...],
    class_field: str | None,
    zero_is_class: bool,
    no_match: bool,
    jobs: int | None,
    as_json: bool,
) -> None:
    """Compare LABELS with TRUTH: two files, or two folders matched by relative path and stem.

    Every truth value is a class. Pixels labelled 0 are left out and counted. A truth may be grey, a palette,
    colours, GeoJSON shapes, or a multi-page TIFF with one person's truth a page, over which the scores are averaged.

    \b
      segclust score segclust_out/auto/scan_labels.png scan_truth.png
      segclust score segclust_out/auto truths/ --ignore 0 --json
    """
    from segclust.batch.scoring import pair_up, score_pair
    from segclust.parallel.workers import workers

    pairing, scored = pair_up(labels, truth), []
    unlabelled = None if zero_is_class else 0
    work = partial(score_pair, ignore=ignore, match=not no_match, unlabelled=unlabelled, class_field=class_field)
    with workers(jobs) as pool:
        for line in messages.progress(pool.map(work, pairing.pairs), len(pairing.pairs)):
            if as_json:
                messages.echo(json_text(line))
            if line["status"] == "ok":
                scored.append(line)
            else:
                named = line["error"].startswith((str(line["input"]), str(line["truth"])))
                messages.error(line["error"] if named else f"{line['input']}: {line['error']}")
    if scored and not as_json:
        messages.echo(_one_map(scored[0]) if len(scored) == 1 else _many_maps(scored, labels))
    for path in pairing.without_truth if as_json else ():
        messages.echo(json_text({"input": path, "status": "failed", "error": f"there is no truth for it in {truth}"}))
    _report_unmatched(pairing.without_truth, "truth", truth)
    _report_unmatched(pairing.without_labels, "labels", labels)
    if len(scored) < len(pairing.pairs) or pairing.without_truth or pairing.without_labels:
        raise click.exceptions.Exit(1)


def _one_map(scores: dict[str, Any]) -> str:
    rows = [(heading, f"{scores[name]:.4f}") for name, heading in HEADINGS.items()]
    dice = zip(class_titles(scores), scores["dice"], strict=True)
    rows += [(f"Dice of {title}", f"{figure:.4f}") for title, figure in dice][:MOST_LISTED]
    notes = [_pixel_counts([scores])]
    if (matrix := one_confusion(scores)) is None:
        notes.append(f"--json gives the Dice, precision and recall of all {len(scores['dice'])} classes.")
    if scores["truths"] > 1:
        notes.append(f"Each figure is the mean over {scores['truths']} truths.")
    return "\n\n".join(filter(None, [aligned(rows), matrix, "\n".join(notes)]))


def _many_maps(scored: list[dict[str, Any]], folder: Path) -> str:
    figures = [[*(scores[name] for name in HEADINGS), fmean(scores["dice"])] for scores in scored]
    figures.append([fmean(column) for column in zip(*figures, strict=True)])
    names = [*(str(scores["input"].relative_to(folder)) for scores in scored), f"mean of {len(scored)}"]
    rows = [[name, *(f"{figure:.4f}" for figure in row)] for name, row in zip(names, figures, strict=True)]
    table = aligned([["", *HEADINGS.values(), "mean Dice"], *rows])
    return "\n\n".join(filter(None, [table, summed_confusion(scored), _pixel_counts(scored)]))


def _pixel_counts(scored: list[dict[str, Any]]) -> str:
    kept, unlabelled, ignored = (
        sum(scores[f"{kind}_pixels"] for scores in scored) for kind in ("scored", "unlabelled", "ignored")
    )
    hint = " If 0 is a class in your labels, give --zero-is-class." if unlabelled else ""
    return f"{kept:,} pixels scored. Left out: {unlabelled:,} labelled 0, {ignored:,} ignored.{hint}"


def _report_unmatched(paths: list[Path], missing: str, folder: Path) -> None:
    if paths:
        messages.error(
            f"{list_text(paths, MOST_LISTED)}: no {missing} in {folder}. "
            "Give each pair the same relative path and stem; the endings _labels and _truth are allowed."
        )
