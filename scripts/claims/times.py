"""The claims about time. Each method runs on one thread, one after another: use an idle machine."""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
import cv2

from claims import show_claim, show_table, sweeps
from segclust.bench.references import BenchImage
from segclust.bench.results import TIME

SIDE = 1024
CLASSES = 4
NOISES = ("gaussian:0.05", "saltpepper:0.05")
CLAIMED_SAVING, LEEWAY = 0.68, 0.05  # the claim is "about", and times are noisy
MUCH_FASTER = 2  # times


@click.command()
@sweeps.repeats
def command(repeats: int) -> None:
    """Time, at equal resolution and with the pyramid."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "coffee.png")
        cv2.imwrite(str(path), cv2.resize(cv2.imread(str(sweeps.SAMPLES / path.name)), (SIDE, SIDE)))
        lists = {f"{method}.levels": [0, "auto"] for method in ("fcm", "fcm_s", "kfcm_s")}
        item = BenchImage("coffee", path, clusters=CLASSES)
        trials = sweeps.measure([item], ("fcm", "fcm_s", "kfcm_s", "mrkfcm"), NOISES, repeats, 1, lists)
    each: dict[str, list[float]] = {}
    for (_, _, label), own in trials.items():
        each.setdefault(label, []).append(median(TIME.values(own)))
    title = f"Median time in ms: coffee.png at {SIDE} x {SIDE}, {CLASSES} classes"
    show_table(
        title, ["method", *NOISES], ([label, *(f"{time:.0f}" for time in times)] for label, times in each.items())
    )

    total = {label: sum(times) for label, times in each.items()}
    for setting, ours, theirs in (
        ("At equal resolution", "kfcm_s levels=0", "fcm levels=0"),
        ("With the pyramid for KFCM_S alone", "kfcm_s levels=auto", "fcm levels=0"),
        ("With the pyramid for both", "kfcm_s levels=auto", "fcm levels=auto"),
    ):
        share = total[ours] / total[theirs]
        claim = f"{setting}, KFCM_S takes about {CLAIMED_SAVING:.0%} less time than FCM."
        show_claim(claim, f"it takes {share:.2f} times as long.", 1 - share >= CLAIMED_SAVING - LEEWAY)
    share = total["kfcm_s levels=0"] / total["fcm_s levels=0"]
    show_claim("At equal resolution, KFCM_S is faster than FCM_S.", f"it takes {share:.2f} times as long.", share < 1)
    gain = total["fcm levels=0"] / total["mrkfcm"]
    show_claim("Multiresolution KFCM is much faster than FCM.", f"it is {gain:.1f} times as fast.", gain >= MUCH_FASTER)
