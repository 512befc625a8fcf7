import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from segclust.cli import cli


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def segclust():
    """Run a command line in this process, and check its exit status."""

    def invoke(line, status=0):
        result = CliRunner().invoke(cli, shlex.split(line), prog_name="segclust", catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def run(segclust):
    """The reports of `segclust run`. Later options override the output folder and the cores."""

    def reports(line, status=0):
        result = segclust(f"run -o out -j 1 --json {line}", status)
        return [json.loads(text, parse_constant=pytest.fail) for text in result.stdout.splitlines()]

    return reports


@pytest.fixture
def stripes():
    """Save three noisy vertical stripes, and return the true labels."""

    def save(name, shape=(24, 36), levels=(40, 120, 200), seed=0):
        truth = np.broadcast_to(np.arange(shape[1]) * len(levels) // shape[1], shape)
        values = np.array(levels)[truth] + np.random.default_rng(seed).normal(0, 4, shape)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(values.round().astype(np.uint8)).save(name)
        return truth + 1

    return save


@pytest.fixture
def read():
    return lambda path: np.asarray(Image.open(path))


@pytest.fixture
def contents():
    return lambda folder: {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def discs():
    """Up to five numbered discs in a row."""

    def numbered(count):
        y, x = np.indices((24, 100))
        return np.where(np.hypot(y - 12, x % 20 - 10) < 6.5, x // 20 + 1, 0) * (x < 20 * count)

    return numbered
