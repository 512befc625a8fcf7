"""Microscopes' files give their stored values, axes, channel names and pixel size."""

import json
import re
import struct
import sys
import uuid

import mrcfile
import numpy as np
import pytest
import tifffile
import zarr
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from segclust.batch.inputs import find_inputs
from segclust.cli import cli
from segclust.core.errors import SegclustError
from segclust.io import is_image, open_source, save_image, scene_names, stem
from segclust.io.time_step import TimeStep

czi = pytest.importorskip("pylibCZIrw.czi")
SHAPE = (2, 2, 3, 2, 20, 28)  # scenes, time, depth, channels, rows, columns
NAMES = ("DAPI", "GFP")


def write_czi(path, values):
    with czi.create_czi(str(path)) as file:
        for scene, t, z, c in np.ndindex(values.shape[:4]):
            file.write(values[scene, t, z, c][..., None], (100 * scene, -5), {"T": t, "Z": z, "C": c}, scene=scene)
        file.write_metadata(channel_names=dict(enumerate(NAMES)), scale_x=2e-7, scale_y=2e-7, scale_z=1.5e-6)


def write_zarr(path, values, version=3):
    root = zarr.open_group(path, mode="w", zarr_format=version)

    def described(entries):
        return {"ome": entries} if version == 3 else entries

    root.attrs.update(described({"bioformats2raw.layout": 3}))
    axes = [{"name": "t", "type": "time", "unit": "second"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [30, 1, 1.5, 0.2, 0.2]}]}
    for number, scene in enumerate(values):
        group = root.create_group(str(number))
        group.create_array("0", data=scene.swapaxes(1, 2), chunks=(1, 2, 2, 16, 28))
        omero = {"channels": [{"label": name} for name in NAMES]}
        group.attrs.update(described({"multiscales": [{"axes": axes, "datasets": [level]}], "omero": omero}))


def lif_file(path, *series):
    """Each series is (stored bytes, channels' (name, tag, offset), dimensions' (DimID, length, step, stride), bits)."""

    def block(content):
        return struct.pack("<IIB", 0x70, len(content) + 1, 0x2A) + content

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    images, blocks = "", b""
    for k, (data, channels, dimensions, bits) in enumerate(series):
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="{tag}" Resolution="{bits}" NameOfMeasuredQuantity="" '
            f'Min="0" Max="1" Unit="" LUTName="{name}" IsLUTInverted="0" BytesInc="{offset}" BitInc="0"/>'
            for name, tag, offset in channels
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{code}" NumberOfElements="{length}" Origin="0" BitInc="0" '
            f'Unit="{"s" if code == 4 else "m"}" Length="{step * (length - 1)}" BytesInc="{stride}"/>'
            for code, length, step, stride in dimensions
        )
        description = f"<Channels>{channels}</Channels><Dimensions>{dimensions}</Dimensions>"
        images += (
            f'<Element Name="Series{k}"><Data><Image><ImageDescription>{description}</ImageDescription></Image></Data>'
            f'<Memory Size="{len(data)}" MemoryBlockID="MemBlock_{k}"/></Element>'
        )
        blocks += block(struct.pack("<QB", len(data), 0x2A) + text(f"MemBlock_{k}")) + data
    project = f'<Element Name="a"><Children>{images}</Children></Element>'
    path.write_bytes(block(text(f'<LMSDataContainerHeader Version="2">{project}</LMSDataContainerHeader>')) + blocks)
    return path


def write_lif(path, values):
    strides, lengths = values[0].strides, values[0].shape
    channels = [(name, 0, number * strides[2]) for number, name in enumerate(NAMES)]
    axes = ((1, 4, 2e-7), (2, 3, 2e-7), (3, 1, 1.5e-6), (4, 0, 30))
    dimensions = [(code, lengths[axis], step, strides[axis]) for code, axis, step in axes]
    lif_file(path, *((scene.tobytes(), channels, dimensions, 16) for scene in values))


