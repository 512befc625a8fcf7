"""A user's marks as class numbers, however they were drawn."""

from dataclasses import dataclass

import cv2
import numpy as np

from segclust.errors import SegclustError
from segclust.image import Array
from segclust.io.blends import MANY, owners, pure_colours
from segclust.io.companions import Labels, Location, for_each_frame, open_companion
from segclust.io.source import Frame, Source

MAX_VALUE = 65535  # what a 16-bit label file holds
MAX_COLOURS = 255  # classes; soft edges may add any number of blends
ENCLOSED = 0.9  # a blend lies between other colours, so nearly all its pixels touch one
PHOTOGRAPH = 0.25  # in strokes, far less of the picture than this lies where two colours meet
BLACK, WHITE = 0, 0xFFFFFF
LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True, eq=False)
class Marks:
    frames: tuple[Array, ...]  # (*spatial) unsigned, one a frame; 0 is unmarked
    colours: dict[int, tuple[int, ...]]  # each class's red, green and blue; empty if the marks were plain numbers


def read_marks(path: Location, source: Source) -> Marks:
    """Numbers and palette indices are kept. Colours become 1, 2, ... from dark to bright."""
    file = open_companion(path, source, "marks picture")
    if file.raster.lossy:
        raise SegclustError(f"{file.path}: JPEG compression blurs marks into stray classes. Save them as PNG.")
    count = len(for_each_frame(file, source, "marks picture"))
    numbers = np.stack([_numbers(frame) for frame in file.frames]) if file.channels != 3 else None
    if numbers is not None and not _is_drawing(file, numbers):
        values, colours = _checked(numbers, file), _palette_colours(file, numbers)
    else:
        values, colours = _from_drawing(file)
    if (classes := np.count_nonzero(np.bincount(values[values > 0]))) < 2:
        raise SegclustError(
            f"{file.path}: it marks {'only one class' if classes else 'nothing'}. Mark at least two classes, such as "
            "the object and its background, each with a value or colour of its own."
        )
    return Marks((tuple(values) * count)[:count], colours)


def _numbers(frame: Frame) -> Array:
    numbers, valid = Labels(frame).read_all().values[..., 0], frame.read_all().valid
    return numbers if valid is None else np.where(valid, numbers, 0)


def _is_drawing(file: Source, numbers: Array) -> bool:
    """Whether a grey or palette picture's numbers are only its way of storing what was painted."""
    coding = file.raster.coding
    if coding.alpha is not None:
        return True
    if numbers.dtype != np.uint8:
        return False
    counts = np.bincount(numbers.ravel(), minlength=1)
    if coding.palette_alpha is not None and coding.palette_alpha.min() == 0 and coding.palette_alpha[0] > 0:
        return True
    if coding.palette is not None and counts.argmax() > 0 and np.isin(coding.palette[counts.argmax()], (0, 255)).all():
        return bool(np.ptp(coding.palette[counts.argmax()]) == 0)  # the paper is black or white, but not index 0
    if np.count_nonzero(counts) <= MANY:
        return False
    touching = np.bincount(numbers.ravel(), _touches_another(np.where(numbers > 0, numbers, np.int16(-1))).ravel())
    return bool(np.mean((touching >= ENCLOSED * counts)[counts > 0]) > 0.5)  # most values are soft edges


def _checked(values: Array, file: Source) -> Array:
    if values.min() < 0 or values.max() > MAX_VALUE:
        raise SegclustError(
            f"{file.path}: its values run from {values.min()} to {values.max()}. "
            f"Use 0 for unmarked pixels and 1 to {MAX_VALUE} for classes."
        )
    return values.astype(np.min_scalar_type(values.max()), copy=False)


def _palette_colours(file: Source, numbers: Array) -> dict[int, tuple[int, ...]]:
    palette = file.raster.coding.palette
    if palette is None or palette.shape[1] == 1:
        return {}
    return {int(index): tuple(_bytes(palette[index]).tolist()) for index in np.unique(numbers[numbers > 0])}


def _bytes(values: Array) -> Array:
    if values.dtype.kind == "f":
        return np.rint(np.nan_to_num(values) * (255 if np.nanmax(values) <= 1 else 1)).astype(np.uint8)
    return (values >> 8 if values.dtype.itemsize == 2 and values.max() > 255 else values).astype(np.uint8)


def _from_drawing(file: Source) -> tuple[Array, dict[int, tuple[int, ...]]]:
    codes, paper = _strokes(file)
    marked = codes >= 0
    found, inverse, counts = np.unique(codes[marked], return_inverse=True, return_counts=True)
    colours = (found[:, None] >> (16, 8, 0)) & 255
    touching = _touches_another(codes)[marked]
    enclosed = np.bincount(inverse, touching) >= ENCLOSED * counts
    if np.count_nonzero(~enclosed) > MAX_COLOURS or (len(found) > MANY and touching.sum() > PHOTOGRAPH * codes.size):
        raise SegclustError(
            f"{file.path}: it has {len(found)} colours, like a photograph. Save the strokes alone, drawn on black, "
            "on white or on a transparent layer."
        )
    kept = sorted(pure_colours(colours, counts, enclosed, paper), key=lambda number: colours[number] @ LUMA)
    grey = not np.ptp(colours[kept], axis=1).any() and colours[kept].all()
    numbers = np.array([0, *(colours[kept, 0] if grey else range(1, len(kept) + 1))], np.uint16)
    values = np.zeros(codes.shape, np.min_scalar_type(numbers.max()))
    values[marked] = numbers[owners(colours, kept, paper)][inverse]
    return values, {} if grey else {rank: tuple(colours[number].tolist()) for rank, number in enumerate(kept, 1)}


def _strokes(file: Source) -> tuple[Array, int]:
    """Each pixel's colour as 0xRRGGBB, or -1 where nothing is drawn, and the grey that soft edges fade into."""
    window = tuple(slice(0, length) for length in file.shape)
    samples = np.stack([file.samples(frame.number, window) for frame in file.frames])
    coding = file.coding if file.raster.coding.palette is None else file.raster.coding
    block = coding.decode(samples)
    shown = np.broadcast_to(_bytes(block.values), (*block.shape, 3))
    codes = shown[..., 0].astype(np.int32) << 16 | shown[..., 1].astype(np.int32) << 8 | shown[..., 2]
    opacity = coding.opacity(samples)
    if opacity is not None and not opacity.all():
        return np.where(opacity[..., 0] > opacity.max() / 2, codes, -1), 0
    if block.valid is not None:
        codes[~block.valid] = BLACK
    paper = WHITE if np.count_nonzero(codes == WHITE) > codes.size / 2 else BLACK
    return np.where(codes == paper, -1, codes), paper & 255


def _touches_another(codes: Array) -> Array:
    """Whether a marked pixel has a neighbour that is marked in another colour."""
    plane = codes.reshape(-1, codes.shape[-1]).astype(np.float32)  # exact up to 2**24
    square = np.ones((3, 3), np.uint8)
    highest, lowest = cv2.dilate(plane, square), cv2.erode(np.where(plane < 0, np.float32(WHITE), plane), square)
    return (highest != lowest).reshape(codes.shape)
