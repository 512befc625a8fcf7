"""The colours of classes, the same in every picture."""

import colorsys
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

UNSEGMENTED = "1b1d22"
# Paul Tol's "muted" and Okabe and Ito's colours, which colour-blind people can tell apart. Dark and light alternate.
DISTINCT = ("332288", "44aa99", "f0d264", "cc6677", "88ccee", "117733", "e69f00", "882255", "dddddd", "0072b2")
GOLDEN_TURN = 0.618034  # of the hue circle: each new hue falls far from all the earlier ones


@cache
def class_colours(classes: int) -> NDArray[np.uint8]:
    """(classes + 1, 3) RGB, read-only. Row 0 is "not segmented"; row k is the k-th class, however many there are."""
    named = [tuple(bytes.fromhex(code)) for code in (UNSEGMENTED, *DISTINCT[:classes])]
    generated = [_generated(k) for k in range(classes - len(DISTINCT))]
    colours = np.array(named + generated, np.uint8)
    colours.flags.writeable = False
    return colours


def label_colours(
    values: Iterable[int], own: Mapping[int, tuple[int, ...]] | None = None
) -> dict[int, tuple[int, ...]]:
    """The colour of each label: its `own`, or else that of its rank."""
    labels = [int(value) for value in values]
    return dict(zip(labels, map(tuple, class_colours(len(labels))[1:].tolist()), strict=True)) | dict(own or {})


def _generated(k: int) -> tuple[int, ...]:
    saturation, value = ((0.75, 0.85), (0.40, 0.95), (0.65, 0.60))[k % 3]
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(k * GOLDEN_TURN % 1, saturation, value))
