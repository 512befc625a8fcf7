"""Lei et al. 2018, Table V: FCM and FRFCM on the Berkeley segmentation data set."""

from pathlib import Path
from typing import cast

import click
import numpy as np

from claims import show_claim, show_table, sweeps
from segclust.batch.companions import Companions
from segclust.batch.inputs import images_in, key_of
from segclust.bench.evaluation import truth_scores
from segclust.bench.references import BenchImage
from segclust.cli.messages import progress
from segclust.core.errors import SegclustError
from segclust.parallel.workers import workers
from segclust.segmentation.settings import Settings

SCORES = ("pri", "covering", "vi")
PUBLISHED = {"fcm": (0.72, 0.39, 3.15), "frfcm": (0.76, 0.46, 2.59)}
COUNTS = range(2, 7)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("images", type=FOLDER)
@click.argument("truths", type=FOLDER)
@sweeps.jobs
def command(images: Path, truths: Path, jobs: int | None) -> None:
    """FCM and FRFCM on photographs.

    TRUTHS holds a TIFF for each of the IMAGES, with one person's regions on each page.
    """
    of = Companions(truths, "truth").of
    items = [BenchImage(path.name, path, truth=cast(Path, of(key_of(path, images)))) for path in images_in(images)]
    if not items:
        raise SegclustError(f"{images}: there are no images in this folder. Check the path.")
    with workers(jobs, processes=True) as pool:
        means = np.mean(list(progress(pool.map(_best_scores, items), len(items))), axis=0)
    rows = [
        [method, *(f"{ours:.2f} ({theirs:.2f})" for ours, theirs in zip(row, PUBLISHED[method], strict=True))]
        for method, row in zip(PUBLISHED, means, strict=True)
    ]
    title = f"{len(items)} images, each at its count from {COUNTS[0]} to {COUNTS[-1]} of best PRI (published)"
    show_table(title, ["method", "PRI", "covering", "VI"], rows)
    pri, covering, vi = means[1] - means[0]
    show_claim(
        "FRFCM beats FCM on all three scores.",
        f"PRI {pri:+.3f}, covering {covering:+.3f}, VI {vi:+.3f} bits.",
        pri > 0 and covering > 0 and vi < 0,
    )


def _best_scores(item: BenchImage) -> list[list[float]]:
    reference = item.load()

    def scores(method: str, count: int) -> list[float]:
        found = truth_scores(reference.segment(reference.clean.values, Settings(method, count)).labels, reference)
        return [found[name] for name in SCORES]

    return [max(scores(method, count) for count in COUNTS) for method in PUBLISHED]
