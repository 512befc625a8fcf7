import ast
from pathlib import Path

import pytest

import segclust

PACKAGE = Path(segclust.__file__).parent
LAYERS = [
    {"scores", "clustering", "features"},
    {"segmentation", "io"},
    {"plots"},
    {"batch"},
    {"bench", "styles", "tables"},
    {"cli"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS, 1) for name in layer}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("segclust."):
            yield node.module.split(".")[1]


@pytest.mark.parametrize(
    "part", sorted(path.name for path in PACKAGE.iterdir() if not path.name.startswith(("_", ".")))
)
def test_imports_point_one_way(part):
    files = (PACKAGE / part).rglob("*.py") if part in HEIGHT else [PACKAGE / part]
    used = {name for path in files for name in imported_parts(path)} - {part}
    assert {name for name in used if HEIGHT.get(name, -1) >= HEIGHT.get(part, 0)} == set()
