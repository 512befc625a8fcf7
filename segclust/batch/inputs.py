"""From arguments (files, folders, patterns) to images, each with a name of its own for its results."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from segclust.core.errors import SegclustError
from segclust.io.suffixes import is_image, is_shapes, is_zarr, natural_order, stem, to_open

DEFAULT_OUT = "segclust_out"
SYSTEM_FOLDERS = {DEFAULT_OUT, "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found"}
WILDCARD = re.compile(r"[*?[]")
RESULT = re.compile(r"(.+)_(labels|preview|timecourse|segmented|memberships|uncertainty|field|corrected|objects)")

OnError = Callable[[OSError], None]


@dataclass(frozen=True)
class Input:
    path: Path  # a file, or a folder of slices
    key: str  # the path below its folder argument, with "/" and no suffix: what companions are matched by
    name: str  # what its results are called: the key, lengthened if another input has the same
    problem: str | None = None  # why the argument gave no image
    slices: tuple[Path, ...] = ()  # of a stack or of channels: the files that were named or found in the folder `path`
    scene: str | None = None  # which of its several images


def find_inputs(
    arguments: Sequence[str],
    pass_over: Iterable[Path] = (),
    stack: bool = False,
    split: Callable[[Input], Iterable[Input]] = lambda item: [item],
) -> list[Input]:
    """Every image that the arguments name, once. Searches leave out `pass_over` and segclust's own results.

    With `stack`, the files of a folder are one input. `split` may then make several of one.
    """
    skipped = {os.path.realpath(path) for path in pass_over}
    found: dict[tuple[str, str], Input] = {}
    for argument in arguments:
        for item in _expand(argument, skipped):
            found.setdefault((os.path.realpath(item.path.parent), item.path.name), item)
    inputs = list(found.values())
    joined = _stacked(inputs, set(map(Path, arguments))) if stack else inputs
    return _with_own_names([part for item in joined for part in split(item)])


def by_scene(item: Input, scene: str | None) -> list[Input]:
    """Split an input into the scene that is asked for, or else into each scene that its file holds."""
    from segclust.io import scene_names

    try:
        names = () if item.problem or item.slices else scene_names(item.path)
    except SegclustError as error:
        return [replace(item, problem=str(error))]
    numbers = [str(number) for number in range(1, len(names) + 1)]
    if item.problem or (scene is None and len(names) < 2):
        return [item]
    if scene not in numbers and names.count(scene) == 1:
        scene = numbers[names.index(scene)]
    endings = {each: "_s" + re.sub(r"\W", "-", each) for each in (numbers if scene is None else [scene])}
    return [replace(item, key=item.key + end, name=item.name + end, scene=each) for each, end in endings.items()]


def _raise(error: OSError) -> None:
    raise error


def images_in(
    folder: Path, skipped: Iterable[str] = (), results: bool = True, on_error: OnError = _raise, shapes: bool = False
) -> Iterator[Path]:
    """The images in and below `folder`, in natural order. `skipped` holds real paths; `shapes` adds GeoJSON."""
    seen = set(skipped) | {os.path.realpath(folder)}
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=on_error):
        real_parent, present = os.path.realpath(parent), set(files)
        for name in [name for name in folders if is_zarr(Path(parent, name))]:
            folders.remove(name)
            files.append(name)
        for name in sorted(files, key=natural_order):
            wanted = not name.startswith(".") and f"{real_parent}{os.sep}{name}" not in seen
            path = Path(parent, name)
            if (
                wanted
                and (is_image(path) or (shapes and is_shapes(path)))
                and (results or _report_beside(name) not in present)
            ):
                yield path
        real = {name: os.path.realpath(Path(parent, name)) for name in folders if not _is_hidden(name)}
        folders[:] = sorted((name for name in real if real[name] not in seen), key=natural_order)
        seen.update(real.values())  # a link may lead back up


def slices_in(folder: Path) -> list[Path]:
    return list(takewhile(lambda path: path.parent == folder, images_in(folder, results=False)))


def source_text(path: Path, scene: str | None = None, parts: Collection[Path] = (), are_channels: bool = False) -> str:
    """A text that tells an input from any other, even from another choice among the same folder's files."""
    text = os.path.realpath(path)
    if parts and set(parts) != set(slices_in(path)):
        names = sorted((part.name for part in parts), key=natural_order)
        text += f" ({', '.join(names)})" if are_channels else f" ({len(names)} slices, {names[0]} to {names[-1]})"
    return text if scene is None else f"{text} (scene {scene})"


def key_of(path: Path, root: Path) -> str:
    return "/".join((*path.parts[len(root.parts) : -1], stem(path.name)))


