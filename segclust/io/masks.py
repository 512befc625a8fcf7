"""Masks, truths and references: files that must lie exactly on an image."""

import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Block, Image, View, Window
from segclust.core.tiles import extent
from segclust.io.coding import across
from segclust.io.companion import for_each_frame, open_companion
from segclust.io.marks.legend import Legend
from segclust.io.source import Frame, Location, Source, origin_of, whole_array

WHOLE_NUMBER = 0.01  # NIfTI's slope leaves labels only nearly whole
JPEG_CLASSES = 16  # more values than this in a lossy file are its ringing


class Mask(View):
    """True where a file is not zero. Transparent, nodata and NaN pixels are outside."""

    def __init__(self, frame: Frame, painted: bool) -> None:
        super().__init__(frame)
        self.channels, self.dtype, self.colour = 1, np.dtype(bool), False
        raster = frame.source.raster
        self._painted, self._lossy, self._palette = painted, raster.lossy, raster.coding.palette

    def read(self, window: Window) -> Block:
        block = self.source.read(window)
        values = block.values
        if self._palette is not None and np.isin(self._palette, (0, 255)).all() and self._palette.shape[1] == 1:
            values = self._palette.take(values[..., 0], axis=0, mode="clip")  # black and white, in either order
        inside = across(np.logical_or, values > 127 if self._lossy else values != 0) | self._painted
        return Block((inside if block.valid is None else inside & block.valid)[..., None])


class EverySlice(View):
    """A plane as a volume of `source`'s shape."""

    def __init__(self, plane: Image, source: Source) -> None:
        super().__init__(plane)
        self.shape, self._depth = source.shape, source.axes.index("Z")

    def read(self, window: Window) -> Block:
        plane = self.source.read(window[: self._depth] + window[self._depth + 1 :]).values
        return Block(np.broadcast_to(np.expand_dims(plane, self._depth), (*extent(window), 1)))


class Labels(View):
    """One integer a pixel: the file's own, a palette's index, or a colour as 0xRRGGBB.

    Transparent pixels are 0, the background of a painted layer. NaN and nodata are invalid: their class is not known.
    """

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self._file, self._path, self._painted = frame.source, frame.source.path, frame.source.raster.painted
        if frame.channels not in (1, 3):
            raise SegclustError(f"{self._path}: it has {frame.channels} channels. Save labels as grey or as colours.")
        if frame.channels > 1 or frame.dtype.kind == "f":
            self.dtype = np.dtype(np.int64)
        self.channels, self.colour = 1, False

    def read(self, window: Window) -> Block:
        block = self.source.read(window)
        values, known = block.values, None
        if block.valid is not None:
            known = ~np.isnan(values[..., 0]) if self._painted else block.valid
            values = np.where(block.valid[..., None], values, 0)
        if values.dtype.kind == "f":
            values = self._whole_numbers(values)
        return Block(values if values.shape[-1] == 1 else colour_codes(values)[..., None], known)

    def name_of(self, value: int) -> str | None:
        """What the file calls a class: its shapes' name, or its colour."""
        if self._file.channels == 3 and self._file.dtype == np.uint8 and value > 255:
            return f"#{value & 0xFFFFFF:06x}"
        return next((name for listed, name, *_ in self._file.raster.classes if listed == value), None)

    def _whole_numbers(self, values: Array) -> Array:
        whole = np.rint(values)
        if (stray := np.abs(values - whole) > WHOLE_NUMBER).any():
            raise SegclustError(
                f"{self._path}: it holds values such as {values[stray][0]:.4g}, but labels are whole numbers. "
                "If it was resampled, do that again with nearest-neighbour interpolation."
            )
        return whole.clip(-(2**62), 2**62).astype(np.int64)


def colour_codes(colours: Array) -> Array:
    """Greys keep their value, so that a grey picture saved as RGB means the same."""
    red, green, blue = np.moveaxis(colours.astype(np.int64), -1, 0)
    base = 1 << (8 if colours.dtype.itemsize == 1 else 16)
    codes = (red * base + green) * base + blue
    # Pure blues would share the greys' numbers, so they take those above white.
    return np.where((red == green) & (green == blue), red, np.where(codes < base, codes + base**3, codes))


def open_labels(path: Location) -> Source:
    return _lossless(Source(origin_of(path), labels=True))


def read_labels(path: Location) -> Array:
    """A label map as integers, with pages, slices or time points first."""
    return whole_array(tuple(map(Labels, open_labels(path).frames)))[..., 0]


def open_mask(path: Location, source: Source) -> tuple[Image, ...]:
    """One mask for each of the source's frames. A single plane serves every slice of a volume."""
    mask = open_companion(path, source, "mask", plane=True)
    frames = for_each_frame(mask, source, "mask")
    painted = False
    if not mask.streams and mask.raster.painted:
        # Black paint on a transparent layer is zero everywhere, so there the paint itself is the mask.
        layer = frames[0].read_all()
        painted = layer.valid is not None and not layer.values[layer.valid].any()
    masks = tuple(Mask(frame, painted) for frame in frames)
    return masks if mask.shape == source.shape else tuple(EverySlice(each, source) for each in masks)


def open_reference(path: Location, source: Source) -> tuple[Image, ...]:
    reference = open_companion(path, source, "reference", labels=False)
    if reference.channels != source.channels:
        raise SegclustError(
            f"{reference.path}: the reference has {reference.channels} channels but {source.path.name} has "
            f"{source.channels}. Save both in the same way."
        )
    return for_each_frame(reference, source, "reference")


def open_truths(
    path: Location, source: Source, class_field: str | None = None, legend: Legend | None = None
) -> list[tuple[Image, ...]]:
    """For each person's truth, one image for each of the source's frames. A still image may have one truth a page.

    Shapes give a name the value that it has in the marks' `legend`.
    """
    names = legend.names if legend else None
    truth = _lossless(open_companion(path, source, "truth", class_field=class_field, names=names))
    if source.layout.count("T") == 1:
        return [(Labels(page),) for page in truth.frames]
    return [tuple(map(Labels, for_each_frame(truth, source, "truth")))]


def open_objects(path: Location, source: Source) -> tuple[Labels, ...]:
    """For each of the source's frames, an image in which each object has a number."""
    role = "image of the objects"
    return tuple(map(Labels, for_each_frame(_lossless(open_companion(path, source, role)), source, role)))


def open_outlines(path: Location, source: Source) -> tuple[Labels, ...]:
    """A few objects, each with a number or a polygon of its own: for each time point, or for the first alone."""
    outlines = _lossless(open_companion(path, source, "outlines picture"))
    for_each_frame(outlines, source, "outlines picture")
    return tuple(map(Labels, outlines.frames))


def _lossless(labels: Source) -> Source:
    if labels.raster.lossy and (count := len(np.unique(Labels(labels.frames[0]).read_all().values))) > JPEG_CLASSES:
        raise SegclustError(
            f"{labels.path}: JPEG compression has blurred these labels into {count} different values, and each would "
            "count as a class. Export them again from the original, as PNG or TIFF."
        )
    return labels
