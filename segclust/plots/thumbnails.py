"""Small views of an image and its labels, gathered tile by tile: one of a picture, three slices of a volume."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from segclust.core.image import Array, Block, Image, Window
from segclust.core.lookup import look_up
from segclust.core.tiles import windows

PANEL_SIDES = {2: 512, 3: 320}
STRIP = 3  # a picture this many times longer than wide is shown twice as long
THINNEST = 48  # a strip is widened to this, or nothing of it would show
MOST_STRETCH = 10  # of a slice's pixels, to keep the proportions of a voxel
SPOT_RING = 3  # the radius of the ring round a spot
RANGE_SAMPLE, RANGE_TAIL = 4096, 0.005  # the display range leaves out this share of a sample at each end

Cut = tuple[Window, Array, Array, Array | None]  # its place in a view, then its values, labels and validity


@dataclass(frozen=True, eq=False)
class Panel:
    picture: Array  # (height, width) or (height, width, RGB) uint8
    labels: Array  # (height, width)
    outlined: Array  # (height, width): the objects' numbers, negative at their spots, or else the labels
    backdrop: Array | None = None  # (height, width) uint8: the channel of the spots, which is shown behind them


@dataclass(frozen=True, eq=False)
class Display:
    """Which bands of an image are shown, and the values that become black and white."""

    bands: tuple[int, ...]  # one for grey, two for green and magenta, or red, green and blue
    low: Array  # for each band, or one for all
    high: Array

    @classmethod
    def of(cls, image: Image, bands: tuple[int, ...], sample: Array) -> "Display":
        """Stretch the contrast of a `sample` of valid (pixels, bands). An 8-bit photograph is shown as it is."""
        is_photograph = image.colour and bands == (0, 1, 2)
        if is_photograph and image.dtype == np.uint8:
            return cls(bands, np.zeros(1), np.full(1, 255.0))
        ordered = np.sort(sample.astype(float), axis=0)
        if not len(ordered):
            return cls(bands, np.zeros(1), np.ones(1))
        tail = int(RANGE_TAIL * len(ordered))
        tail = tail if (ordered[-1 - tail] > ordered[tail]).any() else 0
        low, high = ordered[tail], ordered[-1 - tail]
        if is_photograph:
            low, high = low.min(keepdims=True), high.max(keepdims=True)
        return cls(bands, low, high)

    def picture(self, block: Block) -> Array:
        """(*spatial) grey or (*spatial, RGB) bytes, from a block of all the image's channels."""
        is_whole = self.bands == tuple(range(block.values.shape[-1]))
        return self.stretched(block.values if is_whole else block.values[..., self.bands], block.valid)

    def stretched(self, values: Array, valid: Array | None) -> Array:
        """As `picture`, from the values of just these bands. What is not valid is black."""
        if values.dtype == np.uint8 and len(self.low) == 1:
            table = self._bytes(np.arange(256))
            is_unchanged = np.array_equal(table, np.arange(256))
            shown = values.copy() if is_unchanged else look_up(table, values.reshape(len(values), -1))
            shown = shown.reshape(values.shape)
        else:
            shown = self._bytes(values)
        if valid is not None and not valid.all():
            shown[~valid] = 0
        if len(self.bands) == 2:
            return shown[..., [1, 0, 1]]
        return shown[..., 0] if len(self.bands) == 1 else shown

    def _bytes(self, values: Array) -> Array:
        """A band without contrast is mid-grey at its one value."""
        exact = np.result_type(values.dtype, np.float32)
        is_flat = self.high <= self.low
        with np.errstate(all="ignore"):  # invalid pixels may hold anything
            levels = np.subtract(values, self.low, dtype=exact)
            if is_flat.any():
                levels = np.where(is_flat, (1 + np.sign(levels)) / 2, levels)
            levels *= 255 / np.where(is_flat, 1, self.high - self.low).astype(exact)
            levels += 0.5
            return levels.clip(0, 255, out=levels).astype(np.uint8)


