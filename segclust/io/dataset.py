"""A raster with its axes settled: what its pixels mean, how large they are and where they lie."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from segclust.core.errors import size_text
from segclust.core.image import MAX_CHANNELS, Array, Block, Window, both
from segclust.io.layout import CHANNEL, SPATIAL, Layout, settled_layout
from segclust.io.pixel_size import PixelSize, parse_pixel_size
from segclust.io.raster import BadFile, Raster, WindowedArray, reading
from segclust.io.streaming.chunks import on_disk

MAX_PIXELS = 1 << 40
MAX_DECODED_BYTES = 1 << 35  # for what must be decoded in one piece
Turn = tuple[tuple[int, bool], ...]  # for each axis of a frame: the stored spatial axis, and whether it runs backwards


class Dataset:
    """Making one reads no pixel. They are decoded when first read, and kept until `release`.

    `like` is the layout of the image that this file accompanies, and `labels` says that it is a label map.
    """

    def __init__(
        self,
        path: Path,
        raster: Raster,
        axes: str | None = None,
        pixel_size: str | None = None,
        like: Layout | None = None,
        labels: bool = False,
        turn: Turn | None = None,
    ) -> None:
        self.path, self._turn = path, turn
        self.spills = False  # whether pixels that are decoded whole wait on disk, as those of many files must
        self._lock = threading.Lock()
        self._opened: dict[Raster, WindowedArray] = {}
        with reading(path):
            if raster.as_pages and (labels or {"Z", "T"} & set((axes or "").upper())):
                raster = raster.as_pages()
            self.raster = raster
            self.layout = settled_layout(raster, axes, like, labels)
            _check_limits(raster, self.layout)
        self.files, self.suffix = raster.files, raster.suffix
        self.memory, self.streams, self.warnings = raster.memory, raster.streams, list(raster.warnings)
        stored = [position for position, axis in enumerate(self.layout.axes) if axis in SPATIAL]
        self._positions = [stored[axis] for axis, _ in turn] if turn else stored
        self.axes = "".join(self.layout.axes[position] for position in self._positions)
        self.shape = tuple(self.layout.shape[position] for position in self._positions)

        self.coding = raster.coding.as_stored() if labels else raster.coding
        if "S" not in self.layout.axes:
            self.coding = self.coding.without_samples()
        pixel = self.coding.decode(np.zeros((1, self.layout.count("C"), self.layout.count("S")), raster.dtype)).values
        self.channels, self.dtype = pixel.shape[-1], pixel.dtype
        # Three channels that the user declares are red, green and blue, as with channel_axis in Python.
        overruled = axes is not None and not raster.names_its_channels
        declared = "C" in self.layout.axes and ("C" not in raster.axes or overruled)
        self.colour = self.channels == 3 and (self.coding.colour or declared)
        names = raster.channel_names
        self.channel_names = names if len(names) == self.channels and any(names) else None

        self.time_step = raster.time_step if self.layout.count("T") > 1 else None
        self.affine = self._affine()
        self.world_axes = "" if self.affine is None else "xyz"[: len(self.affine)]
        self._measure(parse_pixel_size(pixel_size) if pixel_size is not None else None)

    @property
    def crs(self) -> str | None:
        """The CRS of a map's world coordinates: an authority's code such as EPSG:32633, or else WKT."""
        return self.raster.place.crs if self.raster.place else None

    @property
    def warped_crs(self) -> str | None:
        """The CRS of its control points or RPCs, if they and no grid place it on a map."""
        return self.raster.place.warped_crs if self.raster.place else None

    @property
    def may_have_gaps(self) -> bool:
        """Whether the file can mark pixels as missing by other means than NaN."""
        coding = self.coding
        return any(part is not None for part in (coding.alpha, coding.palette_alpha, coding.nodata, self.raster.mask))

    def read(self, frame: int, window: Window, channels: Sequence[int] | None = None) -> Block:
        """Read a window. With `channels`, only those are given, and only they decide which pixels are valid."""
        samples = self.samples(frame, window)
        steps = [step for step, length in zip(samples.strides, samples.shape, strict=True) if length > 1]
        if steps != sorted(steps, reverse=True):  # planes or Fortran order: rearrange once, not in every filter
            samples = np.ascontiguousarray(samples)
        block = self.coding.decode(samples, channels)
        if self.raster.mask is None:
            return block
        inside = self._cut(self.raster.mask, window[-2:]) != 0
        return block if inside.all() else Block(block.values, both(block.valid, np.broadcast_to(inside, block.shape)))

    def read_all(self, frame: int = 0) -> Block:
        return self.read(frame, tuple(slice(0, length) for length in self.shape))

    def samples(self, frame: int, window: Window) -> Array:
        """What the file stores for a window, as (*spatial, channels, samples of a channel)."""
        if not self._turn:
            return self.layout.to_frame(self._cut(self.raster, self.layout.index(frame, window)))
        cuts = {
            axis: slice(length - cut.stop, length - cut.start) if backwards else cut
            for (axis, backwards), cut, length in zip(self._turn, window, self.shape, strict=True)
        }
        index = self.layout.index(frame, tuple(cuts[axis] for axis in sorted(cuts)))
        stored = self.layout.to_frame(self._cut(self.raster, index))
        return np.flip(stored, tuple(axis for axis, backwards in self._turn if backwards)).transpose(*cuts, -2, -1)

    def to_world(self, points: Array) -> Array | None:
        """World coordinates of (n, axes) pixel indices, in which a pixel's centre is whole."""
        if self.affine is None:
            return None
        points = np.array(points, float)
        if (cut := self.raster.uneven) and self.axes == "ZYX":  # the affine has one step for all slices
            slices = np.arange(len(cut.depths))
            points[:, 0] += np.interp(points[:, 0], slices, cut.depths / cut.depths[-1] * slices[-1] - slices)
        return points @ self.affine[:, :-1].T + self.affine[:, -1]

    def release(self) -> None:
        with self._lock:
            self._opened.clear()

    def _cut(self, raster: Raster, window: Window) -> Array:
        """A window of the file's own raster or of its mask."""
        with reading(self.path):
            with self._lock:
                if raster not in self._opened:
                    opened = raster.open()
                    self._opened[raster] = on_disk(opened) if self.spills and isinstance(opened, np.ndarray) else opened
                samples = self._opened[raster]
            return samples[window]

    def _affine(self) -> Array | None:
        """The matrix from the indices of a pixel's centre, in the order of `axes`, and 1, to the world."""
        if (stated := self.raster.affine) is None:
            return None
        steps = dict(zip("XYZ", stated[:, :-1].T, strict=False))
        columns = [steps.get(self.raster.axes[position], np.zeros(len(stated))) for position in self._positions]
        origin = stated @ ((0.5, 0.5, 1) if len(stated) == 2 else (0, 0, 0, 1))
        for axis, (_, backwards) in enumerate(self._turn or ()):
            if backwards:
                origin, columns[axis] = origin + columns[axis] * (self.shape[axis] - 1), -columns[axis]
        return np.column_stack([*columns, origin])

    def _measure(self, given: PixelSize | None) -> None:
        """Settle the pixel size.

        `scale` is what is known of a pixel's size. `spacing` and `unit` are None unless that is all of it.
        """
        own, uneven = self.raster.scale, self.raster.uneven
        self.scale = scale = given or own
        self.spacing: tuple[float, ...] | None = None
        self.unit: str | None = None
        self.thickness: Array | None = None  # of each slice, if they differ
        if scale is None:
            return
        if own and "Z" in own.sizes and not (given and "Z" in given.sizes):
            depth = own.to(scale.unit).sizes["Z"] if given else own.sizes["Z"]
            self.scale = scale = PixelSize(scale.sizes | {"Z": depth}, scale.unit)
            if uneven and self.axes == "ZYX":
                self.thickness = uneven.thickness * (depth / uneven.thickness.mean())
        if set(self.axes) <= set(scale.sizes):
            self.spacing, self.unit = tuple(scale.sizes[axis] for axis in self.axes), scale.unit
        else:
            self.warnings.append(
                "the distance between slices is not stated, so sizes are in pixels. Give it last in --pixel-size, "
                f"as in {scale.sizes['X']:g}x{scale.sizes['Y']:g}x1{scale.unit}"
            )


def _check_limits(raster: Raster, layout: Layout) -> None:
    """Refuse what no format may exceed, before any pixel is read."""
    if raster.dtype.kind not in "biuf":
        raise BadFile(
            f"its values are {raster.dtype}, not real numbers. Save their magnitude, or another real quantity."
        )
    if layout.count("T" + SPATIAL) > MAX_PIXELS:
        raise BadFile(f"it claims to be {size_text(layout.shape)}, and the limit is {MAX_PIXELS:,} pixels. Split it.")
    if (channels := layout.count(CHANNEL)) > MAX_CHANNELS:
        raise BadFile(
            f"it has {channels} channels, and the limit is {MAX_CHANNELS}. Check --axes, or keep fewer bands."
        )
    if raster.memory > MAX_DECODED_BYTES:
        raise BadFile(
            f"it claims to be {size_text(layout.shape)}, which takes {raster.memory >> 30:,} GB to decode in one "
            f"piece, and the limit is {MAX_DECODED_BYTES >> 30} GB. If the size is right, save it as a tiled TIFF."
        )
