import numpy as np
import pytest
import tifffile
from PIL import Image

ROWS, COLUMNS = np.indices((20, 30)) // 10 % 2


@pytest.fixture
def cells():
    """One channel varies by row and one by column. The third holds nothing."""
    planes = np.stack([10 + 80 * ROWS, 20 + 50 * COLUMNS, np.full(ROWS.shape, np.nan)]).astype(np.float32)
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "488", "spare"]}}
    tifffile.imwrite("cells.ome.tif", planes, photometric="minisblack", metadata=metadata)


@pytest.mark.parametrize(("channel", "truth"), [("1", ROWS), ("dapi", ROWS), ("2", COLUMNS), ("488", COLUMNS)])
def test_only_the_chosen_channel_counts(run, cells, channel, truth):
    (report,) = run(f"cells.ome.tif -c 2 --channel {channel} --save segmented --reference cells.ome.tif")
    assert np.array_equal(tifffile.imread(report["outputs"]["labels"]), truth + 1)
    assert tifffile.imread(report["outputs"]["segmented"]).shape == truth.shape


def test_channels_that_are_not_there_are_refused_with_those_that_are(run, cells):
    assert run("cells.ome.tif -c 4 --channel 1-2")[0]["channels"] == [1, 2]
    assert "1 (DAPI), 2 (488)" in run("cells.ome.tif --channel GFP", status=1)[0]["error"]
    assert "twice" in run("cells.ome.tif --channel DAPI,1", status=1)[0]["error"]


def test_channel_and_nodata_are_settings_and_come_back_with_a_model(run, read):
    values = np.dstack([100 + 50 * COLUMNS, 60 + 90 * ROWS, 0 * ROWS]).astype(np.uint8)
    values[:, :4, 1] = 255
    Image.fromarray(values).save("a.png")
    expected = np.where(np.arange(30) < 4, 0, ROWS + 1)
    run("a.png -c 2 --channel green --nodata 255 --save-model fit.json")
    assert (
        run("a.png -c 2 --channel green --nodata 255 --resume --shared --save-model fit.json")[0]["status"] == "skipped"
    )
    assert "nodata was 255" in run("a.png -c 2 --channel green", status=1)[0]["error"]
    run("a.png --model fit.json -o kept")
    assert np.array_equal(read("kept/a_labels.png"), expected)
    Image.fromarray(values[..., 1]).save("grey.png")
    run("grey.png --model fit.json --channel 1")
    assert np.array_equal(read("out/grey_labels.png"), expected)


def test_nodata_none_keeps_what_the_file_leaves_out(run):
    tifffile.imwrite("a.tif", (ROWS * 90).astype(np.uint8), extratags=[(42113, "s", 0, "0")])
    assert [row["pixels"] for row in run("a.tif -c 1")[0]["classes"]] == [300]
    assert [row["pixels"] for row in run("a.tif -c 2 --nodata none --force")[0]["classes"]] == [300, 300]
