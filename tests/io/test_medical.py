"""Scans have their true sizes, and their labels and masks lie on them in the patient."""

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import uid
from pydicom.dataset import FileMetaDataset

from segclust.core.errors import SegclustError
from segclust.io import Output, is_image, open_mask, open_source, save_image

CORONAL = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1], "PixelSpacing": [0.5, 0.25]}
LPS = np.array([-1, -1, 1])


@pytest.fixture
def series(tmp_path, noise, write_dicom):
    """Writes coronal slices at these places towards the back, under names that run the other way."""

    def write(places, prefix="", **each):
        (folder := tmp_path / "ct").mkdir(exist_ok=True)
        values = noise((len(places), 6, 8), "i2")
        for k, place in enumerate(places):
            elements = (
                CORONAL | {"ImagePositionPatient": [-20, place, 30]} | {name: own[k] for name, own in each.items()}
            )
            write_dicom(folder / f"{prefix}{len(places) - k}.dcm", values[k], **elements)
        return folder, values

    return write


def test_labels_lie_in_patient_space(tmp_path, series):
    source = open_source(series([10, 13, 16, 19])[0])
    labels = np.zeros(source.shape, "u1")
    labels[2, 1, 5] = 1
    for name in (f"a{source.suffix}", "a.nrrd"):
        save_image(tmp_path / name, labels, source)
    expected = np.array([-20 + 5 * 0.25, 16, 30 - 1 * 0.5])
    written = nibabel.load(tmp_path / "a.nii.gz")
    for affine in (written.get_sform(), written.get_qform()):
        assert_allclose(
            nibabel.affines.apply_affine(affine, np.argwhere(written.dataobj)[0]), expected * LPS, atol=1e-5
        )
    data, header = nrrd.read(str(tmp_path / "a.nrrd"))
    assert_allclose(np.argwhere(data)[0] @ header["space directions"] + header["space origin"], expected)
    assert_allclose(source.to_world([[2, 1, 5]]), [expected * LPS])


def test_each_slice_counts_with_its_own_thickness(series):
    source = open_source(series([0, 4, 8, 14, 22], SliceThickness=[4, 4, 4, 8, 8])[0])
    assert source.thickness.tolist() == [4, 4, 4, 8, 8] and source.spacing[0] == 5.6
    assert_allclose(source.to_world([[2, 0, 0], [3, 0, 0]])[:, 1], [-8, -14])
    assert open_source(series([0, 2, 6, 8, 10])[0]).thickness.tolist() == [2, 3, 3, 2, 2]
    with pytest.raises(SegclustError, match=r"96 mm lie between 3\.dcm and 2\.dcm"):
        open_source(series([0, 2, 4, 100, 102])[0])


def test_a_tilted_gantry_does_not_thicken_slices(series):
    source = open_source(series([0] * 3, ImagePositionPatient=[[0, 3 * k, k] for k in range(3)])[0])
    assert source.spacing == (3, 0.5, 0.25)
    assert_allclose(source.to_world([[2, 0, 0]]), [[0, -6, 2]])


