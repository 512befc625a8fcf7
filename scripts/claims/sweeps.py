"""What the claims about noise share: a sweep as `segclust bench` runs it, without the files."""

from collections.abc import Sequence
from pathlib import Path

import click

from segclust.bench.noise import parse_noise
from segclust.bench.parameter_grid import Lists, expand_grid
from segclust.bench.references import BenchImage
from segclust.bench.results import grouped
from segclust.bench.sweep import MethodRun, NoiseSweep, trials_of
from segclust.cli.messages import progress
from segclust.core.errors import SegclustError
from segclust.parallel.workers import workers

SAMPLES = Path(__file__).resolve().parents[2] / "sample_images"

repeats = click.option("--repeats", type=click.IntRange(1), default=5, show_default=True, help="Draws of each noise.")
jobs = click.option("-j", "--jobs", type=click.IntRange(1), help="Cores to use.  [default: all]")


def measure(
    items: Sequence[BenchImage],
    methods: Sequence[str],
    noises: Sequence[str],
    repeats: int,
    jobs: int | None,
    lists: Lists | None = None,
) -> dict[tuple[str, str, str], list[MethodRun]]:
    """The trials of each image, noise (spelt as in `noises`) and method."""
    spelling = {noise: text for text in noises for noise in parse_noise(text)}
    sweep = NoiseSweep(items, list(spelling), expand_grid(methods, lists or {}), repeats)
    with workers(jobs, processes=True) as pool:
        trials = trials_of(progress(sweep.run(pool), len(sweep.draws), "draw"))
    if failed := next((trial for trial in trials if trial.error), None):
        raise SegclustError(f"{failed.algorithm.label} failed: {failed.error}")
    return grouped(trials, lambda trial: (trial.draw.item.name, spelling[trial.draw.noise], trial.algorithm.label))
