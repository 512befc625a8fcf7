"""Lei, Jia, Zhang, He, Meng & Nandi 2018, IEEE Transactions on Fuzzy Systems 26(5), Table III."""

import click

from claims import show_claim, show_table, sweeps
from segclust.bench.references import phantom
from segclust.bench.results import ACCURACY

METHODS = ("fcm", "fcm_s1", "fcm_s2", "enfcm", "fgfcm", "flicm", "kwflicm", "frfcm")
PUBLISHED = {
    "gaussian:0.03": (73.70, 98.47, 98.23, 98.86, 98.88, 99.10, 99.78, 99.78),
    "gaussian:0.05": (67.18, 94.53, 94.20, 97.22, 97.18, 98.17, 99.52, 99.64),
    "gaussian:0.1": (59.67, 80.53, 80.31, 88.17, 87.46, 90.85, 95.45, 99.04),
    "gaussian:0.15": (56.47, 76.39, 75.25, 80.94, 80.46, 79.36, 85.46, 86.61),
    "saltpepper:0.1": (94.28, 94.85, 99.80, 95.70, 98.65, 93.37, 99.97, 99.94),
    "saltpepper:0.2": (83.42, 88.31, 99.60, 86.84, 95.27, 82.01, 86.88, 99.86),
    "saltpepper:0.3": (77.05, 78.42, 98.89, 83.00, 89.29, 71.51, 99.31, 99.78),
    "uniform:0.1": (93.64, 97.05, 99.85, 98.08, 98.88, 96.53, 99.96, 99.93),
    "uniform:0.2": (87.14, 93.09, 99.28, 94.82, 96.64, 90.22, 99.91, 99.88),
    "uniform:0.3": (80.60, 88.30, 97.43, 90.25, 92.58, 80.72, 99.81, 99.79),
}
CLOSE = 1.0  # points of accuracy
HEAVY_ALPHA = 8  # chosen after seeing the shortfall of fcm_s2, to test an explanation of it


@click.command()
@sweeps.repeats
@sweeps.jobs
def command(repeats: int, jobs: int | None) -> None:
    """Eight methods on Lei et al.'s synthetic image."""
    trials = sweeps.measure([phantom("ellipses")], METHODS, list(PUBLISHED), repeats, jobs)
    pairs = {
        noise: [
            (ACCURACY.mean(trials["ellipses", noise, method]), theirs)
            for method, theirs in zip(METHODS, row, strict=True)
        ]
        for noise, row in PUBLISHED.items()
    }
    rows = [[noise, *(f"{ours:.2f} ({theirs:.2f})" for ours, theirs in row)] for noise, row in pairs.items()]
    show_table(f"Accuracy in %, mean of {repeats} draws (published)", ["noise", *METHODS], rows)
    for title, noises in (("Gaussian 3% and 5%", list(pairs)[:2]), ("other", list(pairs)[2:])):
        gaps = [ours - theirs for noise in noises for ours, theirs in pairs[noise]]
        close = sum(abs(gap) <= CLOSE for gap in gaps)
        show_claim(
            f"The {title} rows can be reproduced to a point.",
            f"{close} of {len(gaps)} cells are that close; ours are {min(gaps):+.1f} to {max(gaps):+.1f} points off.",
            close == len(gaps),
        )
    _show_heavier_median(repeats, jobs)


def _show_heavier_median(repeats: int, jobs: int | None) -> None:
    trials = sweeps.measure([phantom("ellipses")], ["fcm_s2"], list(PUBLISHED), repeats, jobs, {"alpha": [HEAVY_ALPHA]})
    column = METHODS.index("fcm_s2")
    gap = max(abs(ACCURACY.mean(own) - PUBLISHED[noise][column]) for (_, noise, _), own in trials.items())
    click.echo(
        f"Not a reproduction: with alpha = {HEAVY_ALPHA}, which we chose afterwards in place of the published 3.8, "
        f"the largest gap in the fcm_s2 column is {gap:.1f} points.\n"
    )