def test_scouts_reports_and_other_series_stay_out(series, write_dicom, noise):
    folder, values = series([0, 3, 6])
    write_dicom(folder / "scout.dcm", noise((9, 9)), ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    for name, kind in (("DIRFILE", uid.MediaStorageDirectoryStorage), ("dose.dcm", uid.XRayRadiationDoseSRStorage)):
        other = pydicom.Dataset()
        other.file_meta, other.SOPClassUID, other.SOPInstanceUID = FileMetaDataset(), kind, "1.2"
        other.save_as(folder / name, enforce_file_format=True, implicit_vr=True)
    assert not is_image(folder / "DIRFILE")
    assert_array_equal(open_source(folder).array()[..., 0], values)
    values = series([0, 3], "b", SeriesInstanceUID=["1.9"] * 2, SeriesDescription=["bone"] * 2)[1]
    with pytest.raises(SegclustError, match=r"2 series .*2: bone.* --scene"):
        open_source(folder)
    assert_array_equal(open_source(folder, scene="bone").array()[..., 0], values)


def test_a_slice_in_another_direction_is_named(series):
    with pytest.raises(SegclustError, match=r"1\.dcm is not parallel"):
        open_source(series([0, 3, 6], ImageOrientationPatient=[[1, 0, 0, 0, 0, -1]] * 2 + [[1, 0, 0, 0, 1, 0]])[0])


def test_slices_that_repeat_in_time_are_a_series(series):
    folder, values = series([0, 0, 5, 5], TriggerTime=[40, 0, 0, 40])
    assert_array_equal(open_source(folder).array()[..., 0], values[[[1, 2], [0, 3]]])


def test_dose_slides_and_bare_data_sets(tmp_path, noise, write_dicom):
    dose = {"DoseGridScaling": 0.5, "GridFrameOffsetVector": [0, 2, 6], "FrameIncrementPointer": 0x3004000C}
    source = open_source(path := write_dicom(tmp_path / "a.dcm", values := noise((3, 6, 8), "u2"), **dose, **CORONAL))
    assert source.thickness.tolist() == [2, 3, 4]
    bare = pydicom.dcmread(path)
    bare.preamble, bare.file_meta = None, FileMetaDataset()
    bare.save_as(path, implicit_vr=True, little_endian=True)
    assert_array_equal(open_source(path).array()[..., 0], values / 2)
    with pytest.raises(SegclustError, match="whole-slide"):
        open_source(write_dicom(path, values, TotalPixelMatrixRows=12))


def test_masks_are_turned_onto_the_scan(tmp_path, series, noise):
    source, inside = open_source(series([10, 13, 16, 19])[0]), noise((4, 6, 8)) // 128
    save_image(tmp_path / "own.nii", inside, source)
    nibabel.as_closest_canonical(nibabel.load(tmp_path / "own.nii")).to_filename(tmp_path / "turned.nii")
    save_image(tmp_path / "own.nrrd", inside, source)
    for k, plane in enumerate(inside):
        Image.fromarray(plane).save(tmp_path / f"{4 - k}.png")
    window = (slice(1, 4), slice(0, 5), slice(2, 7))
    for mask in (tmp_path / "own.nii", tmp_path / "turned.nii", tmp_path / "own.nrrd", list(tmp_path.glob("*.png"))):
        assert_array_equal(open_mask(mask, source)[0].read(window).values[..., 0], inside[window])


def test_nifti_sizes_are_those_of_the_sform(tmp_path, noise):
    image = nibabel.Nifti1Image(noise((4, 5, 6)), None)
    image.to_filename(tmp_path / "a.nii")
    assert open_source(tmp_path / "a.nii").spacing is None
    image.set_sform([[0, 3, 0, 0], [2, 0, 1, 0], [0, 0, 4, 0], [0, 0, 0, 1]], 2)
    image.to_filename(tmp_path / "a.nii")
    assert open_source(tmp_path / "a.nii").spacing == (2, 3, 4)


@pytest.mark.parametrize(("name", "encoding"), [("a.nrrd", "raw"), ("a.nrrd", "gzip"), ("a.nhdr", "raw")])
def test_nrrd_and_its_labels(tmp_path, noise, name, encoding):
    directions = np.array([[np.nan] * 3, [0, 0.5, 0], [-1, 0, 0], [0, 0, 3]])
    place = {"space": "left-posterior-superior", "space directions": directions, "space origin": [1, 2, 3]}
    nrrd.write(str(tmp_path / name), values := noise((2, 7, 6, 5), ">i2"), place | {"encoding": encoding})
    source = open_source(tmp_path / name)
    assert (source.spacing, source.unit, len(source.files)) == ((3, 1, 0.5), "mm", 1 + (name == "a.nhdr"))
    assert_array_equal(source.array(), values.T)
    with Output(source, tmp_path / "b", "u4") as output:
        output.write(0, tuple(map(slice, source.shape)), labels := noise(source.shape, "u4"))
    data, header = nrrd.read(str(tmp_path / "b.nrrd"))
    assert_array_equal(data, labels.T)
    assert_array_equal(header["space directions"], directions[1:])
    assert header["space origin"].tolist() == [1, 2, 3]
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"sizes: 2 7", b"sizes: 2 7000000"))
    with pytest.raises(SegclustError, match="cut short"):
        open_source(tmp_path / name)


def test_a_spect_volume_has_its_place_with_its_detector(tmp_path, noise, write_dicom):
    detector = pydicom.Dataset()
    detector.ImagePositionPatient, detector.ImageOrientationPatient = [-120, -80, 300], [1, 0, 0, 0, 1, 0]
    elements = {"DetectorInformationSequence": [detector], "PixelSpacing": [4, 4], "SpacingBetweenSlices": -5}
    source = open_source(write_dicom(tmp_path / "a.dcm", noise((6, 9, 14), "u2"), **elements))
    assert source.spacing == (5, 4, 4)
    assert_allclose(source.to_world([[0, 0, 0], [5, 0, 1]]), LPS * [[-120, -80, 300], [-116, -80, 275]])


def test_a_siemens_mosaic_is_no_plane(tmp_path, noise, write_dicom):
    with pytest.raises(SegclustError, match="Siemens mosaic"):
        open_source(write_dicom(tmp_path / "a.dcm", noise((9, 9), "u2"), ImageType=["ORIGINAL", "PRIMARY", "MOSAIC"]))
