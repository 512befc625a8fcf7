import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import segclust

PACKAGE = Path(segclust.__file__).parent
LAYERS = [
    {"core"},
    {"parallel"},
    {"scores", "clustering"},
    {"features"},
    {"superpixels"},
    {"segmentation"},
    {"io"},
    {"objects"},
    {"api"},
    {"plots"},
    {"batch"},
    {"annotation", "bench", "styles", "tables"},
    {"estimator", "cli"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}
# Inside segmentation/. The table of methods names its engines only as text, so it lies below all that reads it.
SEGMENTATION_LAYERS = [
    {"arrays", "excerpt", "miniature", "parameters", "methods.table"},
    {"borders", "corrections", "engine", "novelty", "raw_sample", "settings"},
    {"count", "marked_scenes", "steps", "views"},
    {"legacy"},
    {"methods"},
    {"stored"},
    {"model"},
    {"doubt", "label"},
    {"fit", "report"},
    {"driver", "suggestions"},
]
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports(module):
    """Those of segclust's modules that this one imports, inside functions and for type checking too."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            named = (f"{node.module}.{alias.name}" for alias in node.names if alias.name != "__version__")
            found |= {name if name in MODULES else node.module for name in named}
    return found & set(MODULES)


def part(module):
    return module.split(".")[1]


@pytest.mark.parametrize("name", sorted(HEIGHT))
def test_imports_point_one_way(name):
    own = [module for module in MODULES if module != "segclust" and part(module) == name]
    used = {part(other) for module in own for other in imports(module) - {"segclust"}} - {name}
    assert {other for other in used if HEIGHT[other] >= HEIGHT[name]} == set()


def segmentation_part(module):
    name = module.removeprefix("segclust.segmentation.")
    return name if name == "methods.table" else name.split(".")[0]


def test_imports_point_one_way_inside_segmentation():
    height = {name: height for height, layer in enumerate(SEGMENTATION_LAYERS) for name in layer}
    parts = {module: segmentation_part(module) for module in MODULES if module.startswith("segclust.segmentation.")}
    assert set(parts.values()) == set(height)
    edges = {(parts[module], parts[other]) for module in parts for other in imports(module) & set(parts)}
    assert {(user, used) for user, used in edges if user != used and height[used] >= height[user]} == set()


def test_no_imports_form_a_circle():
    order = TopologicalSorter({module: imports(module) - {module} for module in MODULES}).static_order()
    assert set(order) == set(MODULES)


def test_every_part_has_its_layer():
    assert {part(module) for module in MODULES if module != "segclust"} - {"__main__"} <= set(HEIGHT)
