"""Write docs/results.png: some of scikit-image's free samples, above what the default method makes of them."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from skimage import color, data

import segclust

ROOT = Path(__file__).resolve().parents[1]
COLOURS = np.array([[0.13, 0.15, 0.25], [0.98, 0.78, 0.25]])


def two_classes(picture):
    return COLOURS[2 - segclust.segment(picture, 2, channel_axis=-1 if picture.ndim == 3 else None).labels]


def panels():
    objects = segclust.segment(data.coins(), 2).objects("bright")
    yield f"--objects bright: {objects.count} coins", data.coins(), color.label2rgb(objects.labels, bg_color=COLOURS[0])
    for title, picture in (("stained glands", data.immunohistochemistry()), ("handwriting", data.text()[:, 20:220])):
        yield f"-c 2: {title}", picture, two_classes(picture)
    coffee, marks = (segclust.read(ROOT / f"sample_images/{name}.png").values for name in ("coffee", "coffee_marks"))
    drawn = np.where(marks[..., None] > 0, COLOURS[::-1][marks.astype(int) - 1], coffee / 255)
    labels = segclust.segment(coffee, marks=marks, channel_axis=-1).labels
    yield "--marks: five strokes", drawn, COLOURS[::-1][labels - 1]


def main():
    shown = list(panels())
    widths = [picture.shape[1] / picture.shape[0] for _, picture, _ in shown]
    figure, axes = plt.subplots(2, len(shown), figsize=(10, 4.3), width_ratios=widths, layout="constrained")
    for column, (title, *pictures) in zip(axes.T, shown, strict=True):
        column[0].set_title(title, family="monospace", size=10)
        for panel, picture in zip(column, pictures, strict=True):
            panel.imshow(picture, "gray")
            panel.set_axis_off()
    figure.savefig(ROOT / "docs/results.png", dpi=100)


if __name__ == "__main__":
    main()
