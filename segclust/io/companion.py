"""Opening a file that accompanies an image, so that it lies exactly on that image."""

from collections.abc import Mapping
from dataclasses import replace

from segclust.core.errors import SegclustError, size_text
from segclust.io.alignment import ALIGNED, misalignment, turn_onto
from segclust.io.dataset import Turn
from segclust.io.origins import InputFiles, ShapeFile, SliceFiles
from segclust.io.source import Frame, Location, Source, origin_of
from segclust.io.suffixes import is_shapes, stem


def open_companion(
    path: Location,
    source: Source,
    role: str,
    labels: bool = True,
    plane: bool = False,
    class_field: str | None = None,
    names: Mapping[int, str] | None = None,
) -> Source:
    """Open a file that lies on an input, such as a mask.

    With `plane`, a single slice will do for a volume. `class_field` and the classes' `names` concern shapes.
    """
    origin = _in_order_of(source, origin_of(path))
    if labels and is_shapes(origin.path):
        affine = source.raster.affine
        on_map = tuple(affine.ravel().tolist()) if affine is not None and len(affine) == 2 else None
        known = tuple((name, value) for value, name in (names or {}).items())
        origin = ShapeFile(origin.path, source.layout, on_map, source.crs, role.split()[0], class_field, known)
    companion = Source(origin, like=source.layout, labels=labels)
    shape = source.shape
    if plane and len(companion.shape) == 2:
        shape = tuple(length for axis, length in zip(source.axes, shape, strict=True) if axis != "Z")
    turn = turn_onto(companion, source) or _turn_by_format(companion, source, shape, role)
    if turn and turn != tuple((axis, False) for axis in range(len(turn))):
        companion = Source(origin, like=source.layout, labels=labels, turn=turn)
    if companion.shape != shape:
        raise _other_size(companion, source, role)
    if (shift := misalignment(companion, source)) > ALIGNED:
        raise SegclustError(
            f"{companion.path}: the {role} has another affine or georeference than {source.path.name}, up to "
            f"{shift:.1f} pixels away. Resample it onto the image's grid."
        )
    return companion


def for_each_frame(companion: Source, source: Source, role: str) -> tuple[Frame, ...]:
    """A companion of one frame serves every time point."""
    count = source.layout.count("T")
    if companion.layout.count("T") not in (1, count):
        raise _other_size(companion, source, role)
    return (tuple(companion.frames) * count) if len(companion.frames) == 1 else tuple(companion.frames)


def _in_order_of(source: Source, origin: InputFiles) -> InputFiles:
    """Slices that are named as the image's own follow their order, which for DICOM is not that of the names."""
    names = [stem(path) for path in source.raster.slices]
    if isinstance(origin, SliceFiles) and len(origin.paths) == len(set(names)) == len(names):
        by_name = {stem(path): path for path in origin.paths}
        if by_name.keys() == set(names):
            return replace(origin, paths=tuple(by_name[name] for name in names))
    return origin


def _turn_by_format(companion: Source, source: Source, shape: tuple[int, ...], role: str) -> Turn | None:
    """NIfTI runs x, y, z and the others z, y, x, unless an array was saved as it was. Only the shape can tell."""
    if ".npy" in (source.suffix, companion.suffix) or source.raster.columns_first == companion.raster.columns_first:
        return None
    if companion.shape != shape[::-1]:
        return None
    if companion.shape == shape and not is_shapes(companion.path):
        raise SegclustError(
            f"{companion.path}: only one of the {role} and {source.path.name} is NIfTI, so their axes may run in "
            f"opposite orders. Save the {role} in the image's format."
        )
    return tuple((axis, False) for axis in reversed(range(len(shape))))


def _other_size(companion: Source, source: Source, role: str) -> SegclustError:
    own, wanted = (size_text(each.layout.only("T").shape + each.shape) for each in (companion, source))
    is_slice = len(companion.shape) > len(source.shape)
    remedy = "If that is a slice, give its folder with --stack." if is_slice else "Export it at the image's size."
    return SegclustError(f"{companion.path}: the {role} is {own} but {source.path.name} is {wanted}. {remedy}")