@dataclass(frozen=True)
class PreviewViews:
    """Which pixels the preview shows."""

    indices: tuple[tuple[range, ...], ...]  # for each view, the positions along each axis
    bands: tuple[int, ...]

    @classmethod
    def of(cls, image: Image) -> "PreviewViews":
        side = _panel_side(image.shape)
        if len(image.shape) == 2:
            step = max(1, max(image.shape) // side)
            shown = tuple(range(0, size, min(step, max(1, size // THINNEST))) for size in image.shape)
            return cls((shown,), shown_bands(image))
        along = [range(0, size, max(1, size // side)) for size in image.shape]
        middles = [range(size // 2, size // 2 + 1) for size in image.shape]
        return cls(tuple((*along[:axis], middles[axis], *along[axis + 1 :]) for axis in range(3)), shown_bands(image))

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


def shown_bands(image: Image) -> tuple[int, ...]:
    """Many bands are shown in false colour, with the last of three evenly spread ones as red."""
    count = image.channels
    return tuple(range(count)) if count <= 3 else tuple(int(count * part) for part in (0.8, 0.5, 0.2))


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
        self.image, self.axes, self.views = image, axes, PreviewViews.of(image)
        shapes = [tuple(map(len, indices)) for indices in self.views.indices]
        self.values = [np.zeros((*shape, len(self.views.bands)), image.dtype) for shape in shapes]
        self.labels = [np.zeros(shape, label_type) for shape in shapes]
        self.valid = [np.ones(shape, bool) for shape in shapes]
        self.objects: list[Array] = []
        self.spots = np.zeros((0, len(image.shape)))  # their indices in the image
        self.backdrops: list[Array] = []

    def add_spots(self, places: Array, image: Image, channel: int) -> None:
        """The spots at these pixel indices, which were found in a channel of `image`."""
        self.spots, planes = places, [np.zeros(labels.shape, float) for labels in self.labels]
        for window in windows(image):
            if through := list(self.views.through(window)):
                block = image.read(window)
                values = np.where(True if block.valid is None else block.valid, block.values[..., channel], np.nan)
                for view, place, part in through:
                    planes[view][place] = values[part]
        known = np.hstack([plane[np.isfinite(plane)] for plane in planes])
        low, high = np.quantile(known, [RANGE_TAIL, 1 - RANGE_TAIL / 10]) if len(known) else (0, 1)
        display = Display((0,), np.array([low]), np.array([high]))
        self.backdrops = [display.stretched(plane[..., None], np.isfinite(plane)) for plane in planes]

    def add_objects(self, cuts: dict[int, tuple[Window, Array]]) -> None:
        """By view: a place in it, and the objects' numbers there."""
        self.objects = self.objects or [np.zeros(labels.shape, np.int32) for labels in self.labels]
        for view, (place, numbers) in cuts.items():
            self.objects[view][place] = numbers

    def _with_spots(self, view: int) -> list[Array]:
        """A view's objects, if there are any, with negative numbers round each spot."""
        if not self.objects or not len(self.spots):
            return self.objects[view : view + 1]
        numbers, axes = self.objects[view].copy(), self.views.indices[view]
        places = np.rint((self.spots - [axis.start for axis in axes]) / [axis.step for axis in axes]).astype(int)
        moves = np.indices((2 * SPOT_RING + 1,) * len(axes)).reshape(len(axes), -1).T - SPOT_RING
        moves = moves[np.rint(np.linalg.norm(moves, axis=1)) == SPOT_RING]
        places = places[((places >= -SPOT_RING) & (places < np.add(numbers.shape, SPOT_RING))).all(axis=1)]
        places = (places[:, None] + moves).reshape(-1, len(axes))
        at = tuple(places[((places >= 0) & (places < numbers.shape)).all(axis=1)].T)
        numbers[at] = -numbers[at]
        return [numbers]

    def add(self, cuts: dict[int, Cut]) -> None:
        for view, (place, values, labels, valid) in cuts.items():
            self.values[view][place], self.labels[view][place] = values, labels
            if valid is not None:
                self.valid[view][place] = valid

    def panels(self) -> list[Panel]:
        pictures = list(map(self.display().stretched, self.values, self.valid))
        spacing = np.array(self.image.spacing or [1] * len(self.axes), float)
        lengths = np.minimum(spacing / spacing.min(), MOST_STRETCH) * self.image.shape
        zoom = _panel_side(self.image.shape) / lengths.max()
        zoom = zoom // 1 if zoom > 1 and len(self.axes) == 2 else zoom
        sides = np.maximum(lengths * zoom, THINNEST).round().astype(int)
        panels = []
        for view in sorted(range(len(pictures)), key=lambda view: self.axes[view], reverse=True):
            planes = [pictures[view], self.labels[view], *self._with_spots(view), *self.backdrops[view : view + 1]]
            size = sides.tolist()
            if len(self.axes) == 3:
                planes = [plane.squeeze(view) for plane in planes]
                del size[view]
            if self.axes[0] == "X":  # NIfTI's axes run to the right and upwards
                planes, size = [np.rot90(plane) for plane in planes], size[::-1]
            elif self.rises and view:
                planes = [plane[::-1] for plane in planes]
            panels.append(_resized(planes[0], planes[1:], (size[1], size[0])))
        return panels

    @property
    def shows_all(self) -> bool:
        """Whether the preview has every pixel of a 2-D image."""
        return max(self.image.shape) <= _panel_side(self.image.shape)

    def display(self) -> Display:
        samples = []
        for values, labels in zip(self.values, self.labels, strict=True):
            valid = labels > 0  # a data bar would wash out the rest
            step = max(1, valid.size // RANGE_SAMPLE) | 1  # odd, so that it does not keep to a few columns
            samples.append(values.reshape(valid.size, -1)[::step][valid.ravel()[::step]])
        return Display.of(self.image, self.views.bands, np.concatenate(samples))


def _resized(picture: Array, maps: list[Array], size: tuple[int, int]) -> Panel:
    """Resize a view's picture and its maps. `maps` are the labels, then any objects, and any backdrop."""
    if picture.shape[1::-1] != size:
        shrinking = size[0] <= picture.shape[1] and size[1] <= picture.shape[0]
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_NEAREST_EXACT)
        maps = [cv2.resize(plane, size, interpolation=cv2.INTER_NEAREST_EXACT) for plane in maps]
    return Panel(picture, maps[0], *(maps[1:] or maps))
