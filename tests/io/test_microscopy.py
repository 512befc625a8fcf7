"""Microscopes' files give their stored values, axes, channel names and pixel size."""

import json
import struct
import sys

import mrcfile
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from pylibCZIrw import czi

from segclust.core.errors import SegclustError
from segclust.io import is_image, open_source, save_image, scene_names, stem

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
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1.5, 0.2, 0.2]}]}
    for number, scene in enumerate(values):
        group = root.create_group(str(number))
        group.create_array("0", data=scene.swapaxes(1, 2), chunks=(1, 2, 2, 16, 28))
        omero = {"channels": [{"label": name} for name in NAMES]}
        group.attrs.update(described({"multiscales": [{"axes": axes, "datasets": [level]}], "omero": omero}))


def write_lif(path, values):
    def block(content):
        return struct.pack("<IIB", 0x70, len(content) + 1, 0x2A) + content

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    strides, lengths = values[0].strides, values[0].shape
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" NameOfMeasuredQuantity="" Min="0" Max="1" '
        f'Unit="" LUTName="{name}" IsLUTInverted="0" BytesInc="{number * strides[2]}" BitInc="0"/>'
        for number, name in enumerate(NAMES)
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{code}" NumberOfElements="{lengths[axis]}" Origin="0" Unit="m" '
        f'Length="{step * (lengths[axis] - 1)}" BytesInc="{strides[axis]}" BitInc="0"/>'
        for code, axis, step in ((1, 4, 2e-7), (2, 3, 2e-7), (3, 1, 1.5e-6), (4, 0, 1))
    )
    description = f"<Channels>{channels}</Channels><Dimensions>{dimensions}</Dimensions>"
    images = "".join(
        f'<Element Name="Series{k}"><Data><Image><ImageDescription>{description}</ImageDescription></Image></Data>'
        f'<Memory Size="{scene.nbytes}" MemoryBlockID="MemBlock_{k}"/></Element>'
        for k, scene in enumerate(values)
    )
    project = f'<Element Name="a"><Children>{images}</Children></Element>'
    xml = f'<LMSDataContainerHeader Version="2">{project}</LMSDataContainerHeader>'
    blocks = [
        block(struct.pack("<QB", s.nbytes, 0x2A) + text(f"MemBlock_{k}")) + s.tobytes() for k, s in enumerate(values)
    ]
    path.write_bytes(block(text(xml)) + b"".join(blocks))


def write_nd2(path, values, recorded=None):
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
    timing = {"uiCount": times, **dict.fromkeys(("dStart", "dPeriod", "dDuration"), 1.0)}
    timing |= dict.fromkeys(("dAvgPeriodDiff", "dMaxPeriodDiff", "dMinPeriodDiff"), 0.0)
    sizes = {"uiWidth": width, "uiWidthBytes": 2 * width * channels, "uiHeight": height, "uiComp": channels}
    sizes |= {"uiBpcInMemory": 16, "uiBpcSignificant": 16, "uiSequenceCount": len(frames)}
    planes = {
        "uiCount": channels,
        "sPlaneNew": {
            f"a{k}": {"sDescription": name, "pFluorescentProbe": {"m_sName": name}} for k, name in enumerate(NAMES)
        },
    }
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
    save_image(tmp_path / f"b{source.suffix}", labels := noise((2, *source.shape), "u4"), source)
    with tifffile.TiffFile(tmp_path / "b.ome.tif") as tiff:
        assert tiff.series[0].axes == "TZYX" and 'PhysicalSizeZ="1.5"' in tiff.ome_metadata
        assert_array_equal(tiff.asarray(), labels)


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
