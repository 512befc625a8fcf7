from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def folder(stripes):
    """Two images with their stripes in opposite orders, and marks for the first."""
    truth = stripes("in/a.png")
    stripes("in/b.png", levels=(200, 120, 40))
    marks = np.zeros(truth.shape, np.uint8)
    marks[4:20, [5, 17, 29]] = 1, 2, 3
    Image.fromarray(marks).save("in/a_marks.png")
    return truth


@pytest.mark.parametrize("marks", ["in", "in/a_marks.png"])
def test_marks_teach_the_other_images_and_are_not_laid_on_them(segclust, folder, read, marks):
    assert "Taught on 1 image" in segclust(f"run in --marks {marks} -j 1 -o out --save-model fit.json").stderr
    assert sorted(path.name for path in Path("out").glob("*labels*")) == ["a_labels.png", "b_labels.png"]
    assert np.mean(read("out/b_labels.png") == 4 - folder) > 0.98
    segclust("run in/b.png --model fit.json -o kept")
    assert np.array_equal(read("kept/b_labels.png"), read("out/b_labels.png"))


def test_marks_of_no_input_or_that_cannot_teach_stop_the_call(segclust, folder):
    Path("in/a_marks.png").rename("c_marks.png")
    assert "a_marks.png for a.png" in segclust("run in --marks c_marks.png -o out", status=1).stderr
    Path("a_marks.png").write_text("no picture")
    (line,) = segclust("run in --marks a_marks.png -o out", status=1).stderr.splitlines()
    assert "a_marks.png" in line
    assert not Path("out").exists()


def test_where_all_have_marks_a_bad_file_fails_only_its_own_image(run, folder):
    Path("in/b_marks.png").write_text("no picture")
    assert [report["status"] for report in run("in --marks in", status=1)] == ["ok", "failed"]
