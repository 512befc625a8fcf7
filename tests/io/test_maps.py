"""Maps are read as GDAL reads them, and their outputs lie where GDAL puts the input."""

import pickle
import socket

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import Affine

from segclust.core.errors import SegclustError
from segclust.io import open_channels, open_source, open_stack, read_labels, save_image
from segclust.io.geo import bands
from segclust.objects.geometry import Geometry

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
GCPS = [GroundControlPoint(row, column, 15 + column / 99, 36 - row / 99) for row, column in ((0, 0), (0, 9), (9, 0))]
RPCS = RPC(0, 1, 36, 1, [1] + [0] * 19, [0, 0, 1] + [0] * 17, 5, 5, 15, 1, [1] + [0] * 19, [0, 1] + [0] * 18, 5, 5)


def place_of(path):
    with rasterio.open(path) as file:
        points = [(point.row, point.col, point.x, point.y) for point in file.gcps[0]]
        return file.crs, file.transform, points and (points, file.gcps[1]), file.rpcs and file.rpcs.line_num_coeff


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tif", {"crs": "+proj=eqearth +lon_0=150"}),
        ("a.tif", {"transform": None, "crs": "EPSG:4326", "gcps": GCPS}),
        ("a.tif", {"transform": None, "crs": None, "rpcs": RPCS}),
        ("a.jp2", {"driver": "JP2OpenJPEG", "reversible": "YES", "quality": 100}),
        ("a.png", {"driver": "PNG"}),
    ],
)
def test_labels_lie_on_their_map(tmp_path, noise, write_map, name, options):
    source = open_source(write_map(tmp_path / name, values := noise((1, 40, 60)), **options))
    assert_array_equal(source.array()[..., 0], values[0])
    labels = tmp_path / f"b{source.suffix}"
    labels.with_name(f"{labels.name}.aux.xml").write_text(
        "<PAMDataset><GeoTransform>1,1,0,1,0,1</GeoTransform></PAMDataset>"
    )
    save_image(labels, values[0] % 3, source, colours={1: (9, 8, 7), 2: (1, 2, 3)})
    assert place_of(labels) == place_of(tmp_path / name)
    assert_array_equal(read_labels(labels), values[0] % 3)
    if source.suffix == ".tif":
        with rasterio.open(labels) as file:
            assert (file.nodata, file.colormap(1)[1]) == (0, (9, 8, 7, 255))


def test_sidecars_give_nodata_and_scaling(tmp_path, noise, write_map):
    write_map(tmp_path / "a.tif", (values := noise((9, 14)))[None], profile="GeoTIFF")
    Image.fromarray(values).save(tmp_path / "a.png")
    for name in ("a.tif", "a.png"):
        entries = f"<NoDataValue>{values[0, 0]}</NoDataValue><Scale>0.5</Scale>"
        (extra := tmp_path / f"{name}.aux.xml").write_text(
            f'<PAMDataset><PAMRasterBand band="1">{entries}</PAMRasterBand></PAMDataset>'
        )
        source = open_source(tmp_path / name)
        assert source.files == (tmp_path / name, extra)
        assert_array_equal(source.read_all().values[..., 0], values / 2)
        assert_array_equal(source.read_all().valid, values != values[0, 0])


@pytest.mark.parametrize(
    ("crs", "north", "side", "unit"),
    [
        ("EPSG:26915+5703", 4e6, 10, "m"),
        ("EPSG:2263", 2e5, 10, "ft"),
        ("EPSG:3857", 8399738, 5.01, "m"),  # at 60 degrees, where Mercator doubles lengths
        ("EPSG:4326", 80, None, None),
    ],
)
def test_sizes_are_those_on_the_ground(tmp_path, noise, write_map, crs, north, side, unit):
    source = open_source(
        write_map(tmp_path / "a.tif", noise((1, 4, 5)), crs=crs, transform=Affine(10, 0, 0, 0, -10, north))
    )
    assert source.unit == unit
    assert_allclose(source.spacing or 0, side or 0, rtol=2e-3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compress": "lzw", "interleave": "band"},
        {"compress": "zstd", "tiled": True, "blockxsize": 16, "blockysize": 16},
    ],
)
def test_windows_of_a_large_map_and_its_mask(tmp_path, noise, write_map, streaming, monkeypatch, options):
    monkeypatch.setattr(bands, "CHUNK", 1500)
    path, window = (
        write_map(tmp_path / "a.tif", values := noise((2, 70, 53), "i2"), **options),
        (slice(9, 70), slice(5, 40)),
    )
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(path, "r+") as file:
        file.write_mask(values[0] > 0)
    block = pickle.loads(pickle.dumps(open_source(path).frames[0])).read(window)
    assert_array_equal(block.values, np.moveaxis(values, 0, -1)[window])
    assert_array_equal(block.valid, values[0][window] > 0)


