"""The classes in one picture of marks: its numbers, or the colours that were drawn on its paper."""

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Window
from segclust.io.marks.legend import MAX_VALUE, Mark
from segclust.io.marks.runs import Runs
from segclust.io.marks.strokes import (
    ENCLOSED,
    FAINT,
    MANY,
    NEAR,
    Ink,
    has_soft_edges,
    rim_numbers,
    soft_strokes,
    touching_shares,
)
from segclust.io.masks import Labels
from segclust.io.source import Source

MAX_COLOURS = 255  # classes; soft edges may add any number of blends
PHOTOGRAPH = 0.5  # in strokes, far less of the picture than this lies where two colours meet
MOSTLY = 0.8  # white over this much of a grey picture is paper, even if black could be
OPAQUE = 255


def marks_in(file: Source) -> tuple[list[Mark], Runs]:
    """The classes, and each pixel's as a number from 1, for (time, *spatial)."""
    if file.raster.lossy:
        raise SegclustError(f"{file.path}: JPEG compression blurs marks into stray classes. Save them as PNG.")
    if file.channels == 3 or (file.raster.coding.transparent and file.raster.coding.palette is None):
        return _drawn(file, Runs.of(_shape(file), lambda window: _packed(file, window)))
    numbers = Runs.of(_shape(file), lambda window: _numbers(file, window))
    if numbers.values.min() < 0 or numbers.values.max() > MAX_VALUE:
        raise SegclustError(
            f"{file.path}: its values run from {numbers.values.min()} to {numbers.values.max()}. "
            f"Use 0 for unmarked pixels and 1 to {MAX_VALUE} for classes."
        )
    values, ranks = np.unique(np.r_[0, numbers.values], return_inverse=True)
    picture, shown = Runs(numbers.shape, numbers.starts, ranks[1:]), _shown(file, values)
    if not file.raster.classes and _is_drawing(file, picture, values, shown):
        return _drawn(file, numbers.recoded(_pack(shown)[picture.values]))
    if (
        not file.raster.classes
        and file.raster.coding.palette is None
        and len(rims := rim_numbers(picture, len(values) - 1))
    ):
        raise SegclustError(
            f"{file.path}: its {values[rims[0]]}s lie only on the rims of higher numbers, so its strokes have soft "
            "edges, which blend their numbers. Draw with a hard pencil and do not resize, or draw in colours."
        )
    coloured = file.raster.coding.palette is not None and file.raster.coding.palette.shape[1] == 3
    listed = {
        value: Mark(value, Ink(colour) if colour else None, name, is_stated)
        for value, name, colour, is_stated in file.raster.classes
    }
    return [
        listed.get(value) or Mark(value, Ink(tuple(colour[:3])) if coloured else None)
        for value, colour in zip(values[1:].tolist(), shown[1:].tolist(), strict=True)
    ], picture


def _shape(file: Source) -> tuple[int, ...]:
    return (len(file.frames), *file.shape)


def _numbers(file: Source, window: Window) -> Array:
    return np.stack([Labels(frame).read(window[1:]).values for frame in file.frames[window[0]]])


def _packed(file: Source, window: Window) -> Array:
    """Each pixel's red, green, blue and opacity, as they are stored, in one number."""
    planes = []
    for frame in file.frames[window[0]]:
        block, opacity = frame.read(window[1:]), file.coding.opacity(file.samples(frame.number, window[1:]))
        pixels = np.empty((*block.shape, 4), np.uint16)
        pixels[..., :3] = _whole(block.values)
        pixels[..., 3] = OPAQUE if opacity is None or file.coding.known else _whole(opacity[..., 0])
        if block.valid is not None:
            pixels[~block.valid] = 0
        planes.append(pixels.view(np.uint64))
    return np.stack(planes)


def _whole(values: Array) -> Array:
    if values.dtype.kind != "f":
        return values
    return np.rint(np.nan_to_num(np.where(values <= 1, values * 255, values)).clip(0, MAX_VALUE))


