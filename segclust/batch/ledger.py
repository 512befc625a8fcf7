"""Who owns the results of one name in the output folder, and whether they are up to date.

A report is written last, so the files that it lists are whole. Until then a hidden claim names the owner, so what a
killed run leaves is neither taken for finished nor for somebody else's.
"""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from segclust.batch.failures import NameTaken, SettingsConflict
from segclust.batch.locks import locked
from segclust.batch.report_file import REPORT_ENDING, parsed, report_text
from segclust.batch.report_schema import ORIGIN, read_report
from segclust.core.errors import SegclustError
from segclust.io.files import remove_drafts, write_text, writing
from segclust.segmentation.stored.fields import read_or_none

REMEDY = "Choose another folder with -o, or add --force to replace"
JUDGES = ("truth", "reference", "ignore", "class_field")  # these change a report and no other output
OBJECT_RULES = ("objects", "objects_from", "min_size", "diameter", "no_split", "drop_edge", "ring", "spots", "positive")
FINGERPRINT_BYTES = 1 << 16

Files = Mapping[str, list[Path]]  # by kind of output


@dataclass(frozen=True)
class Provenance:
    """Where results come from. Every field is plain JSON."""

    source: str  # the input's resolved path
    settings: dict[str, Any]  # as given
    state: dict[str, Any]  # all else that they depend on: each file's size and time, the model, the version

    @property
    def signature(self) -> bytes:
        """A checksum of the source and settings. The preview holds it, in case the report is deleted."""
        return b"segclust %08x" % zlib.crc32(json.dumps([self.source, self.settings], sort_keys=True).encode())


def stamp(paths: Sequence[Path]) -> list[int]:
    """The files' total size, and a checksum of their names, order, sizes and times. Slices also count by inode."""
    facts = [(path.name, path.stat()) for path in paths]
    marks = [(name, fact.st_size, fact.st_mtime_ns, len(paths) > 1 and fact.st_ino) for name, fact in facts]
    return [sum(fact.st_size for _, fact in facts), zlib.crc32(json.dumps(marks).encode())]


