"""Opening files with GDAL, which is kept to this machine and to the format that the suffix says."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import rasterio
from rasterio.errors import RasterioError

from segclust.io.raster import BadFile, damaged
from segclust.io.suffixes import envi_header, start_of, suffix

LONGEST_HEADER = 16 << 20
TIFF_OR_IMAGINE = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"EHFA_HEADER_TAG\0")
SETTINGS = {
    # A sidecar can name any address. None is allowed, and a proxy of no known kind fails before it connects.
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "GDAL_HTTP_PROXY": "none://none",
    "GDAL_HTTPS_PROXY": "none://none",
    "GDAL_VRT_ENABLE_PYTHON": False,
    # A forked process would wait for ever on the threads of GDAL's pool, which it does not inherit.
    "GDAL_NUM_THREADS": 1,
    "VRT_NUM_THREADS": 1,
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": False,  # it would leave a file beside the input
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,  # or a cut-off JPEG is filled in
    # Uncompressed windows bypass the block cache, and a strip is one block however large.
    "GDAL_ONE_BIG_READ": True,
    "GTIFF_DIRECT_IO": True,
    "GDAL_ENABLE_TIFF_SPLIT": False,
}


@contextmanager
def gdal_file(path: Path, driver: str) -> Iterator[Any]:
    """Open a file for one read. That takes a millisecond, suits any thread, and frees the blocks that GDAL cached."""
    for sidecar in (path.with_name(path.name + ending) for ending in (".msk", ".MSK", ".ovr", ".OVR")):
        # GDAL would open these as any format, such as one that names a server.
        if (start := start_of(sidecar, 16)) and not start.startswith(TIFF_OR_IMAGINE):
            raise BadFile(f"{sidecar.name} beside it is no TIFF. Remove that, or make it again.")
    header = envi_header(path) if driver == "ENVI" else None
    opener = _with_clean_header if header and not start_of(header, LONGEST_HEADER).isascii() else None
    try:
        with rasterio.Env(**SETTINGS), rasterio.open(path.absolute(), driver=driver, opener=opener) as file:
            yield file
    except UnicodeEncodeError as error:
        raise BadFile("GDAL opens only paths that are valid UTF-8. Rename the file or its folder.") from error
    except RasterioError as error:
        cause: BaseException = error
        while cause.__cause__:  # rasterio's own message only points to GDAL's
            cause = cause.__cause__
        raise damaged(" ".join(str(cause).replace(str(path.absolute()), path.name).split())[:200]) from error


def _with_clean_header(name: str, mode: str = "rb") -> IO[bytes]:
    """GDAL stops at a byte-order mark in an ENVI header, and rasterio at anything that is not UTF-8."""
    if suffix(name) == ".hdr":
        return io.BytesIO(Path(name).read_bytes().decode("utf-8-sig", errors="ignore").encode())
    return Path(name).open("rb")
