"""Users' text stays text, and files appear whole."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from segclust.core.errors import SegclustError
from segclust.io import stem
from segclust.io.files import whole_file
from segclust.io.text import json_text, markdown_text, write_csv


def test_csv_cells_never_become_formulas(tmp_path):
    formulas, harmless = ["=1+1.png", "+a", "-2+3", "@x", " =a", "\t1"], ["-1.5", "-1,5e-3", 'a,"b"\nc', "画像.png"]
    write_csv(tmp_path / "a.csv", formulas, [harmless, [-3, np.float32(0.5), np.nan, None]])
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'" + cell for cell in formulas], harmless, ["-3", "0.5", "", ""]]


def test_markdown_syntax_is_escaped():
    assert markdown_text("a|b\n<i>*_x_* kfcm_s2") == r"a\|b \<i\>\*\_x\_\* kfcm_s2"


def test_json_is_strict():
    text = json_text({"a": np.array([1, np.inf]), "b": (np.int64(2), Path("x")), "c": np.nan})
    assert json.loads(text) == {"a": [1, None], "b": [2, "x"], "c": None}


def test_a_full_disk_leaves_nothing_behind(tmp_path):
    with pytest.raises(SegclustError, match=r"a\.txt: .*No space"), whole_file(tmp_path / "a.txt") as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "expected"),
    [("a.b.NII.GZ", "a.b"), ("a.ome.tiff", "a"), ("[1] é.JPG", "[1] é")],
)
def test_names_of_results(name, expected):
    assert stem(name) == expected
