"""A model on files whose channels, pixel size or frame differ from those that it was fitted to."""

import json

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from PIL import Image
from scipy import ndimage

import segclust
from segclust.cli import cli
from segclust.core import tiles
from segclust.segmentation.methods.seeded import image_features


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    done = CliRunner().invoke(cli, ["run", *line.split(), "--json", "--force", "-j", "1"])
    return [json.loads(report) for report in done.stdout.splitlines()], done.stderr


def field(seed, side, sigma):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), sigma)
    return smooth / smooth.std()


def strokes(truth, step=8):
    inside = ndimage.minimum_filter(truth, 5) == ndimage.maximum_filter(truth, 5)
    return (truth * inside * (np.arange(len(truth)) % step == 4)).astype(np.uint8)


TRUTH = 1 + np.digitize(field(0, 64, 5), [-0.4, 0.5])


def stained(path, names):
    levels = {"DAPI": 600 * (TRUTH == 2), "CD3": 500 * (TRUTH == 3), "actin": 0 * TRUTH, "CD8": 0 * TRUTH}
    planes = np.random.default_rng(0).poisson([100 + levels[name] for name in names]).astype(np.uint16)
    tifffile.imwrite(
        path, planes, ome=True, photometric="minisblack", metadata={"axes": "CYX", "Channel": {"Name": names}}
    )
    return path


@pytest.mark.parametrize("names", [["CD3", "actin", "DAPI"], ["CD8", "actin", "CD3", "DAPI"]])
@pytest.mark.parametrize("channel", [None, [1, 2]])
def test_channels_are_found_by_name(names, channel):
    segclust.teach(
        [segclust.read(stained("a.ome.tif", ["DAPI", "CD3", "actin"]))], [strokes(TRUTH)], channel=channel
    ).save("m.json")
    [report], _ = run(f"{stained('b.ome.tif', names)} --model m.json")
    labels = tifffile.imread(report["outputs"]["labels"])
    assert np.mean(labels == TRUTH) > 0.99
    np.testing.assert_array_equal(segclust.Model.load("m.json").label(segclust.read("b.ome.tif")), labels)


def test_one_fit_takes_each_files_channels_by_name_and_refuses_a_doubtful_order(tmp_path):
    (tmp_path / "in").mkdir()
    for stem, names in (("a", ["DAPI", "CD3"]), ("b", ["CD3", "DAPI"]), ("c", ["CD8", "DAPI"])):
        stained(f"in/{stem}.ome.tif", names)
    Image.fromarray(strokes(TRUTH)).save("in/a_marks.png")
    (_, second, third), _ = run("in --marks in")
    np.testing.assert_array_equal(tifffile.imread(second["outputs"]["labels"]), TRUTH)
    assert "its channels are CD8, DAPI, but the fit's are DAPI, CD3" in third["error"]


def test_a_model_keeps_its_crop_unless_it_is_given_another():
    Image.fromarray(np.uint8(60 * TRUTH + 5 * field(1, 64, 0))).save("a.png")
    run("a.png -c 3 --crop :-16,: --save-model m.json")
    for more, rows in (("", 48), ("--crop :,:", 64)):
        [report], messages = run(f"a.png --model m.json {more}")
        assert sum(row["pixels"] for row in report["classes"]) == 64 * rows
        assert ("--crop :-16,:" in messages) == (rows == 48)
    with pytest.warns(segclust.SegclustWarning, match="only the rectangle"):
        segclust.Model.load("m.json").label(segclust.read("a.png"))


def tissue(seed, binning):
    """Fine and coarse texture, seen through pixels of `binning` quarter microns."""
    truth = 1 + (field(seed, 384, 45) > 0)
    values = np.where(truth == 1, field(seed + 1, 384, 3), field(seed + 2, 384, 8))
    return values.reshape(-1, binning, 384 // binning, binning).mean((1, 3)), truth[::binning, ::binning]


@pytest.fixture(scope="module")
def at_half_a_micron():
    image, truth = tissue(0, 2)
    return segclust.teach([image], [strokes(truth, 16)], spacing=(0.5, 0.5))


@pytest.mark.filterwarnings("ignore:its pixel size")
@pytest.mark.parametrize("binning", [1, 3])
def test_an_image_is_resampled_to_the_taught_pixel_size(at_half_a_micron, binning):
    image, truth = tissue(10, binning)
    told, untold = (at_half_a_micron.segment(image, spacing=spacing) for spacing in ((binning / 4,) * 2, None))
    assert np.mean(told.labels == truth) > 0.9
    assert np.mean(told.labels == truth) > np.mean(untold.labels == truth)
    assert ["resampled to 0.5 x 0.5" in text for text in told.report["warnings"]] == [True]
    assert not untold.report["warnings"]


@pytest.mark.filterwarnings("ignore:its pixel size")
@pytest.mark.parametrize("size", [0.5, 0.3, 0.8])
def test_tiles_and_masked_values_leave_no_trace_at_any_pixel_size(at_half_a_micron, size, monkeypatch):
    image, mask = np.hstack([tissue(seed, 2)[0][:40] for seed in (20, 30, 40)]), np.ones((40, 576), bool)
    mask[10:30, 150:170] = False
    whole = at_half_a_micron.segment(image, mask=mask, spacing=(size, size))
    taken = whole._driver.labeller().model.fit.state["labeller"].ensemble
    monkeypatch.setattr("segclust.segmentation.methods.seeded.appearance.self_trained", lambda *_: taken)
    monkeypatch.setattr(image_features, "WHOLE_VALUES", 0)
    monkeypatch.setitem(tiles.TILE_SIDES, 2, (160, 160))
    monkeypatch.setitem(tiles.SIDE_PER_HALO, 2, 0)
    tiled = at_half_a_micron.segment(np.where(mask, image, 1e4), mask=mask, spacing=(size, size)).memberships
    monkeypatch.undo()
    np.testing.assert_allclose(tiled, whole.memberships, atol=1e-3)


def test_a_pixel_size_that_is_far_off_is_refused(at_half_a_micron):
    with pytest.raises(segclust.SegclustError, match="differ more than 8 times"):
        at_half_a_micron.label(np.eye(9), spacing=(50, 50))
