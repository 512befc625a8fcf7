"""inputs.py PATH writes the seeded input that the file's name describes: KIND_SIZE.SUFFIX, such as grey_512x512.png."""

import sys
from pathlib import Path

import cv2
import mrcfile
import nibabel
import nrrd
import numpy as np
import tifffile
from peers import strokes
from skimage import data

PITCH = 28  # between objects


def layout(shape, classes, generator):
    """Smooth regions, about 40 pixels across."""
    if len(shape) == 3:
        flat = layout((shape[1] + shape[0], shape[2]), classes, generator)
        return np.stack([flat[z : z + shape[1]] for z in range(shape[0])])
    coarse = generator.normal(size=(shape[0] // 30 + 2, shape[1] // 30 + 2, classes)).astype(np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC).argmax(-1).astype(np.uint8)


def noisy(clean, sd, generator, kind=np.uint8):
    values = (clean + sd * generator.standard_normal(clean.shape, np.float32)).clip(0, 1)
    return values.astype(kind) if kind == np.float32 else np.rint(values * np.iinfo(kind).max).astype(kind)


def numbered_balls(shape):
    """Discs or balls on a grid, each with its own number. Every second one nearly touches the next."""
    cells, offsets = zip(*(np.divmod(axis, PITCH) for axis in np.indices(shape, sparse=True)), strict=True)
    offsets = (*offsets[:-1], offsets[-1] + 8 * (cells[-1] % 2) - 4)
    inside = sum((offset - PITCH // 2) ** 2 for offset in offsets) < 10**2
    return np.uint16(inside * (1 + np.ravel_multi_index(cells, [size // PITCH + 1 for size in shape])))


def make(kind, shape, generator):
    if kind in ("grey", "deep", "float"):
        clean = np.float32([0.2, 0.4, 0.6, 0.8])[layout(shape, 4, generator)]
        return noisy(clean, 0.07, generator, {"grey": np.uint8, "deep": np.uint16, "float": np.float32}[kind])
    if kind in ("photo", "noisyphoto"):
        picture = data.coffee() if kind == "photo" else data.astronaut()
        picture = cv2.resize(picture, shape[::-1], interpolation=cv2.INTER_CUBIC) / np.float32(255)
        return noisy(picture, 0.01 if kind == "photo" else 0.08, generator)
    if kind in ("colour", "cube"):
        spectra = generator.uniform(0.15, 0.85, (5, 3 if kind == "colour" else 200)).astype(np.float32)
        return noisy(spectra[layout(shape, 5, generator)], 0.08, generator, np.uint8 if kind == "colour" else np.uint16)
    if kind == "coins":
        return np.pad(data.coins(), [(0, size) for size in shape], "reflect")[: shape[0], : shape[1]]
    if kind == "numbers":
        return numbered_balls(shape)
    if kind == "outlines":
        return np.where((numbers := numbered_balls(shape)) <= 8, numbers, 0)
    if kind in ("balls", "dish"):
        inside = numbered_balls(shape) % 7 == 1 if kind == "dish" else numbered_balls(shape)
        clean = np.where(inside, np.float32(0.8), np.float32(0.4))
        if kind == "dish":
            clean *= cv2.circle(np.zeros_like(clean), (shape[1] // 2, shape[0] // 2), 9 * min(shape) // 20, 1, -1)
        return noisy(clean + np.float32(0.05), 0.03, generator)
    if kind == "mosaic":
        layers = [np.pad(f(), [(0, size) for size in shape], "reflect") for f in (data.grass, data.gravel, data.brick)]
        thirds = np.arange(shape[1]) * 3 // shape[1]
        return np.choose(thirds, [layer[: shape[0], : shape[1]] for layer in layers])
    return strokes(shape) if kind == "marks" else layout(shape, {"labels": 5, "mask": 3}[kind], generator)


def write_streamed(path, shape, generator):
    """Too large to hold: a few blocks of noisy regions, repeated."""
    if len(shape) == 3:
        blocks = make("deep", (16, *shape[1:]), generator)
        pages = (blocks[abs(z % 30 - 15)] for z in range(shape[0]))
        tifffile.imwrite(path, pages, shape=shape, dtype="u2", bigtiff=True, metadata={"axes": "ZYX"})
        return
    blocks = [make("deep", (512, 512), generator) for _ in range(31)]
    tiles = (blocks[index % 31] for index in range(-(-shape[0] // 512) * -(-shape[1] // 512)))
    tifffile.imwrite(path, tiles, shape=shape, dtype="u2", tile=(512, 512), bigtiff=True)


def write_dicom(path, image):
    import pydicom

    scan = pydicom.Dataset()
    scan.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    scan.set_pixel_data(image, "MONOCHROME2", 16)
    scan.save_as(path, enforce_file_format=True)


def write_zarr(path, image):
    import zarr

    scales = [{"axes": [{"name": name, "type": "space"} for name in "yx"], "datasets": [{"path": "0"}]}]
    zarr.create_group(path, zarr_format=2, attributes={"multiscales": scales}).create_array("0", data=image)


def write(path, image, kind):
    if path.name.endswith((".geo.tif", ".jp2")):
        import rasterio

        place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500000, 0, -10, 5000000)}
        with rasterio.open(path, "w", None, *image.shape[::-1], 1, dtype=image.dtype, **place) as file:
            file.write(image, 1)
    elif path.suffix == ".nrrd":
        nrrd.write(str(path), image)
    elif path.suffix == ".mrc":
        mrcfile.write(path, image)
    elif path.suffix == ".zarr":
        write_zarr(path, image)
    elif path.suffix == ".tif":
        axes = {"cube": "YXS"}.get(kind, "ZYX"[-image.ndim :])
        planar = "contig" if kind == "cube" else None
        tifffile.imwrite(path, image, photometric="minisblack", planarconfig=planar, metadata={"axes": axes})
    elif path.suffix == ".hdr":
        from spectral.io import envi

        envi.save_image(str(path), np.atleast_3d(image))
    elif ".nii" in path.suffixes:
        nibabel.save(nibabel.Nifti1Image(image, np.eye(4)), path)
    elif path.suffix == ".npy":
        np.save(path, image)
    elif path.suffix == ".dcm":
        write_dicom(path, image)
    else:
        cv2.imwrite(path, image[..., ::-1] if image.ndim == 3 else image)


def main(path):
    kind, size = path.name.split(".")[0].split("_")
    shape, generator = tuple(map(int, size.split("x"))), np.random.default_rng(0)
    if kind == "streamed":
        write_streamed(path, shape, generator)
    elif kind == "table":
        points = generator.normal(size=shape) + 8 * generator.integers(3, size=(shape[0], 1))
        np.savetxt(path, points, "%.4f", ",", header=",".join(f"x{k}" for k in range(shape[1])), comments="")
    elif kind == "layout":
        path.write_text("image,treatment\n" + "".join(f"{index}.png,drug {index % 3}\n" for index in range(shape[0])))
    elif kind in ("folder", "library"):
        for index in range(shape[0]):
            file = path / (f"{index}.png" if kind == "folder" else f"school{index % 6}/{index}.jpg")
            file.parent.mkdir(parents=True, exist_ok=True)
            write(file, make("grey" if kind == "folder" else "colour", shape[1:], generator), kind)
    else:
        write(path, make(kind, shape, generator), kind)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
