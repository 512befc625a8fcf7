import csv
from pathlib import Path

import nibabel
import numpy as np
import pytest
import rasterio
from PIL import Image

from segclust.core.image import ArrayImage
from segclust.core.tiles import grid
from segclust.io.class_colours import class_colours
from segclust.plots import lettering
from segclust.plots.thumbnails import Thumbnails


def test_every_extra_lies_on_a_geotiff(run):
    truth = np.broadcast_to(np.arange(40) // 20 + 1, (30, 40)).copy()
    truth[:4] = 0
    bands = np.array([[-9999, 100, 900], [-9999, 300, 500]], np.int16)[:, truth]
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open("scene.tif", "w", "GTiff", 40, 30, 2, dtype="int16", nodata=-9999, **place) as file:
        file.write(bands)
    (report,) = run("scene.tif -c 2 --save segmented,memberships --save uncertainty,regions")
    layers = {}
    for kind in ("labels", "segmented", "memberships", "uncertainty"):
        with rasterio.open(report["outputs"][kind]) as file:
            assert (file.crs, file.transform) == (place["crs"], place["transform"])
            layers[kind] = file.read(masked=True)
    assert np.array_equal(layers["labels"][0].data, truth)
    assert np.array_equal(layers["segmented"].filled(-9999), bands)
    np.testing.assert_allclose(layers["memberships"].sum(0), truth > 0, atol=1e-5)
    assert np.array_equal(layers["memberships"].argmax(0)[4:] + 1, truth[4:])
    assert np.array_equal(layers["uncertainty"][0].mask, truth == 0)
    np.testing.assert_allclose(layers["uncertainty"][0, 4:], 1 - layers["memberships"].max(0)[4:], atol=1e-6)
    _, second = csv.DictReader(Path(report["outputs"]["regions"]).read_text().splitlines())
    expected = {"class": "2", "pixels": "520", "area": "52000", "centroid_x": "295", "centroid_y": "165", "unit": "m"}
    assert second.items() >= (expected | {"mean_1": "900", "mean_2": "500"}).items()
    assert (float(second["world_x"]), float(second["world_y"])) == place["transform"] @ (30, 17)


def test_a_volume_is_measured_in_its_own_units(run):
    values = np.full((10, 12, 14), 50, np.int16)
    values[2:5, 4:9, 6:13] = 500
    scan = nibabel.Nifti1Image(values, np.array([[1.0, 0, 0, -9], [0, 2, 0, 0], [0, 0, 3, 0], [0, 0, 0, 1]]))
    scan.header.set_xyzt_units("mm")
    nibabel.save(scan, "scan.nii.gz")
    (report,) = run("scan.nii.gz -c 2 --save memberships,regions")
    assert report["classes"][1]["volume"] == 3 * 5 * 7 * 6
    memberships = nibabel.load(report["outputs"]["memberships"])
    assert np.array_equal(memberships.affine, scan.affine)
    assert np.array_equal(memberships.get_fdata().squeeze().argmax(-1), values == 500)
    _, box = csv.DictReader(Path(report["outputs"]["regions"]).read_text().splitlines())
    columns = ("volume", "centroid_x", "centroid_y", "centroid_z", "world_x")
    assert [box[name] for name in columns] == ["630", "3", "12", "27", "-6"]


def test_the_field_times_the_corrected_image_is_the_input(run):
    rng = np.random.default_rng(0)
    classes = np.kron(rng.integers(0, 2, (12, 12)), np.ones((8, 8)))
    light = np.broadcast_to(np.linspace(0.7, 1.3, 96), (96, 96))
    values = ((100 + 80 * classes) * light + rng.normal(0, 1, light.shape)).astype(np.float32)
    np.save("a.npy", values)
    run("a.npy -c 2 --bias --save field,corrected")
    field = np.load("out/a_field.npy")
    assert np.corrcoef(field.ravel(), light.ravel())[0, 1] > 0.99
    np.testing.assert_allclose(field * np.load("out/a_corrected.npy"), values, rtol=0.05)


@pytest.mark.parametrize("shape", [(1100, 1601), (5, 700, 30)])
def test_thumbnails_do_not_depend_on_the_tiles(shape):
    values = np.random.default_rng(0).integers(0, 255, (*shape, 1), np.uint8)
    image, panels = ArrayImage(values), []
    for sides in (shape, (301, 97, 7)[: len(shape)]):
        thumbnails = Thumbnails(image, "ZYX"[-len(shape) :], values.dtype)
        for window in grid(shape, sides):
            thumbnails.add(thumbnails.views.cut(window, image.read(window), values[window][..., 0] // 64))
        panels.append(thumbnails.panels())
    assert len(panels[0]) == (3 if len(shape) == 3 else 1)
    for whole, tiled in zip(*panels, strict=True):
        assert max(whole.labels.shape) <= 512
        assert np.array_equal(whole.picture, tiled.picture)
        assert np.array_equal(whole.labels, tiled.labels)


@pytest.mark.parametrize("channels", [1, 2, 3, 7])
def test_the_preview_shows_each_class_in_proportion(run, channels):
    values = np.array([0, 200, 200, 200], np.uint8).repeat(16)[:, None, None] * np.ones((64, 64, channels), np.uint8)
    np.save("a.npy", values)
    run("a.npy -c 2 --axes YXC")
    page = np.asarray(Image.open("out/a_preview.png").convert("RGB"))
    dark, bright = ((page == colour).all(-1).sum() for colour in class_colours(2)[1:])
    assert bright / dark == pytest.approx(3, rel=0.01)


def test_the_preview_outlines_the_borders_on_the_input(run, read):
    values = np.full((512, 512), 30, np.uint8)
    values[:, 200:] = 90
    Image.fromarray(values).save("a.png")
    (report,) = run("a.png -c 2")
    page = np.asarray(Image.open("out/a_preview.png").convert("RGB"))
    plain, outlined, _ = (page[y : y + h, x : x + w] for x, y, w, h in report["preview_views"].values())
    assert np.array_equal(plain[..., 0] > 128, values > 60)
    assert np.array_equal((plain != outlined).any(-1), np.broadcast_to(np.arange(512) == 200, (512, 512)))


@pytest.mark.parametrize("text", ["forest " * 9, "δάσος " * 9])
def test_lettering_keeps_to_its_room_in_any_script(text):
    page = np.full((22, 300), 255, np.uint8)
    end = lettering.write(page, text, 10, 0, (0,), room=100)
    inked = np.flatnonzero((page < 128).any(0))
    assert 10 <= inked[0] < 14 < 80 < inked[-1] <= end <= 110


def test_classes_have_colours_of_their_own():
    assert len(np.unique(class_colours(150), axis=0)) == 151


def test_the_preview_of_a_long_strip_shows_its_classes(run, stripes):
    stripes("a.png", shape=(20, 9000))
    run("a.png -c 3")
    page = np.asarray(Image.open("out/a_preview.png").convert("RGB"))
    assert page.shape[1] < 1100
    assert all((page == colour).all(axis=-1).sum() > 300 * 40 for colour in class_colours(3)[1:])
