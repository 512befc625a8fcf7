"""Write the pictures in sample_images/, from scikit-image's free samples and from seeded random numbers."""

from pathlib import Path

import cv2
import imageio.v3 as iio
import numpy as np
from recipe_samples import to_bytes, write_all
from skimage import data

FOLDER = Path(__file__).resolve().parents[1] / "sample_images"
SIDE = 320


def regions(generator, classes, smooth):
    fields = [cv2.GaussianBlur(generator.normal(size=(SIDE, SIDE)), (0, 0), smooth) for _ in range(classes)]
    return np.argmax(fields, axis=0).astype(np.uint8)


def phases(generator):
    """Three phases of a material, under Gaussian noise and a few impulses."""
    truth = regions(generator, 3, 11)
    clean = np.array([60, 125, 190])[truth]
    noisy = clean + generator.normal(0, 36, truth.shape)
    hit = generator.random(truth.shape) < 0.04
    noisy[hit] = generator.choice([0, 255], hit.sum())
    return {"phases": to_bytes(noisy), "phases_clean": to_bytes(clean), "phases_truth": truth + 1}


def textures():
    """Brick, grass and gravel with the same mean and spread."""
    y, x = np.indices((SIDE, SIDE))
    truth = np.where(np.hypot(y - 160, x - 160) < 85, 2, x > 160 + 25 * np.sin(y / 40)).astype(np.uint8)
    layers = [picture[:SIDE, :SIDE].astype(float) for picture in (data.grass(), data.gravel(), data.brick())]
    mosaic = np.choose(truth, [128 + 36 * (layer - layer.mean()) / layer.std() for layer in layers])
    return {"textures": to_bytes(mosaic), "textures_truth": truth + 1}


def coffee():
    """A photograph, with strokes on the cup and saucer (1) and on the table (2)."""
    picture = cv2.resize(data.coffee(), (450, 300), interpolation=cv2.INTER_AREA)
    marks = np.zeros(picture.shape[:2], np.uint8)
    strokes = [
        (1, [(150, 50), (215, 25), (290, 60), (215, 110), (200, 170), (150, 215), (90, 200), (100, 130)]),
        (1, [(190, 255), (260, 240), (325, 200), (330, 130)]),
        (2, [(20, 280), (25, 30), (110, 15)]),
        (2, [(340, 20), (425, 40), (420, 270), (340, 285)]),
        (2, [(60, 275), (100, 285), (150, 294)]),
    ]
    for value, points in strokes:
        cv2.polylines(marks, [np.array(points)], False, value, 4)
    return {"coffee": picture, "coffee_marks": marks}


def main():
    stained = cv2.resize(data.immunohistochemistry(), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    pictures = {**phases(np.random.default_rng(7)), **textures(), **coffee(), "coins": data.coins(), "tissue": stained}
    for name, picture in pictures.items():
        iio.imwrite(FOLDER / f"{name}.png", picture, optimize=True)
    write_all(FOLDER)


if __name__ == "__main__":
    main()
