"""Scenes as GIS programs leave them, with their results read back by GDAL."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine

GRID = Affine(30, 0, 500000, 0, -30, 4000000)
FIELDS = np.repeat([[10, 50, 90]], 12, axis=1).repeat(24, axis=0).astype(np.uint8)


def save_scene(name, driver, transform=GRID, **options):
    Path(name).parent.mkdir(exist_ok=True)
    with rasterio.open(name, "w", driver, 36, 24, 1, "EPSG:32633", transform, "uint8", **options) as scene:
        scene.write(FIELDS, 1)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig"])
def test_an_envi_header_in_any_encoding_with_its_gains(run, encoding):
    save_scene("in/a.img", "ENVI")
    more = "wavelength units = µm\ndata gain values = {0.5}\ndata offset values = {-2}\n"
    Path("in/a.hdr").write_text(Path("in/a.hdr").read_text() + more, encoding)
    (report,) = run("in -c 3")
    assert np.allclose(np.ravel(report["centres"]), (3, 23, 43))
    with rasterio.open("out/a_labels.img") as labels:
        assert (labels.transform, labels.crs) == (GRID, "EPSG:32633")


@pytest.mark.parametrize("suffix", ["REPLACE", "ADD"])
def test_an_envi_image_may_be_named_by_its_data(run, suffix):
    save_scene("in/a.dat", "ENVI", suffix=suffix)
    (header,) = Path("in").glob("*.hdr")
    assert run("in/a.dat -c 3")[0]["input"] == str(header)
    assert not Path("out/summary.csv").exists()
    assert len(run(f"in/a.dat {header} -c 3")) == 1


def test_envis_header_of_a_tiff_is_no_image(run):
    save_scene("in/a.tif", "GTiff")
    fields = "samples = 36\nlines = 24\nbands = 1\nfile type = TIFF\ndata type = 1\ninterleave = bsq\nbyte order = 0"
    Path("in/a.tif.hdr").write_text(f"ENVI\n{fields}\n")
    assert [report["input"] for report in run("in -c 3")] == ["in/a.tif"]
    assert "Give the TIFF" in run("in/a.tif.hdr -c 3", status=1)[0]["error"]


@pytest.mark.parametrize(
    ("name", "driver", "options"),
    [
        ("a.png", "PNG", {}),
        ("a.jpg", "JPEG", {"worldfile": "YES"}),
        ("a.tif", "GTiff", {"profile": "BASELINE", "tfw": "YES"}),
    ],
)
def test_georeference_beside_a_picture_goes_with_its_outputs(run, name, driver, options):
    turned = GRID @ Affine.shear(10, 20)
    save_scene(f"in/{name}", driver, turned, **options)
    if options:
        Path(f"in/{name}.aux.xml").unlink()
    (report,) = run("in -c 3 --save memberships,regions")
    for kind in ("labels", "memberships"):
        with rasterio.open(report["outputs"][kind]) as output:
            assert output.transform.almost_equals(turned)
            assert output.crs == (None if options else "EPSG:32633")
    regions = np.genfromtxt(report["outputs"]["regions"], delimiter=",", names=True)
    assert np.allclose([regions["world_x"][0], regions["world_y"][0]], turned @ (6, 12), rtol=0, atol=0.01)


@pytest.mark.parametrize("layout", [{}, {"interleave": "band", "compress": "lzw", "blockysize": 4}, {"tiled": True}])
@pytest.mark.parametrize(("last", "channels"), [(FIELDS, 4), (255, 3), (128, 3)])
def test_near_infrared_is_not_taken_for_alpha(run, layout, last, channels):
    with rasterio.open("a.tif", "w", "GTiff", 36, 24, 4, "EPSG:32633", GRID, "uint8", **layout) as scene:
        scene.write(np.stack([FIELDS, FIELDS, FIELDS, np.full_like(FIELDS, last)]))
        assert scene.colorinterp[-1].name == "alpha"
    assert len(run("a.tif -c 3")[0]["centres"][0]) == channels


def save_shapes(name, **columns):
    """A rectangle in pixels for each class, over these columns."""
    rings = {kind: [[a, 2], [b, 2], [b, 22], [a, 22], [a, 2]] for kind, (a, b) in columns.items()}
    features = [
        {"type": "Feature", "properties": {"cover": kind}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
        for kind, ring in rings.items()
    ]
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def test_shapes_name_the_classes(run, stripes, read):
    truth = stripes("in/a.png")
    save_shapes("marks/a.geojson", water=(2, 5), forest=(15, 18), sand=(30, 33))
    save_shapes("truth/a.geojson", water=(0, 10), sand=(26, 36))
    (report,) = run("in --marks marks --truth truth --class-field cover")
    assert [row["name"] for row in report["classes"]] == ["forest", "sand", "water"]
    assert np.mean(read("out/a_labels.png") == np.array([0, 3, 1, 2])[truth]) > 0.98
    assert report["scores"]["accuracy"] == 1
    assert "name_1" in Path("out/summary.csv").read_text()
