"""Run the tutorial's and the recipes' lines. Write docs/pictures/, and bring the figures that they quote up to date."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import manual_lines
from PIL import Image

from segclust.batch import grouping

ROOT = Path(__file__).resolve().parents[1]
WIDTH = 900
PICTURES = {  # each one's parts from left to right, in segclust_out
    "coins": ["coins/coins_preview.png"],
    "try": ["try/tissue_try.png"],
    "foci": [("foci/irradiated_2", "outlines"), "foci/groups.png"],
    "colonies": ["colonies/dish_preview.png"],
    "dab": ["dab/tissue_preview.png"],
    "wound": [("wound/wound", "outlines"), "wound/wound_timecourse.png"],
    "pebbles": ["pebbles/site_2_preview.png"],
    "core": [("core/core", view) for view in ("input", "outlines", "labels")],
    "cover": ["cover/scene_preview.png"],
}


def part(name):
    """A picture, or one view of a preview: of a volume, its first slice."""
    if isinstance(name, str):
        return Image.open(f"segclust_out/{name}").convert("RGB")
    stem, view = name
    report = json.loads(Path(f"segclust_out/{stem}_report.json").read_text("utf-8"))
    x, y, width, height = report["preview_views"][view]
    width = min(width, round(height * report["shape"][-1] / report["shape"][-2]))
    return part(f"{stem}_preview.png").crop((x, y, x + width, y + height))


def side_by_side(parts, gap=12):
    height = round((WIDTH - gap * (len(parts) - 1)) / sum(each.width / each.height for each in parts))
    picture, left = Image.new("RGB", (WIDTH, height), "white"), 0
    for each in parts:
        width = round(each.width * height / each.height)
        picture.paste(each.resize((width, height), Image.Resampling.LANCZOS), (left, 0))
        left += width + gap
    return picture


def main():
    grouping.PICTURE = "groups.png"  # in place of the SVG, which Pillow cannot read
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "sample_images", "sample_images")
        for path in (ROOT / "docs/tutorial.md", ROOT / "docs/recipes.md"):
            page = path.read_text("utf-8")
            for example in manual_lines.examples(page):
                runnable = [words for words in example.commands if words[0] != "teach" and Path(words[1]).exists()]
                printed = "".join(map(manual_lines.run, runnable))
                page = page.replace(example.quoted, manual_lines.as_printed(example.quoted, printed))
            path.write_text(page, "utf-8")
        for name, parts in PICTURES.items():
            picture = side_by_side(list(map(part, parts)))
            picture.save(ROOT / f"docs/pictures/{name}.jpg", quality=78, subsampling=0, optimize=True)


if __name__ == "__main__":
    main()
