"""The error of the texture features, with the default method: the table of docs/features.md."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
from skimage.data import brick, grass, gravel

import segclust
from segclust.core.image import Array

Case = tuple[Array, Array]  # a picture and its truth

FEATURES = ("glcm", "wavelet", "texture")
TEXTURES = (brick(), grass(), gravel(), brick().T)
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


def row(title: str, cases: list[Case]) -> tuple[str, ...]:
    cells = []
    for name in FEATURES:
        found = ((segclust.segment(x, len(np.unique(truth)), features=name).labels, truth) for x, truth in cases)
        errors = [100 * (1 - segclust.score(labels, 1 + truth)["accuracy"]) for labels, truth in found]
        cells.append(f"{np.mean(errors):.1f} ({max(errors):.1f})")
    right = sum(len(segclust.segment(x, features="texture").centres) == len(np.unique(truth)) for x, truth in cases)
    return title, *cells, f"{right} of {len(cases)}"


def table(data: Path | None) -> Iterator[tuple[str, ...]]:
    yield "pictures", "`glcm`", "`wavelet`", "`texture`", "`texture` finds the count"
    yield row("two textures side by side, 128 to 512 pixels", list(pairs()))
    yield row("2 to 4 textures in Voronoi cells, 512 pixels", list(voronoi_mosaics(1)))
    yield row("the same, magnified to 1024 pixels", list(voronoi_mosaics(2)))
    if data:
        yield row("Outex, 5 textures, 512 pixels", list(outex_mosaics(data / "texture_outex")))
