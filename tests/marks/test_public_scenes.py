"""Accuracy on public data, with limits that the usual alternatives miss."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import segclust


def read(path):
    return np.asarray(Image.open(path))


@pytest.mark.parametrize("scene", ["indian_pines", "jasper_ridge", "samson"])
def test_ten_points_a_class(shared_data, scene):
    folder = shared_data / "hyperspectral" / scene
    cube, truth, errors = tifffile.imread(folder / "cube.tif"), read(folder / "truth.png"), []
    for generator in map(np.random.default_rng, range(3)):
        marks = np.zeros_like(truth)
        for k in range(1, truth.max() + 1):
            marks.flat[generator.choice(np.flatnonzero(truth == k), 10, replace=False)] = k
        labels = segclust.segment(cube, marks=marks, channel_axis=-1).labels
        errors.append(np.mean((labels != truth)[(truth > 0) & (marks == 0)]))
    assert np.mean(errors) < 0.12


def test_scribbled_photographs(shared_data):
    folder, errors = shared_data / "grabcut_scribbles", []
    for path in sorted((folder / "images").iterdir()):
        marks, truth = (read(folder / name / f"{path.stem}.png") for name in ("scribbles1", "truth"))
        labels = segclust.segment(read(path), marks=marks, channel_axis=-1).labels
        errors.append(np.mean(((labels == 1) != (truth == 255))[truth != 128]))
    assert len(errors) == 20
    assert np.mean(errors) < 0.054  # GrabCut: 0.060


def test_the_published_experiment_runs_on_any_cube(tmp_path):
    truth = 1 + (np.indices((12, 14))[1] >= 7).astype(np.uint8)
    cube = np.array([[0] * 5, [1, 2, 3, 4, 5], [5, 4, 3, 2, 1]])[truth] + np.random.default_rng(0).random((12, 14, 5))
    tifffile.imwrite(tmp_path / "cube.tif", cube, photometric="minisblack", planarconfig="contig")
    Image.fromarray(truth).save(tmp_path / "truth.png")
    script = Path(__file__).parents[2] / "scripts" / "reproduce.py"
    command = [sys.executable, script, "hyperspectral", "cube.tif", "truth.png", "--runs", "1"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "| 55 |" + " 100.0 / 100.0 / 100.0 |" * 4 in printed