def _expand(argument: str, skipped: set[str]) -> list[Input]:
    path = Path(argument) if os.path.lexists(argument) else Path(os.path.expanduser(argument))  # noqa: PTH111
    closed: list[OSError] = []  # a folder that cannot be searched does not stop the others
    try:
        if is_folder(path):
            root, files = path, list(images_in(path, skipped, results=False, on_error=closed.append))
            problem = "there are no images in this folder. Check the path."
        elif path.exists():
            root, files, problem = path.parent, [to_open(path)], ""
        elif WILDCARD.search(argument):
            root = next(parent for parent in path.parents if parent.is_dir())  # its name may hold brackets
            files = list(dict.fromkeys(_matches(root, str(path.relative_to(root)), skipped, closed.append)))
            problem = "no image has this name or matches this pattern. Check the path."
        else:
            root, files, problem = path, [], "no such file or folder. Check the path."
    except OSError as error:
        return [_unsearched(error)]
    inputs = [Input(file, key := key_of(file, root), key) for file in files] + list(map(_unsearched, closed))
    return inputs or [Input(path, "", "", problem)]


def _unsearched(error: OSError) -> Input:
    return Input(Path(error.filename), "", "", f"it cannot be searched ({error.strerror}). Check its permissions.")


def _stacked(inputs: list[Input], named: set[Path]) -> Iterator[Input]:
    """One input for the files of each folder. A file that is named on its own is no stack."""
    by_folder = defaultdict(list)
    for item in inputs:
        if item.problem:
            yield item
        else:
            by_folder[item.path.parent].append(item)
    for folder, items in by_folder.items():
        if len(items) == 1 and items[0].path in named:
            yield items[0]
        else:
            key = items[0].key.rpartition("/")[0] or folder.resolve().name
            yield Input(folder, key, key, slices=tuple(item.path for item in items))


def _matches(root: Path, pattern: str, skipped: set[str], on_error: OnError) -> Iterator[Path]:
    real_root = os.path.realpath(root)
    # Path.glob would match hidden files too.
    for match in sorted(glob.glob(pattern, root_dir=root, recursive=True), key=natural_order):  # noqa: PTH207
        path, parts = root / match, Path(match).parts
        steps = (os.sep.join((real_root, *parts[: depth + 1])) for depth in range(len(parts)))  # noqa: PTH118
        in_store = any(is_zarr(root / folder) for folder in Path(match).parents[:-1])
        if SYSTEM_FOLDERS.intersection(parts) or skipped.intersection(steps) or in_store:
            continue
        if is_folder(path):
            yield from images_in(path, skipped, results=False, on_error=on_error)
        elif is_image(path) and not (real_root in skipped and _is_result(path)):
            yield path


def is_folder(path: Path) -> bool:
    """Whether `path` is a folder of images. A Zarr store is not: it is itself an image."""
    return path.is_dir() and not is_zarr(path)


def _is_hidden(folder: str) -> bool:
    return folder.startswith(".") or folder in SYSTEM_FOLDERS


def _report_beside(name: str) -> str | None:
    """The report that lies beside the file `name` if segclust wrote it."""
    match = RESULT.fullmatch(stem(name))
    return f"{match[1]}_report.json" if match else None


def _is_result(path: Path) -> bool:
    report = _report_beside(path.name)
    return report is not None and path.with_name(report).exists()


def _with_own_names(inputs: list[Input]) -> list[Input]:
    """Tell namesakes apart by their folders, then by their suffixes, then by a number."""
    for lengthen in (_by_folder, _by_suffix):
        groups = defaultdict(list)
        for index, item in enumerate(inputs):
            if not item.problem:
                groups[item.name.casefold()].append(index)  # some file systems ignore case
        for indices in (group for group in groups.values() if len(group) > 1):
            for index, name in zip(indices, lengthen([inputs[index] for index in indices]), strict=True):
                inputs[index] = replace(inputs[index], name=name)
    return list(_numbered(inputs))


def _by_folder(namesakes: Sequence[Input]) -> list[str]:
    roots = [Path(os.path.abspath(item.path)).parents[item.key.count("/")] for item in namesakes]  # noqa: PTH100
    shared = len(os.path.commonprefix([root.parts for root in roots])) or 1  # noqa: RUF071
    return ["/".join((*root.parts[shared:], item.name)) for root, item in zip(roots, namesakes, strict=True)]


def _by_suffix(namesakes: Sequence[Input]) -> list[str]:
    return [item.name + item.path.name.removeprefix(stem(item.path.name)).replace(".", "_") for item in namesakes]


def _numbered(inputs: list[Input]) -> Iterator[Input]:
    wanted, taken = {item.name.casefold() for item in inputs}, set()
    for item in inputs:
        name, number = item.name, 1
        while not item.problem and (name.casefold() in taken or (number > 1 and name.casefold() in wanted)):
            number += 1
            name = f"{item.name}_{number}"
        taken.add(name.casefold())
        yield item if name == item.name else replace(item, name=name)
