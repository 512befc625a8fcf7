"""The files that go with an input: its mask, marks, truth or clean reference."""

from collections import defaultdict
from pathlib import Path

from segclust.batch.inputs import images_in, is_folder, key_of
from segclust.core.errors import SegclustError

Location = Path | list[Path]  # a file, or the slices of a stack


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
        """The companion of an input, which may go by several keys: the first that matches counts."""
        if self.files is None:
            return self.path
        matches = next((self.files[key] for key in keys if key in self.files), [])
        if len(matches) > 1:
            raise SegclustError(f"{' and '.join(map(str, matches))} could each be its {self.role}. Keep one.")
        if found := matches[0] if matches else next((self.slices[k] for k in (*keys, "") if k in self.slices), None):
            return found
        raise SegclustError(f"--{self.role} has no file for it. Save one as {self.path / keys[-1]}.png (or .tif).")
