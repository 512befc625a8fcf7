import os
import subprocess
import sys

import numpy as np
import pytest

from segclust.core.number_text import number_text, quantity_text


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0"),
        (-0.0, "0"),
        (0.0123456, "0.01235"),
        (-12.5, "-12.5"),
        (1200, "1,200"),
        (999.96, "1,000"),
        (1234567.8, "1,234,568"),
        (2.5e-7, "2.5e-07"),
        (np.nan, "nan"),
    ],
)
def test_numbers(value, text):
    assert number_text(value) == text


@pytest.mark.parametrize(
    ("value", "unit", "power", "text"),
    [
        (1.21563e7, "m", 2, "12.16 km²"),
        (121563, "m", 2, "121,563 m²"),
        (4.5e6, "mm", 3, "4,500 cm³"),
        (5e6, "um", 3, "5,000,000 \u00b5m³"),
        (0.0004, "mm", 2, "400 \u00b5m²"),
        (3e7, "A", 3, "30,000 nm³"),
        (2e7, None, 2, "20,000,000 px"),
        (2e7, "ft", 2, "20,000,000 ft²"),
        (0, "nm", 1, "0 nm"),
    ],
)
def test_quantities(value, unit, power, text):
    assert quantity_text(value, unit, power) == text


@pytest.mark.parametrize(("encoding", "unit"), [("cp1252", "\u00b5m²"), ("cp932", "um^2")])
def test_a_console_shows_units_as_best_it_can(tmp_path, encoding, unit):
    np.save(tmp_path / "a.npy", np.eye(8))
    line = [sys.executable, "-m", "segclust", *["run", "a.npy", "-a", "fcm", "-c", "2", "--pixel-size", "2um"]]
    done = subprocess.run(line, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": encoding}, capture_output=True)
    assert f"area, {unit}" in done.stdout.decode(encoding)
