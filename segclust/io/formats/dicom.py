"""DICOM: single slices, and files of several frames."""

from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import pixels, uid
from pydicom.datadict import keyword_for_tag

from segclust.core.image import Array
from segclust.io.coding import Coding, palette_coding, rescaling
from segclust.io.formats import dicom_jpeg
from segclust.io.formats.dicom_series import Placement, Volume, arranged
from segclust.io.raster import MAX_DEFLATION, BadFile, NoImage, Raster, byte_count, check_length, damaged
from segclust.io.suffixes import is_dicom
from segclust.io.time_step import time_step_of

dicom_jpeg.register()

COPIES = 4  # the file's bytes, the decoded frames, and those in order and rescaled as float32
DEFERRED = 4096  # bytes beyond which an element is left in the file until it is needed
FRAME_BYTES = 8  # the least that a compressed frame takes
FIRST_GROUPS = (b"\x02\x00", b"\x08\x00", b"\x00\x08")  # what a data set without a preamble starts with
DEPTH_VECTORS = {"SliceVector", "SliceLocationVector", "GridFrameOffsetVector", "PageNumberVector"}
TIMES = (
    ("CardiacSynchronizationSequence", "NominalCardiacTriggerDelayTime"),
    ("FrameContentSequence", "TemporalPositionIndex"),
    ("", "TriggerTime"),
    ("", "TemporalPositionIdentifier"),
)


@dataclass(frozen=True)
class DicomFrame:
    """Looks up a frame's attribute, which an enhanced file keeps in a group of that frame or of all frames."""

    dataset: Any
    groups: tuple[Any, ...]

    def get(self, group: str, name: str, default: Any = None) -> Any:
        holders = [*(item for each in self.groups for item in each.get(group, [])), self.dataset]
        holders += self.dataset.get("DetectorInformationSequence", [])[:1]  # where nuclear medicine keeps its place
        return next((holder.get(name) for holder in holders if holder.get(name) not in (None, "")), default)

    def numbers(self, group: str, name: str) -> tuple[float, ...] | None:
        return None if (values := self.get(group, name)) is None else tuple(map(float, np.atleast_1d(values)))

    def rescale(self) -> tuple[float, float]:
        group, dose = "PixelValueTransformationSequence", self.get("", "DoseGridScaling", 1)
        return float(self.get(group, "RescaleSlope", 1)) * float(dose), float(self.get(group, "RescaleIntercept", 0))

    def placement(self) -> Placement:
        dataset, measures = self.dataset, "PixelMeasuresSequence"
        spacing = self.numbers(measures, "PixelSpacing")
        if not spacing and (spacing := self.numbers("", "ImagerPixelSpacing")):  # at the detector, not in the patient
            spacing = tuple(size / self.get("", "EstimatedRadiographicMagnificationFactor", 1) for size in spacing)
        times = [time for time in (self.numbers(*where) for where in TIMES) if time]
        return Placement(
            series=dataset.get("SeriesInstanceUID"),
            description=dataset.get("SeriesDescription"),
            scout="LOCALIZER" in self.get("", "ImageType", ()),
            instance=self.get("", "InstanceNumber"),
            time=sum(times, ()),
            position=self.numbers("PlanePositionSequence", "ImagePositionPatient"),
            cosines=self.numbers("PlaneOrientationSequence", "ImageOrientationPatient") or Placement.cosines,
            pixel=spacing[::-1] if spacing else None,
            step=self.get(measures, "SpacingBetweenSlices"),
            thickness=self.get(measures, "SliceThickness"),
        )


