"""The files of --keep: exactly what each method was given, what it returned, and what that was scored against."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from segclust.bench.references import Reference
from segclust.core.image import Array
from segclust.io.files import whole_file, write_bytes
from segclust.io.formats.png import png_bytes

FOLDER = "kept"
PATTERNS = ("clean.*", "mask.*", "truth.*", "truth_[0-9]*", "*_repeat*/noisy.*", "*_repeat*/*_labels.*")


def save_input(folder: Path, noisy: Array, reference: Reference) -> None:
    _save(folder / "noisy", noisy, reference.colour)


def save_labels(folder: Path, method: str, labels: Array) -> None:
    name = quote(method.replace(" ", "_").replace(":", "_"), safe="=+", errors="backslashreplace")
    _save(folder / f"{name}_labels", labels[..., None])


def save_reference(folder: Path, reference: Reference) -> None:
    _save(folder / "clean", reference.clean.values, reference.colour)
    if reference.clean.valid is not None:
        _save(folder / "mask", reference.clean.valid[..., None].astype(np.uint8))
    for number, truth in enumerate(reference.truths, 1):
        values = truth.values.astype(np.result_type(*map(np.min_scalar_type, (truth.values.min(), truth.values.max()))))
        known = values if truth.valid is None else np.where(truth.valid[..., None], values, np.float32("nan"))
        _save(folder / ("truth" if number == 1 else f"truth_{number}"), known)


def kept_files(root: Path) -> list[Path]:
    return sorted({path for pattern in PATTERNS for path in root.rglob(pattern) if path.suffix in (".png", ".tif")})


def _save(base: Path, values: Array, colour: bool = False) -> None:
    """Write (*spatial, channels) as PNG where that holds it, and else as TIFF."""
    grey = values.shape[-1] == 1
    pixels = np.ascontiguousarray(values[..., 0] if grey else values)
    if values.ndim == 3 and values.dtype in (np.uint8, np.uint16) and (grey or colour):
        write_bytes(base.with_name(f"{base.name}.png"), png_bytes(pixels))
        return
    import tifffile

    axes = "ZYX"[4 - values.ndim :] + ("" if grey else "S")
    layout: dict[str, Any] = {
        "photometric": "rgb" if colour else "minisblack",
        "planarconfig": None if grey else "contig",
    }
    with whole_file(base.with_name(f"{base.name}.tif")) as draft:
        tifffile.imwrite(draft, pixels, compression="zlib", metadata={"axes": axes}, **layout)
