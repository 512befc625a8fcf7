"""Small views of an image and its labels, gathered tile by tile: one of a picture, three slices of a volume."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from segclust.core.image import Array, Block, Image, Window

PANEL_SIDES = {2: 512, 3: 320}
STRIP = 3  # a picture this many times longer than wide is shown twice as long
THINNEST = 48  # a strip is widened to this, or nothing of it would show
MOST_STRETCH = 10  # of a slice's pixels, to keep the proportions of a voxel
RANGE_SAMPLE, RANGE_TAIL = 4096, 0.005  # the display range leaves out this share of a sample at each end

Cut = tuple[Window, Array, Array, Array | None]  # its place in a view, then its values, labels and validity


@dataclass(frozen=True, eq=False)
class Panel:
    picture: Array  # (height, width) or (height, width, RGB) uint8
    labels: Array  # (height, width)
    outlined: Array  # (height, width): the objects' numbers, or else the labels


@dataclass(frozen=True)
class Views:
    """Which pixels the preview shows."""

    indices: tuple[tuple[range, ...], ...]  # for each view, the positions along each axis
    bands: tuple[int, ...]

    @classmethod
    def of(cls, image: Image) -> "Views":
        side = _panel_side(image.shape)
        if len(image.shape) == 2:
            step = max(1, max(image.shape) // side)
            shown = tuple(range(0, size, min(step, max(1, size // THINNEST))) for size in image.shape)
            return cls((shown,), _bands(image))
        along = [range(0, size, max(1, size // side)) for size in image.shape]
        middles = [range(size // 2, size // 2 + 1) for size in image.shape]
        return cls(tuple((*along[:axis], middles[axis], *along[axis + 1 :]) for axis in range(3)), _bands(image))

    def cut(self, window: Window, block: Block, labels: Array) -> dict[int, Cut]:
        """What one tile gives to each view that passes through it."""
        cuts = {}
        for view, place, part in self.through(window):
            values, valid = block.values[part], None if block.valid is None else block.valid[part].copy()
            values = values.copy() if len(self.bands) == values.shape[-1] else values[..., self.bands]
            cuts[view] = (place, values, labels[part].copy(), valid)
        return cuts

    def through(self, window: Window) -> Iterator[tuple[int, Window, Window]]:
        """Each view that passes through a tile, with the place in the view and the part of the tile."""
        for view, indices in enumerate(self.indices):
            place, part = zip(*map(_overlap, indices, window), strict=True)
            if all(side.start < side.stop for side in place):
                yield view, place, part


def _panel_side(shape: tuple[int, ...]) -> int:
    is_strip = len(shape) == 2 and max(shape) >= STRIP * min(shape)
    return PANEL_SIDES[len(shape)] * (2 if is_strip else 1)


def _bands(image: Image) -> tuple[int, ...]:
    """Many bands are shown in false colour, with the last of three evenly spread ones as red."""
    count = image.channels
    return tuple(range(count)) if count <= 3 else tuple(round((count - 1) * part) for part in (0.8, 0.5, 0.2))


def _overlap(positions: range, side: slice) -> tuple[slice, slice]:
    """The `positions` that fall in `side`: where among them, and where in it."""
    first, end = (
        len(range(positions.start, min(edge, positions.stop), positions.step)) for edge in (side.start, side.stop)
    )
    inside = positions[first:end]
    part = slice(inside[0] - side.start, inside[-1] - side.start + 1, inside.step) if inside else slice(0)
    return slice(first, end), part


class Thumbnails:
    def __init__(self, image: Image, axes: str, label_type: np.dtype, rises: bool = False) -> None:
        """If a volume `rises`, its first slice is the lowest, as in a scan from the feet up."""
        self.rises = rises
        self.image, self.axes, self.views = image, axes, Views.of(image)
        shapes = [tuple(map(len, indices)) for indices in self.views.indices]
        self.values = [np.zeros((*shape, len(self.views.bands)), image.dtype) for shape in shapes]
        self.labels = [np.zeros(shape, label_type) for shape in shapes]
        self.valid = [np.ones(shape, bool) for shape in shapes]
        self.objects: list[Array] = []

    def add_objects(self, cuts: dict[int, tuple[Window, Array]]) -> None:
        """By view: a place in it, and the objects' numbers there."""
        self.objects = self.objects or [np.zeros(labels.shape, np.int32) for labels in self.labels]
        for view, (place, numbers) in cuts.items():
            self.objects[view][place] = numbers

    def add(self, cuts: dict[int, Cut]) -> None:
        for view, (place, values, labels, valid) in cuts.items():
            self.values[view][place], self.labels[view][place] = values, labels
            if valid is not None:
                self.valid[view][place] = valid

    def panels(self) -> list[Panel]:
        shown = None if self.image.colour and self.image.dtype == np.uint8 else self._display_range()
        pictures = self.values if shown is None else [_stretched(values, *shown) for values in self.values]
        spacing = np.array(self.image.spacing or [1] * len(self.axes), float)
        lengths = np.minimum(spacing / spacing.min(), MOST_STRETCH) * self.image.shape
        zoom = _panel_side(self.image.shape) / lengths.max()
        zoom = zoom // 1 if zoom > 1 and len(self.axes) == 2 else zoom
        sides = np.maximum(lengths * zoom, THINNEST).round().astype(int)
        panels = []
        for view in sorted(range(len(pictures)), key=lambda view: self.axes[view], reverse=True):
            pictures[view][~self.valid[view]] = 0
            planes, size = [pictures[view], self.labels[view], *self.objects[view : view + 1]], sides.tolist()
            if len(self.axes) == 3:
                planes = [plane.squeeze(view) for plane in planes]
                del size[view]
            if self.axes[0] == "X":  # NIfTI's axes run to the right and upwards
                planes, size = [np.rot90(plane) for plane in planes], size[::-1]
            elif self.rises and view:
                planes = [plane[::-1] for plane in planes]
            panels.append(_resized(planes[0], planes[1:], (size[1], size[0])))
        return panels

    def _display_range(self) -> tuple[Array, Array]:
        """Low and high, for each band."""
        samples = []
        for values, labels in zip(self.values, self.labels, strict=True):
            valid = labels > 0  # a data bar would wash out the rest
            step = max(1, valid.size // RANGE_SAMPLE) | 1  # odd, so that it does not keep to a few columns
            samples.append(values.reshape(valid.size, -1)[::step][valid.ravel()[::step]])
        ordered = np.sort(np.concatenate(samples).astype(float), axis=0)
        if not len(ordered):
            return np.zeros(1), np.ones(1)
        tail = int(RANGE_TAIL * len(ordered))
        tail = tail if (ordered[-1 - tail] > ordered[tail]).any() else 0
        low, high = ordered[tail], ordered[-1 - tail]
        return (low.min(keepdims=True), high.max(keepdims=True)) if self.image.colour else (low, high)


def _stretched(values: Array, low: Array, high: Array) -> Array:
    if values.dtype == np.uint8 and values.size > 256 and len(low) == 1:
        table = _stretched(np.arange(256, dtype=np.uint8), low, high)
        return cv2.LUT(values.reshape(len(values), -1), table).reshape(values.shape)
    with np.errstate(all="ignore"):  # invalid pixels may hold anything
        shares = np.where(high > low, (values - low) / (high - low), 0.5 + np.sign(values - low) / 2)
        return (np.nan_to_num(shares).clip(0, 1) * 255).astype(np.uint8)


def _resized(picture: Array, maps: list[Array], size: tuple[int, int]) -> Panel:
    """`maps` are the labels, and then any objects."""
    if picture.shape[-1] == 2:
        picture = picture[..., [1, 0, 1]]  # green and magenta
    if picture.shape[1::-1] != size:
        shrinking = size[0] <= picture.shape[1] and size[1] <= picture.shape[0]
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_NEAREST_EXACT)
        maps = [cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST_EXACT) for plane in maps]
    return Panel(picture.reshape(maps[0].shape) if picture.size == maps[0].size else picture, maps[0], maps[-1])
