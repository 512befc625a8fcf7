"""The claims made for kernel density starts and the automatic class count of multiresolution KFCM."""

from itertools import islice

import click
import numpy as np

import segclust
from claims import show_claim, show_table, sweeps
from segclust.bench.noise import parse_noise
from segclust.bench.phantoms import PHANTOMS
from segclust.bench.references import phantom
from segclust.clustering.density import MOST_POINTS, WIDE, density_peaks
from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.io import read_image

PEAKS = 8
NOISE = parse_noise("gaussian:0.005")[0]
PICTURES = ("coffee.png", "tissue.png")
COMPARED = 3  # steps at each end


@click.command()
def command() -> None:
    """Density peaks and the automatic class count."""
    images = {name: phantom(name).noisy(phantom(name).load(), NOISE, seed=0, repeat=1) for name in PHANTOMS}
    true = {name: phantom(name).load().classes for name in PHANTOMS}
    found = {name: len(segclust.segment(images[name], algo="mrkfcm", channel_axis=-1).centres) for name in PHANTOMS}
    images |= {name: read_image(sweeps.SAMPLES / name).values for name in PICTURES}
    heights = {(name, kind): _heights(image, kind) for name, image in images.items() for kind in WIDE}

    rows = [[*case, *(f"{height:.3f}" for height in row)] for case, row in heights.items()]
    title = f"Successive density peaks, as shares of the first (phantoms with {NOISE})"
    show_table(title, ["image", "density", *map(str, range(1, PEAKS + 1))], rows)
    falls = -np.diff([row for (_, kind), row in heights.items() if kind == "kernel"])
    early, late = falls[:, :COMPARED].mean(1), falls[:, -COMPARED:].mean(1)
    show_claim(
        "Successive kernel density peaks level off.",
        f"the first {COMPARED} steps fall by {early.mean():.2f} each and the last {COMPARED} by {late.mean():.2f}.",
        bool((late < early).all()),
    )
    counts = ", ".join(f"{found[name]} of {true[name]} on {name}" for name in PHANTOMS)
    show_claim("Multiresolution KFCM finds the number of classes.", f"it finds {counts}.", found == true)


def _heights(image: Array, kind: str) -> list[float]:
    """0 once no density is left."""
    pixels = image.reshape(-1, image.shape[-1])
    points = pixels[spread(len(pixels), MOST_POINTS)].astype(np.float32)
    heights = [height for _, height in islice(density_peaks(points, kind), PEAKS)]
    return heights + [0.0] * (PEAKS - len(heights))
