"""Writing TIFF, tile by tile or page by page, with the source's geometry."""

import re
import uuid
from contextlib import closing
from typing import Any

import tifffile

from segclust.io.files import whole_file
from segclust.io.formats.tiff import GDAL_NODATA
from segclust.io.formats.tiff_encoding import deflated, tile_side
from segclust.io.formats.tiff_geometry import COARSEST_IN_CM, ORIENTATION, TiffHeader
from segclust.io.layout import Layout
from segclust.io.output_canvas import OutputCanvas
from segclust.io.suffixes import suffix

STREAMS = True

LARGE_PAGE = 16 << 20  # bytes. Smaller pages stay in strips, since ImageJ itself cannot open tiles
STRIP = 1 << 18  # bytes
BIG_TIFF = 3 << 30  # bytes before compression, which may gain nothing
IMAGEJ_TYPES = "BHhf"
FINEST_IN_CM = 1e-8  # below this, pixels a centimetre overflow the tag


def layout(canvas: OutputCanvas, spatial: Layout) -> Layout:
    """Channels are samples of a pixel, as GDAL has them, except where ImageJ wants them as pages."""
    if canvas.channels == 1:
        return spatial
    if _described(canvas, spatial) and not (canvas.colour and canvas.dtype.char == "B"):
        return spatial.with_axis("C", canvas.channels, len(spatial.axes) - 2)
    return spatial.with_axis("S", canvas.channels, len(spatial.axes))


def write(canvas: OutputCanvas) -> None:
    axes, shape, header = canvas.layout.axes, canvas.layout.shape, _header(canvas)
    samples = shape[-1:] if axes.endswith("S") else ()
    *pages, rows, columns = shape[: len(shape) - len(samples)]
    page_bytes = canvas.size // max(1, canvas.layout.count(axes[: len(pages)]))
    tiled, side = header.tiled or page_bytes > LARGE_PAGE, tile_side(canvas.layout.count("S"))
    piece = (side, side) if tiled else (min(max(1, STRIP * rows // page_bytes), rows), columns)
    tags: list[tuple[Any, ...]] = [(ORIENTATION, "H", 1, header.orientation, True)] if header.orientation else []
    if canvas.nodata is not None and canvas.source.coding.nodata:
        tags.append((GDAL_NODATA, "s", 0, f"{canvas.nodata:.17g}", True))
    with whole_file(canvas.path) as draft, closing(deflated(canvas, *piece, tiled)) as segments:
        tifffile.imwrite(
            draft,
            segments,
            shape=shape,
            dtype=canvas.dtype,
            tile=piece if tiled else None,
            rowsperstrip=None if tiled else piece[0],
            photometric="rgb" if canvas.colour and samples else "minisblack",
            planarconfig="contig" if samples else None,
            compression="zlib",
            bigtiff=canvas.size > BIG_TIFF,
            extratags=tags,
            **_description(canvas, header),
        )


def _header(canvas: OutputCanvas) -> TiffHeader:
    header = canvas.source.raster.header
    return header if isinstance(header, TiffHeader) else TiffHeader()


def _is_ome(canvas: OutputCanvas) -> bool:
    return suffix(canvas.path).startswith(".ome")


def _uuid(canvas: OutputCanvas) -> str:
    """A UUID that follows from the file's name and shape. tifffile's own holds the machine's address and the time."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, ascii((canvas.path.name, canvas.layout.shape))))


def _described(canvas: OutputCanvas, spatial: Layout) -> bool:
    """Whether the tags alone cannot say it all."""
    scale, header = canvas.source.scale, _header(canvas)
    if _is_ome(canvas) or spatial.count("TZ") > 1 or header.described or header.unit not in (None, "cm", "in"):
        return True
    return scale is not None and not FINEST_IN_CM <= scale.to("cm").sizes["X"] < COARSEST_IN_CM


def _description(canvas: OutputCanvas, header: TiffHeader) -> dict[str, Any]:
    scale, step, axes = canvas.source.scale, canvas.source.time_step, canvas.layout.axes
    described = _described(canvas, canvas.layout)
    if _is_ome(canvas):
        sizes = {f"PhysicalSize{axis}": size for axis, size in scale.to("um").sizes.items()} if scale else {}
        timing = {"TimeIncrement": step.size, "TimeIncrementUnit": step.unit.replace("us", "\u00b5s")} if step else {}
        return {"ome": True, "metadata": {"axes": axes, "UUID": _uuid(canvas), **sizes, **timing}}
    timing = {"finterval": step.size, "tunit": "sec" if step.unit == "s" else step.unit} if step else {}
    options: dict[str, Any] = {"metadata": {"axes": axes, **timing}}
    options["imagej"] = described and canvas.dtype.char in IMAGEJ_TYPES and bool(re.fullmatch("T?Z?C?YXS?", axes))
    if scale is not None:
        scale = scale.to(header.unit or (scale.unit if described else "cm"))
        options["resolution"] = (1 / scale.sizes["X"], 1 / scale.sizes["Y"])
        options["resolutionunit"] = {"cm": "CENTIMETER", "in": "INCH"}.get(scale.unit, "NONE")
        if described:
            options["metadata"]["unit"] = "inch" if scale.unit == "in" else scale.unit
        if "Z" in axes and "Z" in scale.sizes:
            options["metadata"]["spacing"] = scale.sizes["Z"]
    elif header.resolution is not None:
        options |= {"resolution": header.resolution, "resolutionunit": header.resolution_unit}
    return options