def test_a_vrt_reads_local_files_only(tmp_path, noise, write_map):
    rasterio.shutil.copy(
        write_map(tmp_path / "a.tif", values := noise((1, 9, 14))), vrt := tmp_path / "a.vrt", driver="VRT"
    )
    sound = vrt.read_text()
    (outer := tmp_path / "b.vrt").write_text(sound.replace("a.tif", "a.vrt"))
    assert open_source(outer).files == (outer, vrt, tmp_path / "a.tif")
    assert_array_equal(open_source(outer).array()[..., 0], values[0])
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.tif"
        for name in (address, f"/vsicurl/{address}", "gone.tif", "b.vrt"):
            vrt.write_text(sound.replace("a.tif", name))
            with pytest.raises(SegclustError, match=r"not a file on this machine|its own sources"):
                open_source(outer).array()
        (tmp_path / "a.tif.msk").write_text(sound.replace("a.tif", address))
        with pytest.raises(SegclustError, match="msk beside it is no TIFF"):
            open_source(tmp_path / "a.tif")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_envi_data_that_is_named_is_read(tmp_path, noise, write_map):
    write_map(tmp_path / "a.dat", values := noise((1, 9, 14)), driver="ENVI")
    noise((9, 14)).tofile(tmp_path / "a.img")
    assert_array_equal(open_source(tmp_path / "a.dat").array()[..., 0], values[0])


def test_band_files_join_on_the_finest_grid(tmp_path, noise, write_map, request):
    fine, coarse = noise((1, 12, 18), "u2") | 1, noise((1, 4, 6)) | 1
    coarse[0, 1, 2] = 0
    paths = [
        write_map(tmp_path / "S2_B10_sr.tif", fine),
        write_map(tmp_path / "S2_B9_sr.tif", coarse, transform=Affine(30, 0, 5e5, 0, -30, 4e6), nodata=0),
    ]
    expected, window = np.dstack([coarse[0].repeat(3, 0).repeat(3, 1), fine[0]]), (slice(2, 11), slice(4, 17))
    for _ in range(2):
        source = open_channels(paths)
        assert (source.channel_names, source.spacing, source.colour) == (("B9", "B10"), (10, 10), False)
        block = source.frames[0].read(window)
        assert_array_equal(block.values, expected[window])
        assert_array_equal(block.valid, expected[window][..., 0] > 0)
        assert source.frames[0].read(window, [1]).valid is None
        request.getfixturevalue("streaming")
    for place in ({"transform": Affine(10, 0, 500010, 0, -10, 4e6)}, {"crs": "EPSG:32634"}):
        with pytest.raises(SegclustError, match=r"x\.tif: it (shows other ground|has another CRS)"):
            open_channels([*paths, write_map(tmp_path / "x.tif", fine, **place)])


def test_a_stack_of_maps_has_no_depth(tmp_path, noise, write_map):
    source = open_stack([write_map(tmp_path / f"{k}.tif", noise((1, 9, 14))) for k in range(3)])
    assert source.spacing is None and "--as-channels" in source.warnings[0]
    save_image(tmp_path / "b.tif", labels := noise((3, 9, 14)) | 1, source)
    assert place_of(tmp_path / "b.tif") == place_of(tmp_path / "0.tif")
    assert_array_equal(read_labels(tmp_path / "b.tif"), labels)


@pytest.mark.parametrize("place", [{"gcps": GCPS, "crs": "EPSG:4326"}, {"rpcs": RPCS, "crs": None}])
def test_a_scene_without_a_grid_keeps_its_fourth_band_and_has_polygons_on_the_map(tmp_path, noise, write_map, place):
    source = open_source(write_map(tmp_path / "a.tif", noise((4, 9, 14)), transform=None, **place))
    assert (source.channels, source.warped_crs) == (4, "EPSG:4326")
    corners = np.array([[0, 0], [9, 0], [3, 14]])
    # RPCs count from the first pixel's centre.
    wanted = corners[:, ::-1] * (1, -1) / 99 if "gcps" in place else (corners[:, ::-1] - 5.5) / 5
    assert_allclose(Geometry.of(source).drawn(corners), np.add((15, 36), wanted), atol=1e-6)


@pytest.mark.parametrize(("driver", "name"), [("AAIGrid", "a.asc"), ("EHdr", "a.bil"), ("GPKG", "a.gpkg")])
def test_a_vrt_of_rasters_in_other_formats(tmp_path, noise, write_map, driver, name):
    rasterio.shutil.copy(write_map(tmp_path / "b.tif", values := noise((1, 9, 14), "i2")), tmp_path / name, driver)
    rasterio.shutil.copy(tmp_path / name, tmp_path / "a.vrt", driver="VRT")
    source = open_source(tmp_path / "a.vrt")
    assert tmp_path / name in source.files
    assert_array_equal(source.array()[..., 0], values[0])
