"""Which format a file has, and what its results are called. Both follow from its suffix, if it has one."""

import os
import re
from contextlib import suppress
from pathlib import Path, PurePath

from segclust.core.errors import SegclustError

# Each suffix names the module that reads it, which is imported only when such a file is met.
READERS = {
    ".png": "formats.png",
    **dict.fromkeys((".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp"), "formats.pictures"),
    **dict.fromkeys((".pbm", ".pgm", ".ppm", ".pnm"), "formats.pnm"),
    **dict.fromkeys((".ome.tif", ".ome.tiff", ".tif", ".tiff", ".btf", ".svs"), "formats.tiff"),
    ".jp2": "geo.geotiff",
    ".vrt": "geo.vrt",
    ".hdr": "geo.envi",
    **dict.fromkeys((".nii", ".nii.gz"), "formats.nifti"),
    **dict.fromkeys((".dcm", ".dicom", ".ima"), "formats.dicom"),
    **dict.fromkeys((".nrrd", ".nhdr"), "formats.nrrd_file"),
    **dict.fromkeys((".mrc", ".mrcs", ".rec"), "formats.mrc"),
    ".npy": "formats.npy",
    ".czi": "microscopy.czi",
    ".nd2": "microscopy.nikon",
    ".lif": "microscopy.lif",
    **dict.fromkeys((".ome.zarr", ".zarr"), "microscopy.ome_zarr"),
}
WRITERS = {
    **dict.fromkeys((".tif", ".tiff", ".ome.tif", ".ome.tiff"), "formats.tiff_output"),
    **{ending: READERS[ending] for ending in (".png", ".hdr", ".nii", ".nii.gz", ".nrrd", ".mrc", ".mrcs", ".npy")},
}
PICTURES = {"formats.png": "PNG", "formats.pictures": "JPEG", "formats.pnm": "PNM", "formats.tiff": "GTiff"}
GDAL_DRIVERS = {".bmp": "BMP", ".gif": "GIF", ".webp": "WEBP", ".jp2": "JP2OpenJPEG"}
SHAPES = ".geojson"
ZARR_METADATA = ("zarr.json", ".zattrs", ".zarray")
ENVI_DATA = ".img"
ENVI_ENDINGS = ("", ENVI_DATA, ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip", ".envi", ".hyspex", ".sli")
HEADER_START = 4096  # bytes
DICOM_PREAMBLE, DICOM_MARK = 128, b"DICM"
INDEX_START, DICOM_INDEX = 256, b"1.2.840.10008.1.3.10"  # the class of DICOMDIR and DIRFILE, named this early


def suffix(path: str | PurePath) -> str:
    """The image suffix in lower case, or "" if there is none."""
    name = PurePath(path).name.lower()
    return next((known for known in READERS if name.endswith(known)), "")


def is_image(path: Path) -> bool:
    if suffix(path) == ".hdr":  # ENVI also puts one beside each TIFF that it saves
        return not re.search(rb"(?i)file type\s*=\s*TIFF", start_of(path, HEADER_START))
    return bool(suffix(path)) or is_zarr(path) or (is_dicom(path) and not _is_dicom_index(path))


def is_zarr(path: Path) -> bool:
    """Whether it is a Zarr store, or a group within one, such as a series, a well or an image's labels."""
    return path.name.lower().endswith(".zarr") or any(os.path.isfile(path / name) for name in ZARR_METADATA)  # noqa: PTH113


def is_shapes(path: str | PurePath) -> bool:
    return PurePath(path).suffix.lower() == SHAPES


def is_dicom(path: Path) -> bool:
    """Whether a file has DICOM's mark. Names do not tell: scanners call their files IM0001 or 1.2.840.113619.7."""
    return start_of(path, DICOM_PREAMBLE + 4)[DICOM_PREAMBLE:] == DICOM_MARK


def _is_dicom_index(path: Path) -> bool:
    return path.name.upper() == "DICOMDIR" or DICOM_INDEX in start_of(path, INDEX_START)


def to_open(path: Path) -> Path:
    """The header of ENVI's data, unless that could mean another file, and any other file itself."""
    header = None if is_image(path) else envi_header(path)
    return header if header and envi_data(header) == [path] else path


def envi_header(data: Path) -> Path | None:
    names = (name + ending for name in (data.name, data.stem) for ending in (".hdr", ".HDR"))
    return next(filter(Path.is_file, map(data.with_name, names)), None)


def envi_data(header: Path) -> list[Path]:
    """The files that a header may describe."""
    spellings = ([header.with_name(header.stem + each) for each in (end, end.upper())] for end in ENVI_ENDINGS)
    return [found for names in spellings if (found := next(filter(Path.is_file, names), None))]


def start_of(path: Path, length: int) -> bytes:
    with suppress(OSError):
        if path.is_file():  # opening a pipe would wait for ever
            with path.open("rb") as file:
                return file.read(length)
    return b""


def stem(path: str | PurePath) -> str:
    return PurePath(path).name[: -len(SHAPES if is_shapes(path) else suffix(path)) or None]


def natural_order(path: str | PurePath) -> tuple[list[str | int], str]:
    """A sort key that puts slice2 before slice10, whatever the letter case."""
    parts = re.split(r"(\d+)", str(path).casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], str(path)


def reader(path: Path) -> str:
    if is_zarr(path):
        return READERS[".zarr"]
    if is_image(path) or is_dicom(path):
        return READERS.get(suffix(path), READERS[".dcm"])
    if suffix(path):
        raise SegclustError(f"{path}: this header only describes a TIFF. Give the TIFF itself.")
    if is_shapes(path):
        raise SegclustError(f"{path}: these are shapes, not an image. Give them with --marks, --mask or --truth.")
    if envi_header(path):
        return READERS[".hdr"]
    raise SegclustError(f"{path}: the suffix is not that of an image. Give one of {' '.join(READERS)}.")


def gdal_driver(path: Path) -> str:
    """The one that GDAL may use for a file. Without a known suffix, it is ENVI's data or ERDAS Imagine."""
    known = GDAL_DRIVERS.get(suffix(path)) or PICTURES.get(READERS.get(suffix(path), ""))
    return known or ("ENVI" if envi_header(path) else "HFA")


def named(base: Path, ending: str) -> tuple[Path, ...]:
    """The files of one output: the one to open, then any that go with it."""
    endings = (ending, ENVI_DATA) if ending.lower() == ".hdr" else (ending,)
    return tuple(base.with_name(base.name + each) for each in endings)
