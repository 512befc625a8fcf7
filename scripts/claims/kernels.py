"""The claims made for KFCM_S against FCM and FCM_S, at a noise level of 0.05."""

from statistics import fmean

import click

from claims import show_claim, show_table, sweeps
from segclust.bench.phantoms import PHANTOMS
from segclust.bench.references import phantom
from segclust.bench.results import PSNR

METHODS = ("fcm", "fcm_s", "kfcm_s")
NOISES = ("gaussian:0.05", "saltpepper:0.05")
CLAIMED_GAIN = 0.10


@click.command()
@sweeps.repeats
@sweeps.jobs
def command(repeats: int, jobs: int | None) -> None:
    """The PSNR of KFCM_S."""
    trials = sweeps.measure([phantom(name) for name in PHANTOMS], METHODS, NOISES, repeats, jobs)
    cases = [(name, noise) for noise in NOISES for name in PHANTOMS]
    decibels = {case: [PSNR.mean(trials[*case, method]) for method in METHODS] for case in cases}
    rows = [
        [*case, *(f"{value:.1f}" for value in row), f"{row[2] / row[0] - 1:+.0%}"] for case, row in decibels.items()
    ]
    title = f"PSNR in dB against the clean image, mean of {repeats} draws"
    show_table(title, ["phantom", "noise", *METHODS, "kfcm_s over fcm"], rows)
    for noise in NOISES:
        plain, spatial, kernel = map(fmean, zip(*(decibels[name, noise] for name in PHANTOMS), strict=True))
        show_claim(
            f"With {noise}, KFCM_S has about {CLAIMED_GAIN:.0%} more PSNR than FCM.",
            f"{kernel:.1f} against {plain:.1f} dB over the phantoms, {kernel / plain - 1:+.0%}.",
            kernel >= (1 + CLAIMED_GAIN) * plain,
        )
        show_claim(f"With {noise}, it beats FCM_S.", f"{kernel:.1f} against {spatial:.1f} dB.", kernel > spatial)
