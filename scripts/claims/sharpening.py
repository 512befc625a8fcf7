"""The claims made for KSNRFCM, at a Gaussian noise of variance 0.01."""

from pathlib import Path
from statistics import fmean

import click

from claims import show_claim, show_table, sweeps
from segclust.bench.references import BenchImage, phantom
from segclust.bench.results import ACCURACY

METHODS = ("fcm", "rfcm", "nrfcm", "kgfcm", "ksnrfcm")
NOISE = "gaussian:0.01"
PICTURES = ("coins.png", "coffee.png", "tissue.png")


@click.command()
@click.argument("pictures", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@sweeps.repeats
@sweeps.jobs
def command(pictures: tuple[Path, ...], repeats: int, jobs: int | None) -> None:
    """KSNRFCM's accuracy and entropy.

    PICTURES, by default three of the samples, are each cut into two classes.
    """
    paths = pictures or [sweeps.SAMPLES / name for name in PICTURES]
    names = [str(path) for path in pictures] or PICTURES
    items = [phantom("disc"), *(BenchImage(name, path, clusters=2) for name, path in zip(names, paths, strict=True))]
    trials = sweeps.measure(items, METHODS, [NOISE], repeats, jobs)
    accuracy = {(name, method): ACCURACY.mean(own) for (name, _, method), own in trials.items()}
    entropy = {
        (name, method): fmean(t.figures["entropy_bits"] for t in own) for (name, _, method), own in trials.items()
    }

    rows = [[name, *(f"{entropy[name, m]:.4f} ({accuracy[name, m]:.1f})" for m in METHODS)] for name in names]
    title = f"Entropy in bits (agreement in % with fcm on the clean picture), 2 classes, mean of {repeats} draws"
    show_table(title, ["picture", *METHODS], rows)
    sharp, plain, spatial = (accuracy["disc", method] for method in ("ksnrfcm", "rfcm", "nrfcm"))
    show_claim(
        "KSNRFCM is cleaner than RFCM and NRFCM.",
        f"on the disc phantom it gets {sharp:.1f}% of the pixels right, against {plain:.1f}% and {spatial:.1f}%.",
        sharp > max(plain, spatial),
    )
    wins = sum(max(METHODS, key=lambda method: entropy[name, method]) == "ksnrfcm" for name in names)
    show_claim(
        "KSNRFCM keeps the most detail, judged by entropy.",
        f"its entropy is the highest on {wins} of {len(names)} pictures. Random labels would score 1 bit, the most.",
        wins == len(names),
    )
