"""A sweep's output folder, which remembers the sweep that it holds."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any

from segclust import __version__
from segclust.batch.locks import locked
from segclust.bench import keep
from segclust.bench.averages import Averages
from segclust.bench.curves import draw_curves
from segclust.bench.latex import latex_table
from segclust.bench.markdown import STATISTICS, ranking_notes, summary, truth_notes
from segclust.bench.montage import draw_montage
from segclust.bench.references import ImageSummary
from segclust.bench.results import ScoreColumn, write_results
from segclust.bench.significance import Ranking
from segclust.bench.sweep import Finished, NoiseSweep, trials_of
from segclust.core.errors import SegclustError, SegclustWarning
from segclust.io.files import write_text, writing
from segclust.io.text import plain, write_json

RECORD, UNFINISHED, LOCK = "sweep.json", "results_unfinished.csv", ".sweep.lock"
RESULTS, RANKING, SUMMARY, TABLE = "results.csv", "ranking.csv", "summary.md", "table.tex"
CURVES, MONTAGES = ("curves.png", "curves.pdf"), ("montage.png", "montage.pdf")
OUTPUTS = (RESULTS, RANKING, SUMMARY, TABLE, *CURVES, *MONTAGES)
SAVING_SECONDS, SAVING_SHARE = 1, 0.02  # unfinished results are saved this often, within this share of the time


@contextmanager
def claimed(out: Path, sweep: NoiseSweep, summaries: Mapping[str, ImageSummary], force: bool) -> Iterator[None]:
    """Hold `out` for this sweep alone. With `force`, whatever a finished sweep wrote there goes."""
    with ExitStack() as stack:
        with writing(out):
            try:
                stack.enter_context(locked(out / LOCK, wait=False))
            except BlockingIOError:
                raise SegclustError(f"{out}: another sweep is running in it. Choose another folder with -o.") from None
        _clear(out, sweep, summaries, force)
        yield


def _clear(out: Path, sweep: NoiseSweep, summaries: Mapping[str, ImageSummary], force: bool) -> None:
    record, earlier = _record(sweep, summaries), _earlier_record(out)
    present = [out / name for name in (*OUTPUTS, UNFINISHED, RECORD) if (out / name).exists()]
    present += keep.kept_files(out / keep.FOLDER) if earlier or sweep.keep_in else []
    sources = (path for item in sweep.items for path in (item.path, item.truth, item.mask) if path)
    if clash := {path.resolve() for path in present} & {path.resolve() for path in sources}:
        raise SegclustError(
            f"{min(clash)}: this input would be replaced by the results. Choose another folder with -o."
        )
    if record != earlier:
        if set(present) - {out / RECORD} and not force:
            changed = ", ".join(name for name in record if earlier and earlier.get(name) != record[name])
            raise SegclustError(
                f"{out}: it holds the results of a different sweep{f' (other {changed})' if changed else ''}. "
                "Choose another folder with -o, or replace them with --force."
            )
        with writing(out):
            _remove(present, out)
    write_json(out / RECORD, record)


def collect(out: Path, sweep: NoiseSweep, running: Iterable[Finished]) -> list[Finished]:
    """The finished draws. They are saved on the way, since a crash or a job's time limit gives no notice."""
    draws: list[Finished] = []
    due = 0.0
    try:
        for draw in running:
            draws.append(draw)
            if (started := monotonic()) >= due:
                write_results(out / UNFINISHED, trials_of(draws), sweep.seed)
                due = started + max(SAVING_SECONDS, (monotonic() - started) / SAVING_SHARE)
    except BaseException:
        if draws:
            write_results(out / UNFINISHED, trials_of(draws), sweep.seed)
            text = f"stopped after {len(draws)} of {len(sweep.draws)} draws, which are in {out / UNFINISHED}"
            warnings.warn(text, SegclustWarning, stacklevel=2)
        raise
    return draws


def write_outputs(
    out: Path,
    sweep: NoiseSweep,
    summaries: Mapping[str, ImageSummary],
    draws: Sequence[Finished],
    scores: Sequence[ScoreColumn],
    load: str,
) -> Ranking:
    """The first of the `scores` ranks the methods."""
    trials = trials_of(draws)
    write_results(out / RESULTS, trials, sweep.seed)
    (out / UNFINISHED).unlink(missing_ok=True)
    ranking = Ranking.of(trials, scores[0])
    ranking.write(out / RANKING)
    averages = Averages.of(trials, scores, ranking)
    write_text(out / SUMMARY, summary(sweep, summaries, trials, ranking, averages, load))
    notes = [f"Means over {len(sweep.items)} image(s); the best of each row is bold.", STATISTICS]
    write_text(out / TABLE, latex_table(averages, notes + ranking_notes(ranking) + truth_notes(sweep)))
    for name in CURVES:
        draw_curves(out / name, trials, scores, ranking)
    for name in MONTAGES:
        draw_montage(out / name, [(of_draw, row) for of_draw, row in draws if row], ranking)
    return ranking


def _record(sweep: NoiseSweep, summaries: Mapping[str, ImageSummary]) -> dict[str, Any]:
    """All that can change a result. Images and a researcher's code count by their contents."""
    return plain(
        {
            "version": __version__,
            "images": {name: known.digest for name, known in summaries.items()},
            "ignored values": sorted({value for item in sweep.items for value in item.ignore}),
            "noise": sorted(map(str, sweep.noises)),
            "methods": {
                f"{each.algo} {each.variant}".strip(): {
                    **each.given,
                    **({"sha256": each.own.digest} if each.own else {}),
                }
                for each in sweep.algorithms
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
