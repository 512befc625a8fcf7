"""What counts as unmarked in a picture of marks."""

import numpy as np
import pytest
from PIL import Image

from segclust.core.errors import SegclustError
from segclust.io import open_source, read_marks

STROKES = np.pad([[1, 1, 0, 0, 2, 2]], 5)


def read(folder, pixels):
    Image.fromarray(np.uint8(pixels)).save(folder / "marks.png")
    return read_marks(folder / "marks.png", open_source(folder / "marks.png")).frames[0]


@pytest.mark.parametrize(("shades", "classes"), [([255, 1, 2], [0, 1, 2]), ([255, 0, 128], [0, 1, 2])])
def test_white_is_paper_in_a_grey_picture(tmp_path, shades, classes):
    np.testing.assert_array_equal(read(tmp_path, np.take(shades, STROKES)), np.take(classes, STROKES))


def test_white_strokes_on_black_are_a_class(tmp_path):
    pixels = np.take([0, 128, 255], STROKES)
    np.testing.assert_array_equal(read(tmp_path, pixels), pixels)


def test_paper_of_another_colour_is_refused(tmp_path):
    with pytest.raises(SegclustError, match="every pixel has a colour"):
        read(tmp_path, np.array([[128, 128, 128], [255, 0, 0], [0, 0, 255]])[STROKES])
