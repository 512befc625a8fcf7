import numpy as np
import pytest
import rasterio
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from rasterio.transform import Affine

from segclust.io import channel_files, output, output_canvas, raster, stack
from segclust.io.formats import tiff, tiff_encoding, tiff_output
from segclust.io.geo import bands, geotiff
from segclust.io.microscopy import chunked
from segclust.io.streaming import mapped, tiff_segments


@pytest.fixture
def noise():
    """Random values over the whole range of a type, so that any lost bit or swapped axis shows."""
    rng = np.random.default_rng(0)

    def make(shape, dtype="u1"):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            return rng.normal(0, 100, shape).astype(dtype)
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)

    return make


@pytest.fixture
def streaming(monkeypatch):
    """Treat tiny files as huge ones are treated."""
    for module in (raster, tiff, stack, output, bands, chunked, channel_files):
        monkeypatch.setattr(module, "SMALL", 0)
    monkeypatch.setattr(mapped, "PIECE", 2000)
    monkeypatch.setattr(output_canvas, "PIECE", 2000)
    monkeypatch.setattr(tiff_segments, "CHUNK", 1500)
    monkeypatch.setattr(tiff_segments, "TILE_ROOM", 5000)
    monkeypatch.setattr(tiff_output, "LARGE_PAGE", 0)
    monkeypatch.setattr(tiff_encoding, "TILE", 32)
    monkeypatch.setattr(bands, "CHUNK", 200_000)
    monkeypatch.setattr(geotiff, "LARGE", 0)


@pytest.fixture
def write_dicom():
    def write(path, values, photometric="MONOCHROME2", **elements):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.SOPClassUID, dataset.SOPInstanceUID, dataset.SeriesInstanceUID = CTImageStorage, generate_uid(), "1.2.3"
        dataset.set_pixel_data(values, photometric, 8 * values.itemsize)
        for name, value in elements.items():
            if name == "PixelPaddingValue":
                dataset.add_new(name, "SS", value)
            else:
                setattr(dataset, name, value)
        dataset.save_as(path, enforce_file_format=True)
        return path

    return write


@pytest.fixture
def write_map():
    """(bands, rows, columns) as GDAL writes them, by default in UTM with pixels of 10 m."""

    def write(path, values, **options):
        options = {"driver": "GTiff", "crs": "EPSG:32633", "transform": Affine(10, 0, 5e5, 0, -10, 4e6)} | options
        count, height, width = values.shape
        with rasterio.open(path, "w", count=count, height=height, width=width, dtype=values.dtype, **options) as file:
            file.write(values)
        return path

    return write