def write_nd2(path, values, recorded=None, colour=False):
    def packed(name, value):
        kind = {bool: 1, int: 2, float: 6, str: 8, dict: 11}[type(value)]
        head = struct.pack("BB", kind, len(name) + 1) + f"{name}\0".encode("utf-16-le")
        if kind == 11:
            body = b"".join(packed(*item) for item in value.items())
            return head + struct.pack("<IQ", len(value), len(head) + 12 + len(body)) + body + bytes(8 * len(value))
        return head + (
            f"{value}\0".encode("utf-16-le") if kind == 8 else struct.pack({1: "?", 2: "i", 6: "d"}[kind], value)
        )

    def chunk(name, data):
        return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(data)) + name + data

    places, times, depth, channels, height, width = values.shape
    frames = values.transpose(1, 0, 2, 4, 5, 3).reshape(-1, height, width, channels)[:recorded]
    loop = {"eType": 4, "uLoopPars": {"uiCount": depth, "dZStep": 1.5}}
    points = {f"i{k}": {"dPosName": f"well {k}"} for k in range(places)}
    loop = {"eType": 2, "uLoopPars": {"Points": points}, "ppNextLevelEx": {"i0": loop}}
    timing = {"uiCount": times, "dStart": 0.0, "dPeriod": 30000.0, "dDuration": 60000.0}
    timing |= dict.fromkeys(("dAvgPeriodDiff", "dMaxPeriodDiff", "dMinPeriodDiff"), 0.0)
    sizes = {"uiWidth": width, "uiWidthBytes": 2 * width * channels, "uiHeight": height, "uiComp": channels}
    sizes |= {"uiBpcInMemory": 16, "uiBpcSignificant": 16, "uiSequenceCount": len(frames)}
    planes = {
        "uiCount": channels,
        "sPlaneNew": {
            f"a{k}": {"sDescription": name, "pFluorescentProbe": {"m_sName": name}} for k, name in enumerate(NAMES)
        },
    }
    if colour:
        planes = {"uiCount": 1, "sPlaneNew": {"a0": planes["sPlaneNew"]["a0"] | {"uiCompCount": 3}}}
    chunks = {
        b"ImageAttributesLV!": packed("SLxImageAttributes", sizes),
        b"ImageMetadataLV!": packed("SLxExperiment", {"eType": 1, "uLoopPars": timing, "ppNextLevelEx": {"i0": loop}}),
        b"ImageMetadataSeqLV|0!": packed(
            "SLxPictureMetadata", {"bCalibrated": True, "dCalibration": 0.2, "sPicturePlanes": planes}
        ),
    } | {b"ImageDataSeq|%d!" % number: bytes(8) + frame.tobytes() for number, frame in enumerate(frames)}
    data, index, end = (
        chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0")),
        b"",
        b"ND2 CHUNK MAP SIGNATURE 0000001!",
    )
    for name, content in chunks.items():
        index += name + struct.pack("<QQ", len(data), len(content))
        data += chunk(name.ljust(4072, b"\0"), content)
    path.write_bytes(data + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index + end + struct.pack("<Q", len(data))))


WRITERS = {"a.czi": write_czi, "a.lif": write_lif, "a.nd2": write_nd2, "a.ome.zarr": write_zarr}


@pytest.mark.parametrize("name", WRITERS)
def test_scenes_with_their_axes_names_and_scale(tmp_path, noise, request, name):
    WRITERS[name](path := tmp_path / name, values := noise(SHAPE, "u2"))
    assert is_image(path) and stem(path) == "a" and len(scene_names(path)) == 2
    with pytest.raises(SegclustError, match=r"2 scenes .* --scene 1"):
        open_source(path)
    assert_array_equal(open_source(path, scene="1").array(), np.moveaxis(values[0], 2, -1))
    request.getfixturevalue("streaming")
    source = open_source(path, scene=scene_names(path)[1] if name != "a.ome.zarr" else "2")
    window = (slice(1, 3), slice(3, 19), slice(5, 28))
    assert_array_equal(source.frames[1].read(window).values, np.moveaxis(values[1, 1], 1, -1)[window])
    assert (source.spacing, source.unit, source.channel_names) == ((1.5, 0.2, 0.2), "um", NAMES)
    assert source.time_step == {"a.czi": None, "a.nd2": TimeStep(30000, "ms")}.get(name, TimeStep(30, "s"))
    save_image(tmp_path / f"b{source.suffix}", labels := noise((2, *source.shape), "u4"), source)
    with tifffile.TiffFile(tmp_path / "b.ome.tif") as tiff:
        assert tiff.series[0].axes == "TZYX" and 'PhysicalSizeZ="1.5"' in tiff.ome_metadata
        assert_array_equal(tiff.asarray(), labels)
    assert open_source(tmp_path / "b.ome.tif").time_step == source.time_step


