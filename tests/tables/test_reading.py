import re

import numpy as np
import pytest

from segclust.core.errors import SegclustError, SegclustWarning
from segclust.io.sheets.numbers import number
from segclust.io.sheets.reading import read_table
from segclust.tables.measurements import measurements, read_centres

CLEAN = "name,area,mean\na,1182.2,7.474\nb,1435.6,-3.954\nc,991.7,2.796\nd,1097.1,-0.717\ne,20.5,1.25\n"
VALUES = [[1182.2, 7.474], [1435.6, -3.954], [991.7, 2.796], [1097.1, -0.717], [20.5, 1.25]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "space after comma": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas in quotes": "".join(f'"{line}"\n'.replace(";", '","') for line in GERMAN.splitlines()),
    "thousands points": GERMAN.replace("1182", "1.182").replace("1435", "1.435"),
    "thousands spaces": GERMAN.replace("1182", "1\u00a0182"),
    "thousands commas": CLEAN.replace("1182.2", '"1,182.2"'),
    "brackets": CLEAN.replace("-3.954", "(3.954)"),
    "title": "Grains, run 3\n\n" + CLEAN,
    "padded title": "Grains;;\n;;\n" + GERMAN,
    "details with numbers": "Exported,2025-07-25,\nCount,5,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "group names": "Grain,Values,\n" + CLEAN,
    "units": CLEAN.replace("mean\n", "mean\n,µm²,[-]\n"),
    "empty rows": CLEAN.replace("c,", "\n,,\nc,") + ",,\n\n",
    "empty last column": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("d,", "name,area,mean\nd,"),
    "footnote": CLEAN + "\nSource: our lab,,\n",
    "units in one column's cells": re.sub(r"(\.\d),", r"\1 µm²,", CLEAN),
    "units in every cell": re.sub(r"(\d)([,\n])", r"\1 m\2", CLEAN),
    "units after decimal commas": re.sub(r"(\d)([;\n])", r"\1kPa\2", GERMAN),
    "a unit left off once": re.sub(r"(\.[2-7]),", r"\1 °C,", CLEAN).replace("20.5 °C", "20.5"),
    "as R writes": CLEAN.removeprefix("name,"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8", name="table.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize("kind", SAVED)
def test_a_table_as_saved_reads_as_the_clean_one(kind, saved):
    data = measurements(read_table(saved(SAVED[kind])))
    assert (data.names, data.values.tolist()) == (["area", "mean"], VALUES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(encoding, saved):
    table = read_table(saved(GERMAN.replace("name", "Größe µm"), encoding))
    assert table.names[0] == "Größe µm"
    assert measurements(table).values.tolist() == VALUES


@pytest.mark.parametrize("footer", ["Total,4727.1,6.849\n", ",4727.1,6.849\n", "Mean,945,1.4\nMin,20,-4\nMax,1436,7\n"])
def test_totals_are_left_out_and_named(footer, saved):
    with pytest.warns(SegclustWarning, match="row 7"):
        assert measurements(read_table(saved(CLEAN + footer))).values.tolist() == VALUES


@pytest.mark.parametrize("text", [CLEAN + "Max,3,4\n", CLEAN.replace("\nb,", "\naverage,") + "average,3,4\n"])
def test_a_row_that_only_sounds_like_a_statistic_is_kept(text, saved):
    assert len(read_table(saved(text)).rows) == 6


@pytest.mark.parametrize(
    ("text", "names", "values"),
    [
        ("1,2\n5,3\n9,4\n", ["A", "B"], [[1, 2], [5, 3], [9, 4]]),
        ("1,5;2\n2,25;3\n", ["A", "B"], [[1.5, 2], [2.25, 3]]),
        ("area\n1,5\n2,25\n3\n", ["area"], [[1.5], [2.25], [3]]),
        ("area\n1.5\n2.25\n", ["area"], [[1.5], [2.25]]),
        ("land,2019,2020\na,4,7\nb,9,2\nc,5,5\n", ["2019", "2020"], [[4, 7], [9, 2], [5, 5]]),
        (",0,1\n0,4.5,7\n1,9,2\n2,5,5\n", ["A", "0", "1"], [[0, 4.5, 7], [1, 9, 2], [2, 5, 5]]),
        ("depth\n1.5 m\n2 m\n3 m\n", ["depth"], [[1.5], [2], [3]]),
        ("well,400 nm,410 nm\n1a,4,7\n2a,9,2\n3a,5,5\n", ["400 nm", "410 nm"], [[4, 7], [9, 2], [5, 5]]),
        ("region,pixels,centroid_x,mean\n1,4,7.5,2.5\n2,9,2.5,1\n", ["pixels", "mean"], [[4, 2.5], [9, 1]]),
        ("x,y,label\n1.5,2,1\n3,4,2\n", ["x", "y"], [[1.5, 2], [3, 4]]),
        (
            "n,x,y\na,,\nb,1,#N/A\nc,NaN,2\nd,inf,3\ne,,\n",
            ["x", "y"],
            [[None] * 2, [1, None], [None, 2], [None, 3], [None] * 2],
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:.*taken for the columns")
def test_other_layouts(text, names, values, saved):
    data = measurements(read_table(saved(text)))
    assert data.names == names
    np.testing.assert_array_equal(data.values, np.array(values, float))


@pytest.mark.parametrize(
    ("cell", "value"),
    [("1e-3", 0.001), (".5", 0.5), ("12-", -12), ("5%", 0.05), ("$1,200", 1200), ("1,20", None), ("10²", None)],
)
def test_numbers(cell, value):
    assert number(cell, ".") == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("991.7", "about 991"), "cell B4, in column 'area', holds 'about 991'"),
        ("name,x\na,<5\nb,7\nc,8\nd,9\n", "cell B2"),
        ("name,x\na,6\nb,7\nc,8\nd,broken\n", "cell B5"),
        ("x,y\n1 m,1\n2 m,5\n30 cm,2\n4 km,7\n", "cell A4.* '30 cm', which is not a number like 1.5 m"),
        ("x,y\n1 mm,1\n2 m,5\n30 cm,2\n4 km,7\n", "cell A3"),
        ("x\n1\n2\nthree\n4\n5\n6\n", "cell A4"),
        (CLEAN.replace("c,", "c, the third,"), "row 4 has 4 cells"),
        (CLEAN.replace("c,", '"c,'), "quotation marks"),
        ("x;y\n1,234;2\n5,678;3\n", "--decimal"),
        ("name,area\n", "no rows of numbers"),
        ("", "empty"),
    ],
)
def test_a_bad_table_gets_its_cause(text, message, saved):
    with pytest.raises(SegclustError, match=rf"table\.csv: .*{message}"):
        measurements(read_table(saved(text)))


def test_rows_that_are_not_data_are_listed(saved):
    assert read_table(saved("Run 3\n\n" + SAVED["units"] + "Source: our lab\n")).passed_over == [1, 4, 10]


def test_options_settle_an_ambiguous_table(saved):
    path = saved("x;y\n1,234;2\n5,678;3\n")
    assert read_table(path, decimal=",").values(0).tolist() == [1.234, 5.678]
    assert read_table(path, decimal=".").values(0).tolist() == [1234, 5678]
    assert read_table(saved("400,410,425\n1,5,2\n"), header_row=1).names == ["400", "410", "425"]


def test_columns_are_chosen_by_name_or_letter(saved):
    table = read_table(saved('id,"Size, mm",Mean,label\n7,1,2,1\n9,3,4,2\n'))
    assert measurements(table, ["Size, mm", "mean,D"]).names == ["Size, mm", "Mean", "label"]
    assert measurements(table, dropped=["MEAN"]).names == ["Size, mm"]
    with pytest.raises(SegclustError, match="no column 'depth'"):
        measurements(table, dropped=["depth"])


@pytest.mark.parametrize(
    ("name", "text"),
    [("c.csv", "1,2\n3,5\n9,4\n"), ("c.csv", "y,x\n2,1\n5,3\n4,9\n"), ("c.json", "[[1, 2], [3, 5], [9, 4]]")],
)
def test_centres(name, text, saved):
    assert read_centres(saved(text, name=name), ["x", "y"]).tolist() == [[1, 2], [3, 5], [9, 4]]


@pytest.mark.parametrize("name", ["Plot {}", "{}.125 mm sieve", "Site 1000{} north"])
@pytest.mark.filterwarnings("ignore:.*is not used")
def test_spaces_within_cells_do_not_separate(name, saved):
    text = "name,count\n" + "".join(f"{name.format(k)},{3 * k}\n" for k in range(1, 4))
    data = measurements(read_table(saved(text)))
    assert (data.names, data.values.ravel().tolist()) == (["count"], [3, 6, 9])


def test_subtotals_are_left_out_but_a_firm_called_total_is_not(saved):
    text = "firm,a,b\nx,1,5\ny,2,7\nNorth Total,3,12\nz,4,1\nw,9,2\nSouth Total,13,3\nGrand Total,16,15\n"
    with pytest.warns(SegclustWarning, match="row 4, 7, 8"):
        assert measurements(read_table(saved(text))).values.tolist() == [[1, 5], [2, 7], [4, 1], [9, 2]]
    assert len(read_table(saved("firm,a,b\nx,1,5\ny,2,7\nTotal Oil,3,11\nz,4,1\n")).rows) == 4


@pytest.mark.parametrize(
    ("name", "cells", "used"),
    [
        ("SampleID", [71, 5, 33, 8, 90, 12, 4, 66, 2], False),
        ("Patient", [71, 5, 33, 8, 90, 12, 4, 66, 2], False),
        ("Acid", [71, 5, 33, 8, 90, 12, 4, 66, 2], True),
        ("Cell no.", [7, 5, 3, 8, 7, 12, 4, 6, 2], True),
        ("n", [101, 102, 103, 105, 106, 107, 108, 109, 110], False),
        ("dose", [1, 2, 4, 8, 16, 32, 64, 128, 256], True),
        ("remark", ["", "", 3, "", "", "", "", "", ""], False),
    ],
)
def test_which_columns_measure_something(name, cells, used, saved):
    text = f"{name},x,y\n" + "".join(f"{cell},{k}.5,{k * k}.25\n" for k, cell in enumerate(cells))
    assert measurements(read_table(saved(text))).names == [name] * used + ["x", "y"]


def test_a_subtotal_need_not_be_a_sum(saved):
    with pytest.warns(SegclustWarning, match="row 4"):
        assert measurements(read_table(saved(CLEAN.replace("c,", "Subtotal,2,2\nc,")))).values.tolist() == VALUES


def test_typographic_minus_signs(saved):
    values = np.random.default_rng(0).normal(size=(20, 2)).round(2).tolist()
    text = "x,y\n" + "".join(f"{x},{y}\n" for x, y in values)
    assert measurements(read_table(saved(text.replace("-", "\u2212")))).values.tolist() == values


@pytest.mark.parametrize(
    ("cell", "warned"),
    [("{}.5 +- 0.2", True), ("{} sq ft", True), ("USD {}.50", True), ("0{}.07.2025", False), ("{}th", False)],
)
def test_a_column_of_figures_in_text_is_not_dropped_quietly(cell, warned, saved, recwarn):
    text = "a,x,y\n" + "".join(f"{cell.format(k)},{k * k}.5,1.5\n" for k in range(4, 9))
    assert measurements(read_table(saved(text))).names == ["x", "y"]
    assert any("column 'a' is not used" in str(warning.message) for warning in recwarn) == warned
