"""DICOM: single slices, and files of several frames."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import pixels

from segclust.core.image import Array
from segclust.io.coding import Coding, palette_coding, rescaling
from segclust.io.formats import dicom_jpeg
from segclust.io.formats.dicom_series import Placement, in_depth_order
from segclust.io.pixel_size import scale_of
from segclust.io.raster import BadFile, Raster, byte_count, check_length, damaged

warnings.filterwarnings("ignore", module="pydicom")  # real scanners break the standard in many harmless ways
dicom_jpeg.register()

COPIES = 4  # the file's bytes, the decoded frames, and those in order and rescaled as float32
DEFERRED = 4096  # bytes beyond which an element is left in the file until it is needed


@dataclass(frozen=True)
class Frame:
    """Looks up a frame's attribute, which an enhanced file keeps in a group of that frame or of all frames."""

    dataset: Any
    number: int = 0

    def get(self, group: str, name: str, default: Any = None) -> Any:
        own = self.dataset.get("PerFrameFunctionalGroupsSequence", [])[self.number : self.number + 1]
        groups = [*own, *self.dataset.get("SharedFunctionalGroupsSequence", [])]
        holders = [*(item for each in groups for item in each.get(group, [])), self.dataset]
        return next((holder.get(name) for holder in holders if holder.get(name) not in (None, "")), default)

    def rescale(self) -> tuple[float, float]:
        group = "PixelValueTransformationSequence"
        return float(self.get(group, "RescaleSlope", 1)), float(self.get(group, "RescaleIntercept", 0))

    def placement(self) -> Placement:
        position = self.get("PlanePositionSequence", "ImagePositionPatient")
        cosines = self.get("PlaneOrientationSequence", "ImageOrientationPatient", (1, 0, 0, 0, 1, 0))
        depth = None if position is None else float(np.dot(np.cross(cosines[:3], cosines[3:]), position))
        return Placement(self.dataset.get("SeriesInstanceUID"), depth, self.dataset.get("InstanceNumber"))


def read(path: Path) -> Raster:
    dataset = _header(path)
    shape = (int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns, dataset.get("SamplesPerPixel", 1))
    dtype = pixels.utils.pixel_dtype(dataset, as_float="PixelData" not in dataset)
    syntax = dataset.file_meta.TransferSyntaxUID
    frame_bytes = 1 if syntax.is_compressed or syntax.is_deflated else shape[1] * shape[2] * dataset.BitsAllocated // 8
    check_length(shape[0] * frame_bytes, path.stat().st_size)
    frames = [Frame(dataset, number) for number in range(shape[0])]
    in_time = "FrameTime" in dataset or "FrameTimeVector" in dataset
    placed = "PerFrameFunctionalGroupsSequence" in dataset and not in_time  # else only the first frame has a position
    order, step, notes = in_depth_order([frame.placement() if placed else Placement() for frame in frames])
    if len(offsets := np.atleast_1d(dataset.get("GridFrameOffsetVector", ()))) > 1:
        step = float(offsets[1] - offsets[0])
    coding = _coding(dataset, dtype)
    rescales = [frames[number].rescale() for number in order]
    # A coding is the same for all frames, so what differs between them, or needs a table, is applied at once.
    converted = len(set(rescales)) > 1 or "ModalityLUTSequence" in dataset

    def decode() -> Array:
        stored = pixels.pixel_array(pydicom.dcmread(path)).reshape(shape)[order]
        return _converted(stored, dataset, coding, rescales) if converted else stored

    def measure(name: str) -> Any:
        return frames[0].get("PixelMeasuresSequence", name)

    height, width = measure("PixelSpacing") or dataset.get("ImagerPixelSpacing") or (None, None)
    return Raster(
        shape,
        "TYXS" if in_time else "ZYXS",
        np.dtype(np.float32) if converted else dtype,
        decode,
        COPIES * byte_count(shape, dtype),
        coding=Coding() if converted else replace(coding, rescale=rescaling(*rescales[0])),
        scale=scale_of("mm", width, height, step or measure("SpacingBetweenSlices") or measure("SliceThickness")),
        header=frames[0].placement(),
        warnings=notes,
    )


def _header(path: Path) -> Any:
    try:
        dataset = pydicom.dcmread(path, defer_size=DEFERRED)
    except pydicom.errors.InvalidDicomError as error:
        raise damaged("no DICOM header") from error
    if not any(name in dataset for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise BadFile("this DICOM file holds no pixels. Leave it out or, if it is cut short, copy it again.")
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in pydicom.uid.MPEGTransferSyntaxes or not pixels.get_decoder(syntax).is_available:
        raise BadFile(f"its compression ({syntax.name}) is not one that segclust reads. Export it uncompressed.")
    return dataset


def _coding(dataset: Any, dtype: np.dtype) -> Coding:
    if dataset.get("SamplesPerPixel", 1) == 3:
        return Coding(colour=True)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return palette_coding(pixels.apply_color_lut(np.arange(2**dataset.BitsStored, dtype=dtype), dataset)[:, :3])
    coding = Coding()
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        coding = Coding(inverted=-1 if dtype.kind == "i" else 2**dataset.BitsStored - 1)
    if (padding := dataset.get("PixelPaddingValue")) is not None:
        limits = np.array([padding, dataset.get("PixelPaddingRangeLimit", padding)]).astype(dtype)  # may lack its sign
        coding = replace(coding, nodata=(int(limits.min()), int(limits.max())))
    return coding


def _converted(stored: Array, dataset: Any, coding: Coding, rescales: list[tuple[float, float]]) -> Array:
    values = np.empty(stored.shape, np.float32)
    for frame, samples, rescale in zip(values, stored, rescales, strict=True):
        block = replace(coding, rescale=rescaling(*rescale)).decode(samples[..., None])
        shown, valid = block.values, block.valid
        frame[...] = pixels.apply_modality_lut(shown, dataset) if "ModalityLUTSequence" in dataset else shown
        if valid is not None:
            frame[~valid] = np.nan
    return values