def read(path: Path) -> Raster:
    dataset = _header(path)
    count, plane = int(dataset.get("NumberOfFrames") or 1), (dataset.Rows, dataset.Columns)
    dtype = pixels.utils.pixel_dtype(dataset, as_float="PixelData" not in dataset)
    syntax = dataset.file_meta.TransferSyntaxUID
    frame_bytes = FRAME_BYTES if syntax.is_compressed else max(1, plane[0] * plane[1] * dataset.BitsAllocated // 8)
    check_length(count * frame_bytes, path.stat().st_size * (MAX_DEFLATION if syntax.is_deflated else 1))
    if count > 1 and "TotalPixelMatrixRows" in dataset:
        raise BadFile("its frames are the tiles of a whole-slide image. Export the slide as a tiled TIFF.")
    if "MOSAIC" in (dataset.get("ImageType") or ()):
        raise BadFile("it is a Siemens mosaic, a volume whose slices lie side by side. Convert it to NIfTI (dcm2niix).")
    shared = tuple(dataset.get("SharedFunctionalGroupsSequence", ()))
    frames = [DicomFrame(dataset, (own, *shared)) for own in dataset.get("PerFrameFunctionalGroupsSequence", ())]
    if len(frames) not in (0, count):
        raise damaged(f"it has {count} frames and describes {len(frames)}")
    volume = _volume(dataset, frames or [DicomFrame(dataset, shared)], count)
    counted = {axis: length for axis, length in zip("TZ", volume.counts, strict=True) if length > 1}
    shape, coding = (*counted.values(), *plane, dataset.get("SamplesPerPixel", 1)), _coding(dataset, dtype)
    rescales = (
        [frames[number].rescale() for number in volume.order] if frames else [DicomFrame(dataset, shared).rescale()]
    )
    # A coding is the same for all frames, so what differs between them, or needs a table, is applied at once.
    converted = len(set(rescales)) > 1 or "ModalityLUTSequence" in dataset

    def decode() -> Array:
        whole = pydicom.dcmread(path, force=True)
        whole.file_meta.TransferSyntaxUID = syntax
        stored = pixels.pixel_array(whole).reshape(count, *shape[-3:])[volume.order]
        return (_converted(stored, dataset, coding, rescales) if converted else stored).reshape(shape)

    raster = Raster(
        shape,
        "".join(counted) + "YXS",
        np.dtype(np.float32) if converted else dtype,
        decode,
        COPIES * byte_count(shape, dtype),
        coding=Coding() if converted else replace(coding, rescale=rescaling(*rescales[0])),
        time_step=time_step_of(dataset.get("FrameTime"), "ms"),
        header=volume.first,
        warnings=volume.warnings,
    )
    return volume.placed(raster)


def _volume(dataset: Any, frames: list[DicomFrame], count: int) -> Volume:
    """Place a file's frames in space.

    Only an enhanced file places each of its frames. Others place the first, and say what changes after it.
    """
    placements, first = [frame.placement() for frame in frames], frames[0].placement()
    pointers = {keyword_for_tag(tag) for tag in np.atleast_1d(dataset.get("FrameIncrementPointer") or ()).tolist()}
    changing = {name for name in pointers | {"FrameTime", "FrameTimeVector"} if _changes(dataset, name)}
    if changing - DEPTH_VECTORS and changing & DEPTH_VECTORS:
        raise BadFile(f"its frames vary in several ways ({', '.join(sorted(changing))}). Convert it to NIfTI.")
    if changing - DEPTH_VECTORS or (first.position is None and len({each.time for each in placements}) == count > 1):
        return Volume(list(range(count)), (count, 1), first, None)
    if len(offsets := frames[0].numbers("", "GridFrameOffsetVector") or ()) == count > 1:
        places = np.add(first.position or (0, 0, 0), np.outer(np.subtract(offsets, offsets[0]), first.normal))
        placements = [replace(first, position=tuple(place)) for place in places]
    if len(placements) < count:
        return Volume(list(range(count)), (1, count), first, first.step or first.thickness)
    return arranged(placements, [f"frame {number + 1}" for number in range(count)])


def _changes(dataset: Any, name: str) -> bool:
    return name in dataset and (name.startswith("FrameTime") or len(np.unique(dataset.get(name))) > 1)


def _header(path: Path) -> Any:
    with path.open("rb") as file:
        if not is_dicom(path) and file.read(2) not in FIRST_GROUPS:
            raise damaged("no DICOM header")
    dataset = pydicom.dcmread(path, defer_size=DEFERRED, force=True)
    if not any(name in dataset for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
        if kind and "Image Storage" not in kind.name and "Rows" not in dataset:
            raise NoImage(f"{path}: this DICOM file is no image ({kind.name}). Leave it out.")
        raise BadFile("this DICOM file ends before its pixels, so it is cut short. Copy it again.")
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax in uid.MPEGTransferSyntaxes or not pixels.get_decoder(syntax).is_available:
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
    for frame, samples, rescale in zip(values, stored, cycle(rescales)):
        block = replace(coding, rescale=rescaling(*rescale)).decode(samples[..., None])
        shown, valid = block.values, block.valid
        frame[...] = pixels.apply_modality_lut(shown, dataset) if "ModalityLUTSequence" in dataset else shown
        if valid is not None:
            frame[~valid] = np.nan
    return values
