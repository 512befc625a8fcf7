"""The files that go with an input: its mask, marks, truth or clean reference."""

import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from segclust.batch.inputs import Input, images_in, is_folder, key_of
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.io.suffixes import stem

Location = Path | list[Path]  # a file, or the slices of a stack
DRAWN = ("marks", "outlines")  # the roles of companions that only some inputs need have
MOST_NAMED = 5


class NoMarks(SegclustError):
    """None of the inputs has a file among the marks."""


def images_by_key(folder: Path) -> dict[str, list[Path]]:
    """The images below `folder`, by relative path without the suffix."""
    found = defaultdict(list)
    for path in images_in(folder, shapes=True):
        found[key_of(path, folder)].append(path)
    return dict(found)


class Companions:
    """One file for every input, or a folder matched to the inputs by relative path and stem.

    The companion of a stack may itself be a folder of slices: the one given, or the one in it of the stack's name.
    """

    def __init__(self, path: Path, role: str, stack: bool = False) -> None:
        self.path, self.role = path, role
        self.files = images_by_key(path) if is_folder(path) else None
        self.slices: dict[str, list[Path]] = defaultdict(list)
        for key, files in self.files.items() if stack and self.files else ():
            self.slices[key.rpartition("/")[0]] += files

    def of(self, *keys: str) -> Location:
        """As `find`, for a companion that must be there."""
        if found := self.find(*keys):
            return found
        raise SegclustError(f"--{self.role} has no file for it. Save one as {self.path / keys[-1]}.png (or .tif).")

    def of_input(self, item: Input) -> Location:
        """The companion that `item` must have. In a folder, that is never the input itself."""
        found = self.of(item.name, item.key)
        files = [found] if isinstance(found, Path) else found
        if self.files is not None and _real(files) == _real(item.slices or [item.path]):
            raise SegclustError(
                f"--{self.role} {self.path} matches it with itself. "
                "Give a folder that holds another image under the same name, or one file."
            )
        return found

    def find(self, *keys: str) -> Location | None:
        """The companion of an input, which may go by several keys: the first that matches counts."""
        if self.files is None:
            return self.path
        matches = next((self.files[key] for key in keys if key in self.files), [])
        if len(matches) > 1:
            raise SegclustError(f"{' and '.join(map(str, matches))} could each be its {self.role}. Keep one.")
        return matches[0] if matches else next((self.slices[key] for key in (*keys, "") if key in self.slices), None)


def _real(paths: Sequence[Path]) -> set[str]:
    return set(map(os.path.realpath, paths))


def named_as_drawn(path: Path, role: str) -> list[Path]:
    """The files in a folder whose names end in _marks or _outlines. They are never inputs, even among the inputs."""
    return [file for file in images_in(path) if stem(file).endswith(f"_{role}")] if is_folder(path) else []


def drawn_on(inputs: Sequence[Input], path: Path, role: str, stack: bool) -> list[Location | None]:
    """Find each input's marks or outlines. They match by name, unless there is one input and one such file."""
    finder, suffix = Companions(path, role, stack), f"_{role}"
    if finder.files is None and len(inputs) == 1:
        return [path]
    if finder.files is None:
        owners = [item for item in inputs if item.key.rpartition("/")[2] == stem(path).removesuffix(suffix)]
        if len(owners) > 1:
            raise SegclustError(
                f"{path}: it could belong to {owners[0].path} or {owners[1].path}. "
                f"Give --{role} a folder that is laid out as the inputs are."
            )
        found: list[Location | None] = [path if item in owners else None for item in inputs]
        offered = [path]
    else:
        real_inputs = {os.path.realpath(file) for item in inputs for file in item.slices or [item.path]}
        if any(os.path.realpath(file) in real_inputs for files in finder.files.values() for file in files):
            finder.files = {key: files for key, files in finder.files.items() if key.endswith(suffix)}
            finder.slices.clear()
        found = [
            finder.find(*(key + ending for ending in (suffix, "") for key in (item.name, item.key)))
            if item.key
            else None
            for item in inputs
        ]
        offered = [file for files in finder.files.values() for file in files]
    used = {file for at in found if at for file in ([at] if isinstance(at, Path) else at)}
    if not used and not all(item.problem for item in inputs):
        raise NoMarks(f"{path}: no input has {role} here. Name each after its image, as a{suffix}.png for a.png.")
    if used and (unused := [str(file) for file in offered if file not in used]):
        names = ", ".join(unused[:MOST_NAMED])
        if len(unused) > MOST_NAMED:
            names += f" and {len(unused) - MOST_NAMED} more"
        warnings.warn(f"these {role} match no input, and are not used: {names}.", SegclustWarning, stacklevel=2)
    return found
