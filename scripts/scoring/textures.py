"""Measure the error of the texture features, with the default method, and print the table of docs/features.md.

OUTEX is an optional folder of Outex_US_00000 mosaics: images/*.png, and their one layout as truth.png.
"""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import click
import cv2
import numpy as np
from skimage import data

import segclust
from segclust.core.image import Array
from segclust.scores.agreement import agreement
from segclust.scores.contingency import Contingency

Case = tuple[Array, Array]  # a picture and its truth

FEATURES = ("glcm", "wavelet", "texture")
TEXTURES = (data.brick(), data.grass(), data.gravel(), data.brick().T)
MOSAICS = 12


def mosaic(truth: Array, textures: list[Array]) -> Case:
    """Every region gets the same mean and variance."""
    picture = np.zeros(truth.shape)
    for label, texture in enumerate(textures):
        values = texture[: truth.shape[0], : truth.shape[1]][truth == label]
        picture[truth == label] = (values - values.mean()) / values.std()
    return np.clip(128 + 30 * picture, 0, 255).astype(np.uint8), truth


def pairs() -> Iterator[Case]:
    for side in (128, 256, 512):
        for pair in combinations(TEXTURES[:3], 2):
            yield mosaic(np.tile(np.arange(side) * 2 // side, (side, 1)), list(pair))


def voronoi_mosaics(magnification: int) -> Iterator[Case]:
    generator = np.random.default_rng(2024)
    for index in range(MOSAICS):
        count = 2 + index % 3
        seeds = generator.uniform(0, 512, (2 * count, 2, 1, 1))
        truth = np.square(np.mgrid[:512, :512] - seeds).sum(axis=1).argmin(axis=0) % count
        picture, _ = mosaic(truth, [TEXTURES[k] for k in generator.permutation(len(TEXTURES))[:count]])
        picture = cv2.resize(picture, None, fx=magnification, fy=magnification, interpolation=cv2.INTER_CUBIC)
        yield picture, truth.repeat(magnification, 0).repeat(magnification, 1)


def outex_mosaics(folder: Path) -> Iterator[Case]:
    truth = cv2.imread(str(folder / "truth.png"), cv2.IMREAD_GRAYSCALE)
    for path in sorted(folder.glob("images/*.png")):
        yield cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), truth


def row(title: str, cases: list[Case]) -> str:
    cells = []
    for name in FEATURES:
        found = ((segclust.segment(x, len(np.unique(truth)), features=name).labels, truth) for x, truth in cases)
        errors = [100 * (1 - agreement([Contingency.count(labels, truth)])["accuracy"]) for labels, truth in found]
        cells.append(f"{np.mean(errors):.1f} ({max(errors):.1f})")
    right = sum(len(segclust.segment(x, features="texture").centres) == len(np.unique(truth)) for x, truth in cases)
    return f"| {title} | {' | '.join(cells)} | {right} of {len(cases)} |"


@click.command(help=__doc__)
@click.argument("outex", type=click.Path(exists=True, file_okay=False, path_type=Path), required=False)
def measure(outex: Path | None) -> None:
    click.echo("| pictures | `glcm` | `wavelet` | `texture` | `texture` finds the count |\n|---|---|---|---|---|")
    click.echo(row("two textures side by side, 128 to 512 pixels", list(pairs())))
    click.echo(row("2 to 4 textures in Voronoi cells, 512 pixels", list(voronoi_mosaics(1))))
    click.echo(row("the same, magnified to 1024 pixels", list(voronoi_mosaics(2))))
    if outex:
        click.echo(row("Outex, 5 textures, 512 pixels", list(outex_mosaics(outex))))


if __name__ == "__main__":
    measure()
