"""How often the automatic count is right, on 256 x 256 phantoms of 2 to 6 classes: figures of docs/methods.md."""

from itertools import product

import cv2
import numpy as np

import segclust

DRAWS = 4


def phantom(classes, channels, sd, lead, generator):
    """Smooth random regions. `lead` makes their sizes unequal. Colours are drawn at random, so some lie close."""
    fields = np.array([cv2.GaussianBlur(generator.normal(size=(256, 256)), (0, 0), 9) for _ in range(classes)])
    truth = (fields / fields.std() + generator.permutation(np.linspace(0, lead, classes))[:, None, None]).argmax(0)
    greys = np.linspace(0.2, 0.8, classes)[:, None] + generator.uniform(-0.02, 0.02, (classes, 1))
    clean = (greys if channels == 1 else generator.uniform(0.15, 0.85, (classes, 3)))[truth]
    return np.rint(255 * (clean + generator.normal(0, sd, clean.shape)).clip(0, 1)).astype(np.uint8)


def right(algo, channels, sds, lead, draws):
    generator = np.random.default_rng(2027)
    found = [
        len(segclust.segment(phantom(classes, channels, sd, lead, generator), algo=algo, channel_axis=-1).centres)
        == classes
        for classes, sd, _ in product(range(2, 7), sds, range(draws))
    ]
    return f"{sum(found)} of {len(found)}"


def table(_):
    yield "phantoms", "right"
    kinds, leads = {"grey": 1, "colour": 3}, {"equal": 0, "unequal": 1.5}
    for (kind, channels), (sizes, lead) in product(kinds.items(), leads.items()):
        yield f"-c auto, {kind}, {sizes} sizes", right("hcm", channels, (0.03, 0.055, 0.08), lead, DRAWS)
    yield "auto, grey", right("auto", 1, (0.03, 0.055, 0.08), 1.5, DRAWS)
    yield "mrkfcm, colour, equal sizes, sd 0.03", right("mrkfcm", 3, (0.03,), 0, 3 * DRAWS)
