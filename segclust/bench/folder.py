"""A sweep's output folder, which remembers the sweep that it holds."""

import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

from segclust import __version__
from segclust.bench import keep
from segclust.bench.curves import draw_curves, leading_methods
from segclust.bench.markdown import summary
from segclust.bench.montage import MOST_COLUMNS, draw_montage
from segclust.bench.subjects import Facts
from segclust.bench.sweep import Finished, Sweep, trials_of
from segclust.bench.trials import write_results
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.io.files import write_text, writing
from segclust.io.text import plain, write_json

RECORD, UNFINISHED = "sweep.json", "results_unfinished.csv"
OUTPUTS = RESULTS, SUMMARY, CURVES, MONTAGE = "results.csv", "summary.md", "curves.png", "montage.png"
SAVING_SECONDS, SAVING_SHARE = 1, 0.02  # unfinished results are saved this often, within this share of the time


def claim(out: Path, sweep: Sweep, facts: Mapping[str, Facts], force: bool) -> None:
    """Make `out` this sweep's. With `force`, whatever another sweep wrote there goes."""
    record, earlier = _record(sweep, facts), _earlier_record(out)
    present = [out / name for name in (*OUTPUTS, UNFINISHED, RECORD) if (out / name).exists()]
    present += keep.kept_files(out / keep.FOLDER) if earlier or sweep.keep_in else []
    sources = (path for subject in sweep.subjects for path in (subject.path, subject.truth, subject.mask) if path)
    if clash := {path.resolve() for path in present} & {path.resolve() for path in sources}:
        raise SegclustError(
            f"{min(clash)}: this input would be replaced by the results. Choose another folder with -o."
        )
    if record != earlier:
        if set(present) - {out / RECORD} and not force:
            changed = ", ".join(name for name in record if earlier and earlier.get(name) != record[name])
            raise SegclustError(
                f"{out}: it holds the results of a different sweep{changed and f' (other {changed})'}. "
                "Choose another folder with -o, or replace them with --force."
            )
        with writing(out):
            _remove(present, out)
    write_json(out / RECORD, record)


def collect(out: Path, sweep: Sweep, running: Iterable[Finished]) -> list[Finished]:
    """The finished draws. They are saved on the way, since a crash or a job's time limit gives no notice."""
    cases: list[Finished] = []
    due = 0.0
    try:
        for case in running:
            cases.append(case)
            if (started := monotonic()) >= due:
                write_results(out / UNFINISHED, trials_of(cases), sweep.seed)
                due = started + max(SAVING_SECONDS, (monotonic() - started) / SAVING_SHARE)
    except BaseException:
        if cases:
            write_results(out / UNFINISHED, trials_of(cases), sweep.seed)
            text = f"stopped after {len(cases)} of {len(sweep.cases)} draws, which are in {out / UNFINISHED}"
            warnings.warn(text, SegclustWarning, stacklevel=2)
        raise
    return cases


def write_outputs(out: Path, sweep: Sweep, facts: Mapping[str, Facts], cases: Sequence[Finished], load: str) -> None:
    trials = trials_of(cases)
    write_results(out / RESULTS, trials, sweep.seed)
    (out / UNFINISHED).unlink(missing_ok=True)
    write_text(out / SUMMARY, summary(sweep, facts, trials, load))
    draw_curves(out / CURVES, trials)
    drawn = [(of_case, strip) for of_case, strip in cases if strip]
    draw_montage(out / MONTAGE, drawn, leading_methods(trials, MOST_COLUMNS))


def _record(sweep: Sweep, facts: Mapping[str, Facts]) -> dict[str, Any]:
    """All that can change a result. Images and a researcher's code count by their contents."""
    return plain(
        {
            "version": __version__,
            "images": {name: known.digest for name, known in facts.items()},
            "ignored values": sorted({value for subject in sweep.subjects for value in subject.ignore}),
            "noise": sorted(map(str, sweep.noises)),
            "methods": {
                entrant.label: {**entrant.given, **({"sha256": entrant.own.digest} if entrant.own else {})}
                for entrant in sweep.entrants
            },
            "repeats": sweep.repeats,
            "seed": sweep.seed,
        }
    )


def _earlier_record(out: Path) -> dict[str, Any] | None:
    try:
        record = json.loads((out / RECORD).read_bytes())
    except (OSError, ValueError):
        return None
    return record if isinstance(record, dict) else None


def _remove(files: Sequence[Path], out: Path) -> None:
    for path in files:
        path.unlink()
        with suppress(OSError):  # the first folder that is not empty ends this
            for folder in path.relative_to(out).parents[:-1]:
                (out / folder).rmdir()
