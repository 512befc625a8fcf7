"""DICOM slices, be they files or frames, put in order and placed in the patient."""

from dataclasses import dataclass, replace

import numpy as np

from segclust.core.image import Array
from segclust.io.pixel_size import scale_of
from segclust.io.raster import BadFile, Raster, UnevenSlices

SAME_PLACE = 1e-4  # mm
SAME_DIRECTION = 1e-2  # by which direction cosines may differ
EVEN = 0.05  # the share by which gaps may differ, as positions are rounded
HOLE = 4  # a gap this many times those beside it is no change of spacing: a part of the scan is missing
TO_RAS = np.array([-1, -1, 1])  # DICOM counts to the patient's left and back, NIfTI to the right and front


@dataclass(frozen=True)
class Placement:
    """What one slice says of itself. Lengths are in mm."""

    series: str | None = None
    description: str | None = None
    scout: bool = False
    instance: int | None = None
    time: tuple[float, ...] = ()  # whatever says when it was taken
    position: tuple[float, ...] | None = None  # of the first pixel's centre
    cosines: tuple[float, ...] = (1, 0, 0, 0, 1, 0)  # the directions along a row, and down a column
    pixel: tuple[float, ...] | None = None  # width and height
    step: float | None = None  # to the next slice, for want of positions
    thickness: float | None = None

    @property
    def normal(self) -> Array:
        return np.cross(self.cosines[:3], self.cosines[3:])


@dataclass(frozen=True, eq=False)
class Volume:
    order: list[int]  # by time, then by depth
    counts: tuple[int, int]  # of time points and of slices
    first: Placement
    depth: float | None  # a slice's mean thickness
    stride: Array | None = None  # the mean way from one slice to the next, which a tilted gantry skews
    uneven: UnevenSlices | None = None
    warnings: tuple[str, ...] = ()

    def placed(self, raster: Raster) -> Raster:
        first, affine, deep = self.first, None, self.counts[1] > 1
        stride = first.normal * self.depth if self.stride is None and self.depth else self.stride
        if deep and first.position and first.pixel and stride is not None:
            in_plane = np.reshape(first.cosines, (2, 3)).T * first.pixel
            affine = np.column_stack([in_plane, stride, first.position]) * TO_RAS[:, None]
        scale = scale_of("mm", first.pixel[0], first.pixel[1], self.depth) if first.pixel else None
        return replace(raster, scale=scale, affine=affine, uneven=self.uneven, suffix=".nii.gz" if deep else ".tif")


def arranged(slices: list[Placement], names: list[str]) -> Volume:
    """Order the slices into a volume. `names` are what messages call the slices."""
    _check_parallel(slices, names)
    numbered = sorted(range(len(slices)), key=lambda number: slices[number].instance or 0)
    if len(slices) == 1 or any(each.position is None for each in slices):
        first = slices[numbered[0]]
        return Volume(numbered, (1, len(slices)), first, first.step or first.thickness)
    depths = np.array([each.position for each in slices]) @ slices[0].normal
    by_depth = np.argsort(depths, kind="stable")
    places = np.split(by_depth, np.flatnonzero(np.diff(depths[by_depth]) > SAME_PLACE) + 1)
    for place in places:
        times = {slices[number].time for number in place}
        if len(place) != len(places[0]) or len(times) < len(place):
            twins = max(places, key=len)
            raise BadFile(
                f"{names[twins[0]]} and {names[twins[1]]} lie at one position, and are not the time points of a whole "
                "series. If they are echoes or copies, put each volume in a folder of its own, or convert to NIfTI."
            )
    table = np.array([sorted(place, key=lambda number: slices[number].time) for place in places]).T
    column = [slices[number] for number in table[0]]
    volume = Volume(table.ravel().tolist(), table.shape, column[0], column[0].step or column[0].thickness)
    return volume if len(column) == 1 else _spaced(volume, column, depths[table[0]], [names[k] for k in table[0]])


def _check_parallel(slices: list[Placement], names: list[str]) -> None:
    cosines = np.array([each.cosines for each in slices])
    if (odd := np.abs(cosines - np.median(cosines, axis=0)).max(axis=1) > SAME_DIRECTION).any():
        raise BadFile(
            f"{names[odd.argmax()]} is not parallel to the other slices, so they are not one volume. "
            "Leave out scouts and other views."
        )


def _spaced(volume: Volume, slices: list[Placement], depths: Array, names: list[str]) -> Volume:
    gaps = np.diff(depths)
    stride = np.subtract(slices[-1].position or (), slices[0].position or ()) / len(gaps)
    if np.ptp(gaps) <= EVEN * gaps.mean():
        return replace(volume, depth=float(f"{gaps.mean():.6g}"), stride=stride)
    stated = np.array([each.thickness for each in slices], float)
    known = bool((stated > 0).all())
    around = np.pad(gaps, 1)
    usual = np.maximum(np.maximum(around[:-2], around[2:]), np.maximum(np.median(gaps), stated[1:] if known else 0))
    hole = int((gaps / usual).argmax())
    if gaps[hole] > HOLE * usual[hole]:
        raise BadFile(
            f"{gaps[hole]:.3g} mm lie between {names[hole]} and {names[hole + 1]}, so slices are missing. "
            "Copy the whole series, or put each part in a folder of its own."
        )
    # Two slices share the gap between them in proportion to their stated thickness, and the outermost are symmetric.
    after = gaps * (stated[:-1] / (stated[:-1] + stated[1:]) if known else 0.5)
    before = gaps - after
    thickness = np.r_[after[0], before] + np.r_[after, before[-1]]
    note = (
        f"slices are {gaps.min():.3g} to {gaps.max():.3g} mm apart, and each counts with its own thickness. "
        "A labels file has only their mean step, as the series has in ITK-SNAP: take volumes from the report"
    )
    uneven = UnevenSlices(depths - depths[0], thickness)
    return replace(volume, depth=float(thickness.mean()), stride=stride, uneven=uneven, warnings=(note,))
