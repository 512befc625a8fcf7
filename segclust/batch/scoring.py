"""Score label files against truth files."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from segclust.batch.companions import images_by_key
from segclust.batch.failures import explain
from segclust.batch.inputs import images_in, key_of
from segclust.batch.report_file import REPORT_ENDING
from segclust.batch.report_schema import read_report
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.core.image import Array, Block, Image
from segclust.core.tiles import windows
from segclust.io.marks.legend import Legend
from segclust.io.masks import Labels, open_labels, open_truths
from segclust.io.suffixes import stem
from segclust.scores.agreement import agreement
from segclust.scores.contingency import Contingency

LABELS_ENDING, TRUTH_ENDING = "_labels", "_truth"


@dataclass(frozen=True)
class Pairing:
    pairs: list[tuple[Path, Path]]  # labels, truth
    without_truth: list[Path]
    without_labels: list[Path]


def pair_up(labels: Path, truth: Path) -> Pairing:
    """Pair label maps with their truths.

    Each may be a file or a folder. Folders are matched by relative path and stem; one truth serves every map.
    """
    maps = _label_maps(labels) if labels.is_dir() else [labels]
    if not maps:
        raise SegclustError(f"{labels}: there are no label maps in this folder. Check the path.")
    if not truth.is_dir():
        return Pairing([(path, truth) for path in maps], [], [])
    truths, pairs, without_truth = images_by_key(truth), [], []
    for path in maps:
        key = key_of(path, labels if labels.is_dir() else labels.parent)
        matches = _truths_of(key, truths)
        if len(matches) > 1:
            raise SegclustError(f"{path}: {' and '.join(map(str, matches))} could each be its truth. Keep one.")
        pairs += [(path, match) for match in matches]
        without_truth += [] if matches else [path]
    used = {path for pair in pairs for path in pair}
    unused = [path for paths in truths.values() for path in paths if path not in used]
    return Pairing(pairs, without_truth, unused if labels.is_dir() else [])


def _truths_of(labels_key: str, truths: dict[str, list[Path]]) -> list[Path]:
    image_key = labels_key.removesuffix(LABELS_ENDING)
    keys = (image_key + TRUTH_ENDING, labels_key, image_key, image_key + LABELS_ENDING)
    return next((truths[key] for key in keys if key in truths), [])


def _label_maps(folder: Path) -> list[Path]:
    """Pick out the label maps.

    Where some names say that they are labels, the other images are inputs, previews or truths.
    """
    everything = list(images_in(folder))
    named = [path for path in everything if key_of(path, folder).endswith(LABELS_ENDING)]
    if named and (others := sorted(set(images_in(folder, results=False)) - set(named))):
        text = f"passed over {len(others)} image(s), such as {others[0]}, whose names do not end in {LABELS_ENDING}."
        warnings.warn(text, SegclustWarning, stacklevel=2)
    return named or everything


def score_pair(
    pair: tuple[Path, Path],
    ignore: Collection[float],
    match: bool,
    unlabelled: int | None,
    class_field: str | None = None,
) -> dict[str, Any]:
    """The line that `score --json` prints for one label map. It never raises."""
    labels, truth = pair
    line = {"input": labels, "truth": truth}
    try:
        source = open_labels(labels)
        frames = [Labels(frame) for frame in source.frames]
        names = _label_names(labels)
        legend = Legend(tuple(names), names=names) if names and not match else None  # so that equal names are equal
        truths = open_truths(truth, source, class_field, legend)
        tables = [sum(map(_count, frames, truth_frames), Contingency()) for truth_frames in truths]
        scores = agreement(tables, ignore=ignore, match=match, unlabelled=unlabelled)
        return {**line, "status": "ok", **with_names(scores, truths[0][0], names)}
    except Exception as error:
        return {**line, "status": "failed", "error": explain(error)}


def with_names(scores: dict[str, Any], truth: Image, label_names: Mapping[int, str | None]) -> dict[str, Any]:
    """The scores with the names of the truth's classes and of the labels, if they have any."""
    assert isinstance(truth, Labels)
    named = {
        "class_names": [truth.name_of(value) for value in scores["truth_classes"]],
        "label_names": [label_names.get(label) for label in scores["confusion_labels"] or ()],
    }
    return scores | {key: each for key, each in named.items() if any(each)}


def _label_names(labels: Path) -> dict[int, str]:
    """The names that marks gave the classes, from the report beside their labels."""
    if not stem(labels).endswith(LABELS_ENDING):
        return {}
    try:
        report = read_report(labels.with_name(stem(labels).removesuffix(LABELS_ENDING) + REPORT_ENDING))
    except SegclustError:  # the labels can be scored without it
        return {}
    return {entry["label"]: entry["name"] for entry in report["classes"] if "name" in entry} if report else {}


def tabulate(labels: Array, truth: Block) -> Contingency:
    """Make the contingency table of one window, without the pixels whose truth is not known."""
    return Contingency.count(labels, truth.values[..., 0], truth.valid)


def _count(labels: Image, truth: Image) -> Contingency:
    tables = (tabulate(labels.read(window).values[..., 0], truth.read(window)) for window in windows(labels))
    return sum(tables, Contingency())
