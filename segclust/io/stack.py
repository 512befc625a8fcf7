"""A folder of slices as one volume."""

from dataclasses import replace

import numpy as np

from segclust.core.errors import SegclustError, size_text
from segclust.core.image import Array
from segclust.io.alignment import ALIGNED, misalignment, same_pixel_size
from segclust.io.coding import Coding
from segclust.io.dataset import Dataset
from segclust.io.formats.dicom_series import Placement, arranged
from segclust.io.raster import SMALL, STREAMING_MEMORY, BadFile, Raster, WindowedArray, byte_count
from segclust.io.scene_choice import chosen_scene
from segclust.io.streaming.chunks import ChunkedArray


def read(slices: list[Dataset], scene: str | None) -> Raster:
    if not slices:
        raise BadFile("none of its files holds an image. Check the path.")
    notes = [note for each in slices for note in each.warnings]
    if dicom := all(isinstance(each.raster.header, Placement) for each in slices):
        slices, left_out = _one_series(slices, scene)
        notes += left_out
    else:
        chosen_scene([""], scene)
    _check_alike(slices)
    first, counts = slices[0], (1, len(slices))
    raster = replace(
        first.raster,
        suffix=".ome.tif" if first.suffix == ".ome.tif" else ".tif",
        affine=first.raster.affine if first.world_axes == "xy" else None,
    )
    if dicom:
        volume = arranged([each.raster.header for each in slices], [each.path.name for each in slices])
        slices, counts, raster = [slices[number] for number in volume.order], volume.counts, volume.placed(raster)
        notes += volume.warnings
    elif first.world_axes == "xy":
        notes.append("these files show the same ground. If they are its bands, use --as-channels instead of --stack")
    dtype = np.result_type(*{each.dtype for each in slices})
    gaps = any(each.may_have_gaps for each in slices)  # they travel as one more sample
    counted = {axis: count for axis, count in zip("TZ", counts, strict=True) if count > 1} or {"Z": 1}
    shape = (*counted.values(), *first.shape, first.channels + gaps)
    chunk = (*(1 for _ in counted), *shape[-3:])

    def load(number: int) -> Array:
        block = slices[number].read_all()
        slices[number].release()
        if not gaps:
            return block.values.astype(dtype, copy=False).reshape(chunk)
        valid = np.ones(first.shape, bool) if block.valid is None else block.valid
        return np.concatenate([block.values, valid[..., None]], axis=-1, dtype=dtype).reshape(chunk)

    def open_samples() -> WindowedArray:
        if byte_count(shape, dtype) > SMALL:
            return ChunkedArray(shape, chunk, dtype, load)
        return np.concatenate([load(number) for number in range(len(slices))]).reshape(shape)

    coding = Coding(colour=first.colour)
    if gaps:
        coding = replace(coding, bands=slice(first.channels), alpha=first.channels, known=not first.raster.painted)
    return replace(
        raster,
        shape=shape,
        axes=f"{''.join(counted)}{first.axes}S",
        dtype=dtype,
        open=open_samples,
        memory=min(2 * byte_count(shape, dtype), STREAMING_MEMORY) + 2 * max(each.memory for each in slices),
        streams=True,
        coding=coding,
        mask=None,
        as_pages=None,
        slices=tuple(each.path for each in slices),
        files=tuple(file for each in slices for file in each.files),
        warnings=tuple(dict.fromkeys(notes)),
    )


def _one_series(files: list[Dataset], scene: str | None) -> tuple[list[Dataset], list[str]]:
    """The DICOM files of the chosen series, without scouts, and a note on those."""
    kept = [each for each in files if not each.raster.header.scout] or files
    scouts = [each.path.name for each in files if each.raster.header.scout] if len(kept) < len(files) else []
    series: dict[str | None, list[Dataset]] = {}
    for each in kept:
        series.setdefault(each.raster.header.series, []).append(each)
    names = [group[0].raster.header.description or group[0].path.name for group in series.values()]
    note = f"{len(scouts)} scout image(s), such as {scouts[0]}, are left out of the volume" if scouts else None
    return list(series.values())[chosen_scene(names, scene, "series")], [note] if note else []


def _check_alike(slices: list[Dataset]) -> None:
    first = slices[0]
    for each in slices:
        if len(each.shape) > 2 or each.layout.count("T") > 1:
            raise SegclustError(f"{each.path}: this file holds several slices itself. Segment it without --stack.")
        if _description(each) != _description(first):
            difference = f"is {_description(each)} but {first.path.name} is {_description(first)}"
        elif not same_pixel_size(each, first):
            difference = f"has another pixel size than {first.path.name}"
        elif each.world_axes == "xy" and misalignment(each, first) > ALIGNED:
            difference = f"shows other ground than {first.path.name}"
        else:
            continue
        raise SegclustError(f"{each.path}: this slice {difference}. Keep only the slices of one volume in the folder.")


def _description(dataset: Dataset) -> str:
    # A DICOM slice's type depends on its own slope, while its units do not.
    depth = "DICOM" if isinstance(dataset.raster.header, Placement) else dataset.dtype
    return f"{size_text(dataset.shape)} ({dataset.channels}-channel {depth})"
