"""A user's marks as class numbers, however they were drawn."""

from dataclasses import dataclass

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import LUMA, Array
from segclust.io.coding import across
from segclust.io.companion import for_each_frame, open_companion
from segclust.io.masks import Labels
from segclust.io.source import Frame, Location, Source
from segclust.io.strokes import MANY, NEAR, Drawing

MAX_VALUE = 65535  # what a 16-bit label file holds
MAX_COLOURS = 255  # classes; soft edges may add any number of blends
PHOTOGRAPH = 0.5  # in strokes, far less of the picture than this lies where two colours meet
MOSTLY = 0.8  # white over this much of a grey picture is paper, even if black could be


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
    if coding.palette is not None and counts.argmax() > 0:
        commonest = _bytes(coding.palette)[counts.argmax()]
        if not commonest.any() or commonest.min() >= 255 - NEAR:  # black or white paper that is not index 0
            return True
    if coding.palette is None and counts[255:].sum() > (MOSTLY if counts[0] else 0.5) * numbers.size:
        return True  # grey strokes on white
    if np.count_nonzero(counts) <= MANY:
        return False
    codes = np.where(numbers > 0, numbers, np.int32(-1)).reshape(-1, numbers.shape[-1])
    return bool(Drawing.of(codes).enclosed.mean() > 0.5)  # most values are soft edges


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
    codes, paper, opacity = _strokes(file)
    drawing = Drawing.of(codes)
    busy = len(drawing.colours) > MANY and drawing.touching.sum() > PHOTOGRAPH * codes.size
    if busy or np.count_nonzero(~drawing.enclosed) > MAX_COLOURS:
        raise SegclustError(
            f"{file.path}: it has {len(drawing.colours)} colours, like a photograph. Save the strokes alone, drawn on "
            "black, on white or on a transparent layer."
        )
    if drawing.marked.all():
        raise SegclustError(
            f"{file.path}: every pixel has a colour, so none is left to label. Draw the strokes on black, on white or "
            "on a transparent layer."
        )
    colours, owners = drawing.classes(paper, opacity)
    grey = not np.ptp(colours, axis=1).any() and colours.all()
    numbers = (colours[:, 0] if grey else 1 + np.argsort(np.argsort(colours @ LUMA))).tolist()
    values = np.zeros(codes.shape, np.min_scalar_type(max(numbers, default=0)))
    values[drawing.marked] = np.array([0, *numbers])[owners]
    named = {} if grey else dict(sorted(zip(numbers, map(tuple, colours.tolist()), strict=True)))
    return values.reshape(-1, *file.shape), named


def _strokes(file: Source) -> tuple[Array, int, Array | None]:
    """With all slices one below the other: each pixel's colour as 0xRRGGBB or -1, the paper's grey, any opacity."""
    window = tuple(slice(0, length) for length in file.shape)
    samples = np.stack([file.samples(frame.number, window) for frame in file.frames])
    samples = samples.reshape(-1, *samples.shape[-3:])
    coding = file.coding if file.raster.coding.palette is None else file.raster.coding
    block = coding.decode(samples)
    shown = np.broadcast_to(_bytes(block.values), (*block.shape, 3))
    codes = shown[..., 0].astype(np.int32) << 16 | shown[..., 1].astype(np.int32) << 8 | shown[..., 2]
    opacity = coding.opacity(samples)
    if opacity is not None and not opacity.all():
        return np.where(opacity[..., 0] > opacity.max() / 2, codes, -1), 0, opacity[..., 0]
    white = across(np.logical_and, shown >= 255 - NEAR)
    blank, paper = (white, 255) if white.mean() > 0.5 else (codes == 0, 0)
    return np.where(blank if block.valid is None else blank | ~block.valid, -1, codes), paper, None
