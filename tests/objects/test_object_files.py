import csv
import json

import numpy as np
import pytest
import tifffile

from segclust.core.errors import SegclustError
from segclust.io import open_source
from segclust.objects.object_files import ObjectFiles
from segclust.objects.rules import ObjectRules
from segclust.parallel.workers import Workers


def write(path, kinds=("measurements", "regions", "polygons"), which="bright"):
    """Thresholds a file at 100. Gives the finished files, and each frame's numbers."""
    source = open_source(path)
    box, paths = tuple(slice(0, size) for size in source.shape), {kind: path.with_name(kind) for kind in kinds}
    with ObjectFiles(source, box, which and ObjectRules.parse(which), paths, path.parent) as files:
        for image in source.frames:
            files.keep_labels(files.packed_labels(box, np.uint8(1 + (image.read_all().values[..., 0] > 100))))
            files.finish_frame(image, [image], Workers())
        return files, which and [files.counter.numbers(*place) for place in files.places()]


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_numbers_run_on_through_a_series(tmp_path):
    series = np.full((3, 30, 40), 10, np.uint8)
    series[0, 3:9, 3:9] = series[2, 3:9, 3:9] = series[2, 20:, 20:26] = 200
    tifffile.imwrite(tmp_path / "a.tif", series, imagej=True, resolution=(2, 2), metadata={"axes": "TYX", "unit": "um"})
    files, numbers = write(tmp_path / "a.tif")
    assert [np.unique(frame).tolist() for frame in numbers] == [[0, 1], [0], [0, 2, 3]]
    found = [
        [row[name] for name in ("object", "time", "area", "touches_edge")] for row in rows(tmp_path / "measurements")
    ]
    assert found == [["1", "0", "9", "0"], ["2", "2", "9", "0"], ["3", "2", "15", "1"]]
    assert [row["region"] for row in rows(tmp_path / "regions")] == list("123456")
    assert files.counter.summary().items() >= {"count": 3, "median_area": 9, "touching_edge": 1}.items()
    first, *_ = json.loads((tmp_path / "polygons").read_text())["features"]
    assert first["geometry"]["coordinates"] == [[[3, 3], [9, 3], [9, 9], [3, 9], [3, 3]]]
    assert first["properties"].items() >= {"object": 1, "mean": 200, "unit": "um"}.items()
    assert len(list(tmp_path.iterdir())) == 4


def test_no_objects_give_a_header(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((20, 20), np.uint8))
    files, _ = write(tmp_path / "a.npy")
    assert files.counter.summary()["count"] == 0 and files.counter.summary()["median_area"] is None
    (header,) = (tmp_path / "measurements").read_text().splitlines()
    assert header.startswith("object,class,pixels,area,centroid_x,centroid_y,equivalent_diameter,perimeter,")
    assert json.loads((tmp_path / "polygons").read_text()) == {"type": "FeatureCollection", "features": []}


def test_regions_lie_on_the_map(tmp_path):
    import rasterio
    from rasterio.features import rasterize

    values, place = np.zeros((1, 12, 16), np.uint8), rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)
    values[0, 2:6, 3:11] = 200
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 16, 12, 1, "EPSG:32633", place, "uint8") as file:
        file.write(values)
    write(tmp_path / "a.tif", ["polygons"], which=None)
    collection = json.loads((tmp_path / "polygons").read_text())
    shapes = [(each["geometry"], each["properties"]["mean"]) for each in collection["features"]]
    assert np.array_equal(rasterize(shapes, (12, 16), fill=7, transform=place), values[0])
    assert collection["crs"]["properties"]["name"] == "urn:ogc:def:crs:EPSG::32633"
    inner = collection["features"][1]["properties"]
    assert (inner["world_x"], inner["world_y"]) == place @ (7, 4)


def test_a_volume_has_no_polygons(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 8, 8), np.uint8), imagej=True, metadata={"axes": "ZYX"})
    with pytest.raises(SegclustError, match="a volume has no polygons"):
        write(tmp_path / "a.tif")
