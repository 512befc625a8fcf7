"""Built-in images whose true classes are known exactly. Each gives its 8-bit picture and its classes, from 1."""

from collections.abc import Sequence

import numpy as np

from segclust.core.image import Array


def disc() -> tuple[Array, Array]:
    """80 x 80, grey: two halves, a disc, and bars 2 and 3 pixels wide that too much smoothing wipes out."""
    y, x = np.ogrid[:80, :80]
    classes = np.where(np.hypot(x - 40, y - 40) < 20, 3, 1 + (x >= 40))
    classes[6:8, 4:36] = 3
    classes[70:73, 44:76] = 1
    return _painted(classes, [[51], [128], [204]])


def ellipses() -> tuple[Array, Array]:
    """256 x 256, grey: large regions, after the first synthetic image of Lei et al. 2018."""
    y, x = np.ogrid[:256, :256]
    classes = np.full((256, 256), 3)
    classes[np.hypot(x / 82, (y - 242) / 144) <= 1] = 2
    classes[np.hypot((x - 248) / 120, (y - 235) / 212) <= 1] = 1
    return _painted(classes, [[0], [85], [170]])


def rings() -> tuple[Array, Array]:
    """96 x 96, four colours of like brightness: rings that narrow outwards, over a wavy border."""
    y, x = np.ogrid[:96, :96]
    radius = np.hypot(x - 48, y - 48)
    ground = np.where(y < 48 + 12 * np.sin(x / 6), 1, 2)
    return _painted(
        np.where(radius < 36, np.where(radius**2 // 324 % 2, 3, 4), ground),
        [[60, 90, 170], [170, 70, 70], [70, 150, 80], [190, 170, 80]],
    )


def _painted(classes: Array, colours: Sequence[Sequence[int]]) -> tuple[Array, Array]:
    return np.array(colours, np.uint8)[classes - 1], classes.astype(np.uint8)


PHANTOMS = {"disc": disc, "ellipses": ellipses, "rings": rings}
