"""What is kept of a match: a record and a picture."""

from pathlib import Path
from typing import Any

from segclust.core.errors import SegclustError
from segclust.io.files import write_bytes
from segclust.io.text import write_json
from segclust.plots.style_sheet import styles_png
from segclust.styles.paintings import RESULT_ENDING, is_result
from segclust.styles.ranking import StyleMatch


def save(match: StyleMatch, algo: str, folder: Path, name: str) -> dict[str, Any]:
    """Write `<name>_styles.png` and `.json`, and return the record."""
    plot, report = folder / f"{name}{RESULT_ENDING}.png", folder / f"{name}{RESULT_ENDING}.json"
    if plot.exists() and not is_result(plot):
        raise SegclustError(f"{match.query.path}: {plot} is in the way. Move it, or choose another folder with -o.")
    record = {
        "input": match.query.path,
        "status": "ok",
        "algo": algo,
        "ranking": [{"style": style, "similarity": similarity} for style, similarity in match.ranking],
        "group": match.group,
        "group_size": match.group_size,
        "nearest": [
            {"picture": near.painting.path, "style": near.style, "similarity": near.similarity}
            for near in match.nearest
        ],
        "outputs": {"plot": plot, "report": report},
    }
    write_json(report, record)  # first, since it is what marks the picture as ours
    write_bytes(plot, _picture(match))
    return record


def _picture(match: StyleMatch) -> bytes:
    pictures = [(match.query.thumbnail, "Query", match.query.path.name)]
    for near in match.nearest:
        pictures.append((near.painting.thumbnail, f"{near.similarity:.2f}  {near.style}", near.painting.path.name))
    subject = f"group {match.group} ({match.group_size} pictures)" if match.group_size > 1 else "this picture"
    return styles_png(pictures, f"Schools for {subject}", match.ranking)
