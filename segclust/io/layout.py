"""What a file's axes mean, and where a frame's window lies among them."""

import math
from dataclasses import dataclass

from segclust.core.errors import UsageError, size_text
from segclust.core.image import Array, Window
from segclust.io.raster import BadFile, Raster

SPATIAL = "ZYX"
CHANNEL = "CS"  # S are the samples of one pixel (red, green, blue, alpha), as in TIFF
UNUSED = "-"  # an axis of length 1
LIKELY_AXES = {
    3: "--axes YXC (channels last), CYX (channels first), ZYX (a volume) or TYX (a time series)",
    4: "--axes ZYXC, CZYX or ZCYX (a volume with channels), TZYX (volumes over time) or TYXC",
}


@dataclass(frozen=True)
class Layout:
    """The axes of a file, in stored order. Frames keep the spatial ones in that order, and put channels last."""

    axes: str
    shape: tuple[int, ...]

    def only(self, letters: str) -> "Layout":
        kept = [position for position, axis in enumerate(self.axes) if axis in letters]
        return Layout("".join(self.axes[k] for k in kept), tuple(self.shape[k] for k in kept))

    def count(self, letters: str) -> int:
        return math.prod(self.only(letters).shape)

    def with_axis(self, axis: str, length: int, position: int) -> "Layout":
        axes = self.axes[:position] + axis + self.axes[position:]
        return Layout(axes, (*self.shape[:position], length, *self.shape[position:]))

    def reversed(self) -> "Layout":
        return Layout(self.axes[::-1], self.shape[::-1])

    def filled(self, axes: str) -> "Layout":
        """Just `axes`, in their order. Those that it lacks have length 1."""
        return Layout("".join(axis if axis in self.axes else UNUSED for axis in axes), tuple(map(self.count, axes)))

    def index(self, frame: int, window: Window) -> Window:
        cuts = dict(zip(self.only(SPATIAL).axes, window, strict=True), T=slice(frame, frame + 1))
        return tuple(cuts.get(axis, slice(None)) for axis in self.axes)

    def to_frame(self, stored: Array) -> Array:
        """The stored samples of one frame's window as (*spatial, C, S)."""
        spatial = Layout(self.axes, stored.shape).only(SPATIAL).shape
        return stored.transpose(self._frame_order()).reshape(*spatial, self.count("C"), self.count("S"))

    def from_frame(self, values: Array) -> Array:
        """The reverse, from (*spatial) or (*spatial, channels)."""
        lengths = dict(zip(self.only(SPATIAL).axes, values.shape, strict=False), T=1)
        order = self._frame_order()
        spread = values.reshape([lengths.get(self.axes[k], self.shape[k]) for k in order])
        return spread.transpose([order.index(k) for k in range(len(order))])

    def _frame_order(self) -> list[int]:
        return sorted(range(len(self.axes)), key=lambda position: CHANNEL.find(self.axes[position]))


def parse_axes(text: str) -> str:
    axes = text.strip().upper().replace("S", "C")
    if not {"Y", "X"} <= set(axes) <= set("TCZYX") or len(set(axes)) < len(axes):
        raise UsageError(
            f"--axes {text}: not a list of axes. Give Y, X and any of Z (depth), C (channels) and T (time), "
            "each once and in the file's order, such as YXC or ZYX."
        )
    return axes


def settled_layout(raster: Raster, axes: str | None, like: Layout | None, labels: bool) -> Layout:
    """The user's word comes first, then that of the image which the file accompanies, then the file's own."""
    layout = _stated_layout(raster.axes, raster.shape)
    if 0 in raster.shape:
        raise BadFile(f"it is {size_text(raster.shape)} and so holds no pixels. Export it again.")
    if axes is not None:
        layout = _given_layout(layout, parse_axes(axes))
    elif like is not None:
        layout = _matching_layout(layout, like)
    elif labels:
        layout = _guessed_layout(layout)
    _check_settled(layout)
    return layout


def _stated_layout(axes: str, shape: tuple[int, ...]) -> Layout:
    """What the file says, with Q for what it leaves open."""
    letters = "".join(axis if length > 1 or axis in "YX" else UNUSED for axis, length in zip(axes, shape, strict=True))
    layout = Layout(letters, shape)
    if "Y" not in letters and letters.count("Q") == 2:
        return _renamed(layout, "YX", "Q")
    return layout


def _given_layout(stated: Layout, axes: str) -> Layout:
    """What `--axes` says. It may leave out the axes of length 1, and need not repeat a file's colour samples."""
    used = stated.axes.replace(UNUSED, "")
    spare = {new for new, old in zip(axes, stated.axes, strict=False) if old == UNUSED}
    if len(axes) == len(stated.axes) and not spare & {"Y", "X"}:
        letters = axes
    elif len(axes) == len(used):
        letters = _renamed(stated, axes, used).axes
    elif len(axes) == len(used) - 1 and used.endswith("S") and "C" not in axes:
        letters = _renamed(stated, axes, used[:-1]).axes
    else:
        raise BadFile(
            f"--axes {axes} names {len(axes)} axes, but the file is {size_text(stated.only(used).shape)}. "
            "Give one letter for each, or leave out --axes."
        )
    letters = "".join("S" if (new, old) == ("C", "S") else new for new, old in zip(letters, stated.axes, strict=True))
    return _stated_layout(letters, stated.shape)


def _matching_layout(stated: Layout, image: Layout) -> Layout:
    """A mask's or truth's axes mean what the image's do wherever their lengths agree, whatever the file calls them."""
    spatial = image.only(SPATIAL)
    for letters in ("QT" + SPATIAL, "QT" + SPATIAL + CHANNEL):
        own = stated.only(letters)
        pages = Layout("T" + spatial.axes, own.shape[:1] + spatial.shape)
        for candidate in (image.only("T" + SPATIAL), spatial, image.only("T" + SPATIAL + CHANNEL), pages):
            if len(own.shape) > 2 and own.shape == candidate.shape:
                return _renamed(stated, candidate.axes, letters)
    return _guessed_layout(stated)


def _guessed_layout(stated: Layout) -> Layout:
    """Guess the axes for label maps, which have no channels to mistake: open axes are time, depth, rows and columns."""
    free = "".join(axis for axis in "T" + SPATIAL if axis not in stated.axes)
    count = stated.axes.count("Q")
    return _renamed(stated, free[-count:], "Q") if 0 < count <= len(free) else stated


def _check_settled(layout: Layout) -> None:
    used = layout.axes.replace(UNUSED, "")
    if len(used) < 2:
        raise BadFile(f"it holds an array of shape {layout.shape}, and an image has at least two axes. Reshape it.")
    if "Q" in used or len(set(used)) < len(used) or not {"Y", "X"} <= set(used):
        likely = LIKELY_AXES.get(len(used), "--axes and a letter of TCZYX for each")
        raise BadFile(f"it is {size_text(layout.shape)} and does not say what these axes are. Say so with {likely}.")


def _renamed(layout: Layout, names: str, replaced: str) -> Layout:
    fresh = iter(names)
    return Layout("".join(next(fresh) if axis in replaced else axis for axis in layout.axes), layout.shape)
