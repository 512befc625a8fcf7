"""From picture files to described paintings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import sqrt
from pathlib import Path

import cv2
import numpy as np

from segclust.core.errors import SegclustError, size_text
from segclust.core.image import Array, Block
from segclust.io import open_source

Descriptor = Callable[[Array], Array]

SIDE = 224  # every picture is brought to the area of this square, so that its resolution does not count as style
LONGEST_SIDE = 4 * SIDE
WHITES = (1, 255, 1023, 4095, 16383, 65535)  # floats, and 8 to 16 bits
OVERSHOOT = 1.2  # resampled floats stray a little past white
RESULT_ENDING = "_styles"


@dataclass(frozen=True, eq=False)
class Painting:
    path: Path
    vectors: tuple[Array, ...]  # one for each descriptor
    jpeg: Array  # its thumbnail, compressed so that a large library stays small

    @property
    def thumbnail(self) -> Array:
        return np.asarray(cv2.imdecode(self.jpeg, cv2.IMREAD_COLOR_RGB))


def is_result(path: Path) -> bool:
    """Whether `path` is no painting but a picture that this command drew."""
    return path.name.endswith(f"{RESULT_ENDING}.png") and path.with_suffix(".json").exists()


def describe(descriptors: Sequence[Descriptor], path: Path) -> Painting | SegclustError:
    """The painting, or why there is none."""
    try:
        rgb = read_thumbnail(path)
    except SegclustError as error:
        return error
    vectors = tuple(descriptor(rgb).astype(np.float32) for descriptor in descriptors)
    return Painting(path, vectors, cv2.imencode(".jpg", rgb[..., ::-1].astype(np.uint8))[1])


def read_thumbnail(path: Path) -> Array:
    """RGB, float32 on 0..255, of about SIDE x SIDE pixels."""
    image = open_source(path).frames[0]
    if len(image.shape) != 2 or image.channels not in (1, 3):
        raise SegclustError(
            f"{path}: it is {size_text(image.shape)} with {image.channels} channel(s), not a grey or colour picture. "
            "Save the painting as JPEG or PNG."
        )
    block = image.read_all()
    if block.valid is not None and not block.valid.any():
        raise SegclustError(f"{path}: every pixel is transparent or without a value. Check the file.")
    values = _eight_bit_scale(_opaque(block))
    rows, columns = values.shape[:2]
    width = round(np.clip(SIDE * sqrt(columns / rows), SIDE**2 / LONGEST_SIDE, LONGEST_SIDE))
    interpolation = cv2.INTER_AREA if width <= columns else cv2.INTER_CUBIC
    small = cv2.resize(values, (width, round(SIDE**2 / width)), interpolation=interpolation)
    small = np.clip(np.rint(small), 0, 255).astype(np.float32)
    return cv2.cvtColor(small, cv2.COLOR_GRAY2RGB) if image.channels == 1 else small


def _opaque(block: Block) -> Array:
    """The picture without its transparent margin. Holes get its mean colour."""
    if block.valid is None:
        return block.values
    left, top, width, height = cv2.boundingRect(block.valid.astype(np.uint8))
    window = np.s_[top : top + height, left : left + width]
    fill = block.values[block.valid].mean(axis=0).astype(block.values.dtype)
    return np.where(block.valid[window][..., None], block.values[window], fill)


def _eight_bit_scale(values: Array) -> Array:
    """Brightness is part of a style, so values keep their place below white and are not stretched."""
    if values.dtype == np.uint8:
        return values
    low, high = min(float(values.min()), 0), float(values.max())
    white = next((white for white in WHITES if high - low <= OVERSHOOT * white), high - low)
    black = low if -low > (OVERSHOOT - 1) * white else 0
    return (values.astype(np.float32) - black) * np.float32(255 / white)