def fingerprint(paths: Sequence[Path]) -> int:
    """A checksum that survives renaming: of the files' sizes and times, and of a part of the largest one."""
    facts = {path: path.stat() for path in paths if not path.is_dir()}  # a Zarr store is a folder of files
    largest = max(facts, key=lambda path: facts[path].st_size)
    with largest.open("rb") as file:
        file.seek(max(facts[largest].st_size - FINGERPRINT_BYTES, 0) // 2)
        checksum = zlib.crc32(file.read(FINGERPRINT_BYTES))
    return zlib.crc32(
        json.dumps(sorted((fact.st_size, fact.st_mtime_ns) for fact in facts.values())).encode(), checksum
    )


class Ledger:
    """The earlier results of one name, and what may be done with them. Get one from `claimed`."""

    def __init__(self, base: Path, origin: Provenance, force: bool, inputs: frozenset[str], claim: TextIO) -> None:
        self.report_path = base.with_name(base.name + REPORT_ENDING)
        self.base, self.origin, self.force, self.inputs, self.claim = base, origin, force, inputs, claim
        unfinished = read_or_none(ORIGIN, parsed(claim.read()))
        self.report = None
        with suppress(SegclustError):  # an edited report proves nothing
            self.report = None if unfinished else read_report(self.report_path)
        self.earlier = unfinished or (self.report["origin"] if self.report else None)
        self.kept: dict[str, list[Path]] = {}
        if self.earlier and not force and (self.report_path.exists() or self._present()):
            self._check_owner(self.earlier)

    def finished(self, kinds: Iterable[str]) -> dict[str, Any] | None:
        """The earlier report, if doing it all again would change nothing."""
        if self.report and self._unchanged() and set(kinds) <= set(present := self._present()):
            return self.report | {"outputs": self._outputs(present)}
        return None

    def check(self, files: Files) -> None:
        """Refuse to write `files` over anything that is not an earlier result of this name."""
        ours = set(_all(self._earlier_files()))
        ours |= {self.report_path} if self.earlier else set()
        for path in (*_all(files), self.report_path):
            if path.name in self.inputs:
                raise NameTaken(f"its result would overwrite the input {path}. Choose another folder with -o.")
            if path not in ours and not self.force and path.exists() and not self._signed(files["preview"][0]):
                raise NameTaken(f"{path} is already there, and no report accounts for it. {REMEDY} it.")

    def make_way(self, files: Files) -> None:
        """Remove the earlier results that `files` make stale. Call this just before they take their names."""
        earlier, still_true = self._earlier_files(), self._unchanged(but=JUDGES)
        self.kept = self._present() if still_true else {}
        if self.earlier and self.earlier["settings"] != self.origin.settings:
            self.kept.pop("polygons", None)  # they are those of the regions, and would be taken for the objects'
        record = self._record(
            earlier | {kind: list(dict.fromkeys(files[kind] + earlier.get(kind, []))) for kind in files}
        )
        with writing(self.report_path):
            self.claim.truncate(0)
            self.claim.write(json.dumps(record if still_true else record | {"state": {}}))
            self.claim.flush()
            if not self._unchanged():
                self.report_path.unlink(missing_ok=True)
            for path in set(_all(earlier)) - set(_all(self.kept | dict(files))):
                if path.name not in self.inputs:
                    path.unlink(missing_ok=True)

    def close(self, report: dict[str, Any], files: Files) -> dict[str, Any]:
        """Write the report, completed with its outputs and its origin."""
        files = self.kept | dict(files)
        report = report | {"outputs": self._outputs(files), "origin": self._record(files)}
        write_text(self.report_path, report_text(report))
        self.claim.truncate(0)
        return report

    def _signed(self, preview: Path) -> bool:
        return not self.earlier and preview.is_file() and self.origin.signature in preview.read_bytes()

    def _check_owner(self, earlier: dict[str, Any]) -> None:
        if earlier["source"] != self.origin.source:
            raise NameTaken(f"{self.base}_* are the results of {earlier['source']}. {REMEDY} them.")
        then, now = earlier["settings"], self._settings_beside(earlier)
        if changed := [name for name in then | now if then.get(name) != now.get(name)]:
            differences = "; ".join(f"{name} was {then.get(name, 'not given')}" for name in changed)
            raise SettingsConflict(f"{self.base}_* were made with other settings ({differences}). {REMEDY} them.")

    def _settings_beside(self, earlier: dict[str, Any]) -> dict[str, Any]:
        """The settings to compare with earlier ones. The objects' rules do not count if no objects were found then."""
        now = self.origin.settings
        return (
            now if "objects" in earlier["settings"] else {name: now[name] for name in now if name not in OBJECT_RULES}
        )

    def _unchanged(self, but: Iterable[str] = ()) -> bool:
        if not self.earlier or self.earlier["source"] != self.origin.source:
            return False
        if self.earlier["settings"] != self._settings_beside(self.earlier):
            return False
        added = None if "objects" in self.earlier["settings"] else self.origin.settings.get("objects")
        if added in ("bright", "dark") and self.origin.settings.get("algo") == "auto":
            return False  # it takes the wanted objects into account, so the labels may change
        then, now = self.earlier["state"], self.origin.state
        return all(then.get(name) == now.get(name) for name in {*then, *now} - set(but))

    def _earlier_files(self) -> dict[str, list[Path]]:
        endings = self.earlier["files"] if self.earlier else {}
        return {kind: [self.base.with_name(self.base.name + ending) for ending in endings[kind]] for kind in endings}

    def _present(self) -> dict[str, list[Path]]:
        return {kind: paths for kind, paths in self._earlier_files().items() if all(map(Path.exists, paths))}

    def _outputs(self, files: Files) -> dict[str, str]:
        return {kind: str(paths[0]) for kind, paths in files.items()} | {"report": str(self.report_path)}

    def _record(self, files: Files) -> dict[str, Any]:
        """The origin, with the files listed by their endings, so that results can be moved or renamed together."""
        endings = {kind: [path.name.removeprefix(self.base.name) for path in paths] for kind, paths in files.items()}
        return vars(self.origin) | {"files": endings}


@contextmanager
def claimed(base: Path, files: Files, origin: Provenance, force: bool, inputs: frozenset[str]) -> Iterator[Ledger]:
    """Hold the results called `base`_* against other processes. `inputs` names the call's inputs in that folder."""
    claim_path = base.with_name(f".{base.name}.claim")
    with ExitStack() as stack:
        with writing(base.parent):
            left_behind = claim_path.exists()
            ledger = Ledger(base, origin, force, inputs, stack.enter_context(locked(claim_path)))
        for path in (*_all(files), ledger.report_path) if left_behind else ():
            remove_drafts(path)
        yield ledger


def _all(files: Files) -> list[Path]:
    return [path for paths in files.values() for path in paths]