def _pack(colours: Array) -> Array:
    return np.ascontiguousarray(colours, np.uint16).view(np.uint64)[:, 0]


def _bytes(values: Array) -> Array:
    return (values >> 8 if values.max(initial=0) > 255 else values).astype(np.int64)


def _shown(file: Source, values: Array) -> Array:
    """The red, green, blue and opacity that each of a grey or palette picture's numbers is seen in."""
    coding, shown = file.raster.coding, np.full((len(values), 4), OPAQUE)
    shown[:, :3] = _bytes(values[:, None] if coding.palette is None else coding.palette.take(values, 0, mode="clip"))
    if coding.palette_alpha is not None:
        shown[:, 3] = coding.palette_alpha.take(values, mode="clip")
    return shown


def _is_drawing(file: Source, picture: Runs, values: Array, shown: Array) -> bool:
    """Whether a grey or palette picture's numbers are only its way of storing what was painted."""
    coding, areas = file.raster.coding, np.bincount(picture.values, picture.lengths, len(values))
    commonest = shown[areas.argmax()]
    if coding.palette is not None:
        if areas.argmax() > 0 and (not commonest[:3].any() or commonest[:3].min() >= 255 - NEAR or not commonest[3]):
            return True  # black, white or clear paper that is not index 0
    elif values[areas.argmax()] in (255, MAX_VALUE) and areas.max() > (MOSTLY if areas[0] else 0.5) * picture.pixels:
        return True  # grey strokes on white
    if len(values) <= 4 or (coding.palette is None and values.max() <= FAINT):
        return False
    enclosed = touching_shares(picture, len(values) - 1) >= ENCLOSED
    paper = int(shown[0, :3].min()) if shown[0, 3] else None
    return bool(enclosed.mean() >= 0.5 and has_soft_edges(shown[1:, :3], enclosed, paper))


def _drawn(file: Source, packed: Runs) -> tuple[list[Mark], Runs]:
    codes, which = np.unique(packed.values, return_inverse=True)
    stored = codes[:, None].view(np.uint16)
    shown, opacity, areas = _bytes(stored[:, :3]), _bytes(stored[:, 3]), np.bincount(which, packed.lengths)
    white, paper = (shown >= 255 - NEAR).all(axis=1), None
    blank = opacity == 0
    if not (file.raster.coding.transparent and blank.any()):
        paper = 255 if areas[white].sum() > packed.pixels / 2 else 0
        blank |= white if paper else ~shown.any(axis=1)
    colours, rows = np.unique(shown[~blank], axis=0, return_inverse=True)
    numbers = np.zeros(len(codes), np.int32)
    numbers[~blank] = 1 + rows
    touching = touching_shares(packed.recoded(numbers[which]), len(colours))
    meeting = touching @ np.bincount(rows, areas[~blank], len(colours))
    if (len(colours) > MANY and meeting > PHOTOGRAPH * packed.pixels) or (touching < ENCLOSED).sum() > MAX_COLOURS:
        raise SegclustError(
            f"{file.path}: it has {len(colours)} colours, like a photograph. Save the strokes alone, drawn on "
            "black, on white or on a transparent layer."
        )
    if not blank.any():
        raise SegclustError(
            f"{file.path}: every pixel has a colour, so none is left to label. Draw the strokes on black, on white or "
            "on a transparent layer."
        )
    if has_soft_edges(colours, touching >= ENCLOSED, paper):
        strengths = opacity if paper is None else np.linalg.norm(shown - paper, axis=1)
        inks, picture = soft_strokes(
            packed.recoded(np.where(blank, 0, np.arange(1, len(codes) + 1))[which]), shown, strengths, paper
        )
        return [Mark(None, ink) for ink in inks], picture
    fullest = np.zeros(len(colours) + 1, np.int64)
    np.maximum.at(fullest, numbers, opacity)
    numbers[2 * opacity <= fullest[numbers]] = 0  # the soft edge of a layer
    return [Mark(None, Ink(tuple(colour))) for colour in colours.tolist()], packed.recoded(numbers[which])
