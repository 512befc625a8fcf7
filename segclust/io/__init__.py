"""Image files: reading them by window as a viewer shows them, and writing results that lie exactly on them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from segclust.io.suffixes import is_image, is_shapes, natural_order, stem

if TYPE_CHECKING:
    from segclust.io.layout import parse_axes
    from segclust.io.marks.legend import Legend
    from segclust.io.marks.reading import Marks, read_legend, read_marks
    from segclust.io.masks import (
        open_labels,
        open_mask,
        open_objects,
        open_outlines,
        open_reference,
        open_truths,
        read_labels,
    )
    from segclust.io.output import Output, save_image
    from segclust.io.pixel_size import parse_pixel_size
    from segclust.io.source import Source, files_of, open_channels, open_source, open_stack, read_image, scene_names

__all__ = [
    "Legend",
    "Marks",
    "Output",
    "Source",
    "files_of",
    "is_image",
    "is_shapes",
    "natural_order",
    "open_channels",
    "open_labels",
    "open_mask",
    "open_objects",
    "open_outlines",
    "open_reference",
    "open_source",
    "open_stack",
    "open_truths",
    "parse_axes",
    "parse_pixel_size",
    "read_image",
    "read_labels",
    "read_legend",
    "read_marks",
    "save_image",
    "scene_names",
    "stem",
]

# Resolved on first use, so that commands which read no image do not wait for NumPy.
_HOMES = {
    **dict.fromkeys(("Source", "files_of", "open_channels", "open_source", "open_stack", "read_image"), "source"),
    **dict.fromkeys(
        ("open_labels", "open_mask", "open_objects", "open_outlines", "open_reference", "open_truths", "read_labels"),
        "masks",
    ),
    **dict.fromkeys(("Marks", "read_legend", "read_marks"), "marks.reading"),
    "scene_names": "source",
    "Legend": "marks.legend",
    **dict.fromkeys(("Output", "save_image"), "output"),
    "parse_axes": "layout",
    "parse_pixel_size": "pixel_size",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'segclust.io' has no attribute {name!r}")
    return getattr(import_module(f"segclust.io.{_HOMES[name]}"), name)
