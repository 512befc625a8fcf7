"""Which format a file has, and what its results are called. Both follow from its suffix, if it has one."""

import re
from contextlib import suppress
from pathlib import Path, PurePath

from segclust.core.errors import SegclustError

# Each suffix names the module that reads it, which is imported only when such a file is met.
READERS = {
    ".png": "png",
    **dict.fromkeys((".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".webp"), "pictures"),
    **dict.fromkeys((".pbm", ".pgm", ".ppm", ".pnm"), "pnm"),
    **dict.fromkeys((".ome.tif", ".ome.tiff", ".tif", ".tiff", ".btf", ".svs"), "tiff"),
    ".hdr": "envi",
    **dict.fromkeys((".nii", ".nii.gz"), "nifti"),
    **dict.fromkeys((".dcm", ".dicom", ".ima"), "dicom"),
    ".npy": "npy",
}
WRITERS = {
    ".png": "png",
    ".tif": "tiff_output",
    ".tiff": "tiff_output",
    ".hdr": "envi",
    ".nii": "nifti",
    ".nii.gz": "nifti",
    ".npy": "npy",
}
ENVI_DATA = ".img"
HEADER_START = 4096  # bytes
DICOM_PREAMBLE, DICOM_MARK = 128, b"DICM"
INDEX_START, DICOM_INDEX = 256, b"1.2.840.10008.1.3.10"  # the class of DICOMDIR and DIRFILE, named this early


def suffix(path: str | PurePath) -> str:
    """The image suffix in lower case, or "" if there is none."""
    name = PurePath(path).name.lower()
    return next((known for known in READERS if name.endswith(known)), "")


def is_image(path: Path) -> bool:
    if suffix(path) == ".hdr":  # ENVI also puts one beside each TIFF that it saves
        return not re.search(rb"(?i)file type\s*=\s*TIFF", _start(path, HEADER_START))
    return bool(suffix(path)) or (is_dicom(path) and not _is_dicom_index(path))


def to_open(path: Path) -> Path:
    """The header of ENVI's data, and any other file itself."""
    headers = () if is_image(path) else (path.with_name(f"{path.name}.hdr"), path.with_suffix(".hdr"))
    return next((header for header in headers if header.is_file()), path)


def is_dicom(path: Path) -> bool:
    """Scanners name their files IM0001 or 1.2.840.113619.7."""
    return _start(path, DICOM_PREAMBLE + 4)[DICOM_PREAMBLE:] == DICOM_MARK


def _is_dicom_index(path: Path) -> bool:
    return path.name.upper() == "DICOMDIR" or DICOM_INDEX in _start(path, INDEX_START)


def _start(path: Path, length: int) -> bytes:
    with suppress(OSError):
        if path.is_file():  # opening a pipe would wait for ever
            with path.open("rb") as file:
                return file.read(length)
    return b""


def stem(path: str | PurePath) -> str:
    return PurePath(path).name[: -len(suffix(path)) or None]


def natural_order(path: str | PurePath) -> tuple[list[str | int], str]:
    """A sort key that puts slice2 before slice10, whatever the letter case."""
    parts = re.split(r"(\d+)", str(path).casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], str(path)


def reader(path: Path) -> str:
    if is_image(path) or is_dicom(path):
        return READERS.get(suffix(path), "dicom")
    if suffix(path):
        raise SegclustError(f"{path}: this header only describes a TIFF. Give the TIFF itself.")
    if (header := to_open(path)) != path:
        raise SegclustError(f"{path}: this is the data of an ENVI image. Give its header, {header.name}.")
    raise SegclustError(f"{path}: the suffix is not that of an image. Give one of {' '.join(READERS)}.")


def named(base: Path, ending: str) -> tuple[Path, ...]:
    """The files of one output: the one to open, then any that go with it."""
    endings = (ending, ENVI_DATA) if ending.lower() == ".hdr" else (ending,)
    return tuple(base.with_name(base.name + each) for each in endings)