@pytest.mark.parametrize("name", ["a.czi", "a.lif", "a.nd2"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, noise, name):
    WRITERS[name](path := tmp_path / name, noise(SHAPE, "u2"))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(SegclustError, match="damaged"):
        open_source(path, scene="2").array()


def test_an_interrupted_recording_gets_no_black_frames(tmp_path, noise):
    write_nd2(tmp_path / "a.nd2", values := noise(SHAPE, "u2"), recorded=8)
    source = open_source(tmp_path / "a.nd2", scene="well 1")
    assert "after 1 of its 2" in source.warnings[0]
    assert_array_equal(source.array(), np.moveaxis(values[1, 0], 1, -1))


def test_a_mosaic_in_colour_has_gaps_between_its_tiles(tmp_path, noise):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for corner in ((0, 0), (10, 6)):
            file.write(tile := noise((8, 10, 3)), corner)
    source = open_source(tmp_path / "a.czi")
    block = source.read_all()
    assert source.colour and source.spacing is None and block.valid.sum() == 160 and not block.valid[0, 10]
    assert_array_equal(block.values[6:, 10:], tile[..., ::-1])


def test_zarr_2_lists_its_chunks_and_runs_no_pickle(tmp_path, noise):
    write_zarr(path := tmp_path / "a.zarr", values := noise(SHAPE)[:1, :1], version=2)
    source = open_source(path)
    assert path / "0/0/0.0.1.1.0" in source.files
    assert_array_equal(source.array(), np.moveaxis(values[0, 0], 1, -1))
    header = path / "0/0/.zarray"
    sound = header.read_text()
    header.write_text(json.dumps(json.loads(sound) | {"compressor": {"id": "pickle"}}))
    with pytest.raises(SegclustError, match="pickle"):
        open_source(path)
    header.write_text(sound.replace("    20,", "    20000000,"))
    with pytest.raises(SegclustError, match="chunks are missing"):
        open_source(path)


def test_without_the_extra_the_install_command_is_given(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "liffile", None)
    monkeypatch.delitem(sys.modules, "segclust.io.microscopy.lif", raising=False)
    (tmp_path / "a.lif").write_text("p")
    with pytest.raises(SegclustError, match=r'a\.lif: .* pip install "\.\[microscopy\]"'):
        scene_names(tmp_path / "a.lif")


def test_mrc_and_its_labels(tmp_path, noise):
    with mrcfile.new(tmp_path / "a.mrc", values := noise((5, 9, 14), "i2")) as file:
        file.voxel_size, file.header.origin = (2.5, 3, 4), (10, 20, 30)
    source = open_source(tmp_path / "a.mrc")
    assert (source.spacing, source.unit, source.suffix) == ((4, 3, 2.5), "A", ".mrc")
    assert_array_equal(source.array()[..., 0], values)
    save_image(tmp_path / "b.mrc", labels := noise((5, 9, 14)), source)
    with mrcfile.open(tmp_path / "b.mrc") as file:
        assert file.voxel_size.tolist() == (2.5, 3, 4) and file.header.origin.tolist() == (10, 20, 30)
        assert_array_equal(file.data, labels)


def test_an_imod_stack_of_unsigned_bytes(tmp_path, noise):
    with mrcfile.new(path := tmp_path / "a.mrc", (values := noise((3, 9, 14))).view("i1")) as file:
        file.set_image_stack()
    path.write_bytes(path.read_bytes()[:152] + b"IMOD" + path.read_bytes()[156:])
    source = open_source(path)
    assert len(source.frames) == 3 and source.spacing is None
    assert_array_equal(source.array()[..., 0], values)


@pytest.mark.parametrize("photometric", ["palette", "miniswhite"])
def test_imagejs_luts_are_not_data(tmp_path, noise, photometric):
    lut = {"colormap": noise((3, 256), "u2")} if photometric == "palette" else {}
    metadata = {"axes": "CYX", "Labels": list(NAMES), "cf": 1, "c0": -5.0, "c1": 2.0, "c2": 0.5}
    tifffile.imwrite(
        tmp_path / "a.tif", values := noise((2, 9, 14)), imagej=True, photometric=photometric, metadata=metadata, **lut
    )
    source, stored = open_source(tmp_path / "a.tif"), np.moveaxis(values, 0, -1).astype(float)
    assert source.channel_names == NAMES
    assert_array_equal(source.array(), -5 + 2 * stored + 0.5 * stored**2)


def test_each_series_of_an_ome_tiff_has_its_own_description(tmp_path, noise):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as tiff:
        for size in (1, 2):
            metadata = {"axes": "CYX", "Channel": {"Name": list(NAMES)}, "PhysicalSizeX": size, "PhysicalSizeY": size}
            tiff.write(values := noise((2, 9, 14)), metadata=metadata)
    tifffile.tiffcomment(
        path,
        tifffile.tiffcomment(path)
        .replace('PhysicalSizeX="2"', 'PhysicalSizeXUnit="&#xB5;m" PhysicalSizeX="2"')
        .encode(),
    )
    assert "--scene 2" in open_source(path).warnings[0]
    source = open_source(path, scene="2")
    assert (source.spacing, source.unit, source.channel_names, source.warnings) == ((2, 2), "um", NAMES, [])
    assert_array_equal(source.array(), np.moveaxis(values, 0, -1))
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeT="1"', 'SizeT="100000000"').encode())
    with pytest.raises(SegclustError, match="needs 400,000,000 pages"):
        open_source(path)


def test_a_colour_nd2_stores_blue_first(tmp_path, noise):
    write_nd2(tmp_path / "a.nd2", stored := noise((1, 1, 1, 3, 9, 14), "u2"), colour=True)
    source = open_source(tmp_path / "a.nd2")
    assert source.colour
    assert_array_equal(source.array(), np.moveaxis(stored[0, 0, 0, ::-1], 0, -1))


@pytest.mark.parametrize("width", [12, 13, 14, 15])
def test_a_colour_lif_has_padded_rows(tmp_path, noise, width):
    rgb, row = noise((9, width, 3)), -(-3 * width // 4) * 4
    data = np.pad(rgb[..., ::-1].reshape(9, -1), [(0, 0), (0, row - 3 * width)]).tobytes()
    channels = [("Blue", 3, 0), ("Green", 2, 1), ("Red", 1, 2)]
    source = open_source(lif_file(tmp_path / "a.lif", (data, channels, [(1, width, 1e-6, 3), (2, 9, 1e-6, row)], 8)))
    assert source.colour
    assert_array_equal(source.array(), rgb)


def test_vertical_scans_of_a_lif(tmp_path, noise):
    yzx, grey = noise((6, 9, 14)), [("Green", 0, 0)]
    x, z, y = (1, 14, 1e-6, 1), (3, 9, 3e-6, 14), (2, 6, 2e-6, 9 * 14)
    series = [(yzx.tobytes(), grey, dimensions, 8) for dimensions in ([x, z], [x, (4, 9, 1, 14)], [x, z, y])]
    path = lif_file(tmp_path / "a.lif", *series)
    volume, section = open_source(path, scene="1"), open_source(path, scene="2")
    assert (volume.axes, volume.spacing, section.spacing) == ("ZYX", (3, 2, 1), (3, 1))
    assert_array_equal(volume.array()[..., 0], yzx.swapaxes(0, 1))
    assert_array_equal(section.array()[..., 0], yzx[0])
    assert len(scene_names(path)) == 2 and "Series1" in volume.warnings[0]


def test_ome_labels_of_any_order_of_axes_name_no_machine(tmp_path, noise):
    np.save(tmp_path / "a.npy", values := noise((6, 9, 14)))
    for folder in "bc":
        save_image(path := tmp_path / folder / "labels.ome.tif", values, open_source(tmp_path / "a.npy", axes="YZX"))
    assert_array_equal(tifffile.imread(path), values.swapaxes(0, 1))
    assert path.read_bytes() == (tmp_path / "b" / path.name).read_bytes()
    assert uuid.UUID(re.search(r"urn:uuid:([-\w]+)", tifffile.tiffcomment(path))[1]).version == 5


@pytest.mark.parametrize(("missing", "times"), [((2, 1, 1), 2), ((1, 0, 1), 3), (None, 3)])
def test_tiles_that_a_czi_lacks_are_never_read_as_black(tmp_path, missing, times):
    with czi.create_czi(str(tmp_path / "a.czi")) as file:
        for t, z, tile in set(np.ndindex(3, 2, 2)) - {missing}:
            file.write(np.full((8, 10, 1), 7, "u1"), (10 * tile, 0), {"T": t, "Z": z})
    source = open_source(tmp_path / "a.czi")
    assert len(source.frames) == times and len(source.warnings) == bool(missing)
    for frame in source.frames:
        block = frame.read_all()
        kept = block.values if block.valid is None else block.values[block.valid]
        assert (kept == 7).all() and kept.size == (160 if missing == (1, 0, 1) else 320)


@pytest.mark.parametrize(("order", "pages", "times"), [("XYCZT", 11, 3), ("XYZTC", 7, 2), ("XYTZC", 11, 0)])
def test_an_ome_time_lapse_that_was_stopped(tmp_path, noise, order, pages, times):
    pixels = f'DimensionOrder="{order}" Type="uint8" SizeX="14" SizeY="9" SizeC="1" SizeZ="3" SizeT="4"'
    xml = f'<OME xmlns="ome"><Image ID="Image:0"><Pixels {pixels}><TiffData/></Pixels></Image></OME>'
    tifffile.imwrite(path := tmp_path / "a.ome.tif", values := noise((pages, 9, 14)), metadata=None, description=xml)
    if not times:  # every time point lacks a slice or none, and which is not plain
        with pytest.raises(SegclustError, match="needs 12 pages"):
            open_source(path)
        return
    source = open_source(path)
    assert f"after {times} of its 4" in source.warnings[0]
    assert_array_equal(source.array()[..., 0], values[: 3 * times].reshape(times, 3, 9, 14))


@pytest.mark.parametrize(
    ("name", "group", "mz", "frames"), [("a.rec", 0, 5, 1), ("a.mrc", 0, 5, 1), ("a.mrc", 0, 1, 5), ("a.mrcs", 0, 5, 5)]
)
def test_mrc_volumes_and_stacks_in_space_group_0(tmp_path, noise, name, group, mz, frames):
    with mrcfile.new(tmp_path / name, noise((5, 9, 14), "f4")) as file:
        file.header.ispg, file.header.mz = group, mz
        file.voxel_size = 10
    source = open_source(tmp_path / name)
    assert (len(source.frames), source.spacing) == (frames, (10,) * len(source.shape))


def zarr_image(group, values, colours=(), labels=("0", "1", "2")):
    axes = [{"name": "c", "type": "channel"}] * (values.ndim - 2) + [{"name": name, "type": "space"} for name in "yx"]
    group.create_array("0", data=values)
    group.attrs["multiscales"] = [{"axes": axes, "datasets": [{"path": "0"}]}]
    group.attrs["omero"] = {"channels": [{"color": c, "label": n} for c, n in zip(colours, labels, strict=False)]}


@pytest.mark.parametrize("output", ["physical", {"name": "physical"}])
def test_zarr_0_6_has_coordinate_systems(tmp_path, noise, output):
    group = zarr.open_group(path := tmp_path / "a.zarr", mode="w")
    group.create_array("0", data=(values := noise((2, 9, 14))))
    axes = [{"name": "c", "type": "channel"}] + [{"name": name, "type": "space", "unit": "nanometer"} for name in "yx"]
    steps = [{"type": "scale", "scale": [1, 4, 2]}, {"type": "translation", "translation": [0, 1, 1]}]
    level = {
        "path": "0",
        "coordinateTransformations": [{"type": "sequence", "transformations": steps, "output": output}],
    }
    systems = [{"name": "other", "axes": axes[1:]}, {"name": "physical", "axes": axes}]
    group.attrs["ome"] = {"multiscales": [{"coordinateSystems": systems, "datasets": [level]}]}
    source = open_source(path)
    assert (source.spacing, source.unit) == ((4, 2), "nm")
    assert_array_equal(source.array(), np.moveaxis(values, 0, -1))
    group.attrs["ome"] = {"multiscales": [{"datasets": [level]}]}
    with pytest.raises(SegclustError, match="name no axes"):
        open_source(path)


def test_a_zarr_slide_is_colour_and_fluorescence_is_not(tmp_path, noise):
    rgb, values = ("FF0000", "00FF00", "0000FF"), noise((3, 9, 14))
    zarr_image(zarr.open_group(slide := tmp_path / "a.zarr", mode="w"), values, rgb)
    zarr_image(zarr.open_group(dyes := tmp_path / "b.zarr", mode="w"), values, rgb, ("Cy5", "GFP", "DAPI"))
    zarr_image(zarr.open_group(bare := tmp_path / "c.zarr", mode="w"), values)
    assert [open_source(path).colour for path in (slide, dyes, bare)] == [True, False, False]
    assert [open_source(path, axes="CYX").colour for path in (slide, dyes, bare)] == [True, False, True]
    assert_array_equal(open_source(slide).array(), np.moveaxis(values, 0, -1))


def test_a_plate_is_listed_once_and_its_parts_are_images(tmp_path, noise, monkeypatch):
    root, values = zarr.open_group(path := tmp_path / "plate.zarr", mode="w"), noise((6, 9, 14))
    root.attrs["plate"] = {"wells": [{"path": f"A/{number}"} for number in range(6)]}
    for number, plane in enumerate(values):
        root.create_group(f"A/{number}").attrs["well"] = {"images": [{"path": "0"}]}
        zarr_image(root.create_group(f"A/{number}/0"), plane)
    zarr_image(root.create_group("A/3/0/labels/cells"), values[0])
    assert len(scene_names(path)) == 6
    for part, plane in (("A/3", 3), ("A/3/0", 3), ("A/3/0/labels/cells", 0)):
        assert [item.path for item in find_inputs([str(path / part)])] == [path / part]
        assert_array_equal(open_source(path / part).array()[..., 0], values[plane])
    scene_names(path)
    asked, get = [], zarr.Group.__getitem__
    monkeypatch.setattr(zarr.Group, "__getitem__", lambda group, name: asked.append(name) or get(group, name))
    assert_array_equal(open_source(path, scene="5").array()[..., 0], values[4])
    assert asked == ["0"]


def test_a_zarr_store_is_segmented_by_the_command(tmp_path):
    zarr_image(zarr.open_group(path := tmp_path / "a.zarr", mode="w"), values := 200 * np.tri(12, dtype="u1"))
    result = CliRunner().invoke(cli, ["run", str(path), "-a", "fcm", "-c", "2", "-o", str(tmp_path / "out")])
    assert result.exit_code == 0, result.output
    assert_array_equal(tifffile.imread(tmp_path / "out/a_labels.ome.tif"), 1 + (values > 0))
