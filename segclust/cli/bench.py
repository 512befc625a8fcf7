"""`segclust bench`"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from segclust.batch.failures import explain
from segclust.batch.inputs import DEFAULT_OUT, find_inputs
from segclust.cli import messages, options
from segclust.cli.columns import aligned
from segclust.core.errors import SegclustError, UsageError
from segclust.io.text import json_text
from segclust.segmentation.parameters import PARAMETERS

if TYPE_CHECKING:
    from segclust.bench.references import BenchImage, ImageSummary
    from segclust.bench.results import ScoreColumn
    from segclust.bench.significance import Ranking
    from segclust.bench.sweep import MethodRun, NoiseSweep

DEFAULT_METHODS = "auto,fcm,fcm_s1,kfcm_s,kfcm_s2,fgfcm,flicm,frfcm"
DEFAULT_NOISE = ("gaussian:0.01,0.03,0.05", "saltpepper:0.05,0.1,0.2")
DEFAULT_FOLDER = Path(DEFAULT_OUT, "bench")
MAX_TRIALS = 1_000_000
MANY_CLASSES = (
    32  # a truth with more is likely to number objects, or to have smoothed edges, unless several people drew it
)


def _taking_lists(command: click.Command) -> click.Command:
    """Let each parameter flag that `run` has take a list of values here."""
    for option in command.params:
        if option.name in PARAMETERS and option.name != "seed":
            option.type = click.STRING
    return command


@_taking_lists
@click.command("bench", cls=options.Grouped)
@click.argument("images", nargs=-1, metavar="[IMAGE]...")
@options.section("The sweep")
@click.option(
    "-a",
    "--algo",
    "algos",
    multiple=True,
    default=[DEFAULT_METHODS],
    show_default=True,
    metavar="LIST",
    help="Methods: those of run, the baselines otsu and gmm, and your own FILE.py:FUNCTION, from (image, clusters) to "
    "labels or memberships. TITLE=METHOD names one in the tables and figures.",
)
@click.option(
    "--noise",
    multiple=True,
    default=DEFAULT_NOISE,
    show_default=True,
    metavar="KIND:LEVELS",
    help="gaussian, saltpepper, speckle, poisson, rician or uniform, at levels on a 0..1 scale as in MATLAB's imnoise. "
    "Join kinds with + to mix them. none scores the images as they are. May be repeated.",
)
@click.option("-c", "--clusters", metavar="N|auto", help="Number of classes.  [default: the truth's]")
@click.option(
    "--repeats", type=click.IntRange(1), metavar="R", help="Draws of each noise.  [default: 3, or 1 for none alone]"
)
@click.option(
    "--score",
    multiple=True,
    metavar="LIST",
    help="The scores that table.tex and the curves give for each noise, such as dice,pri,vi. The first ranks the "
    "methods.  [default: accuracy]",
)
@options.out(str(DEFAULT_FOLDER))
@click.option("--keep", is_flag=True, help="Save the noisy inputs, truths and labels too.")
@options.section("Images")
@click.option(
    "--truth",
    type=options.EXISTING_PATH,
    help="True classes: a file, or a folder matched by stem.  [default: fcm's labels for the clean image]",
)
@options.ignore
@options.class_field
@click.option("--mask", type=options.EXISTING_PATH, help="Non-zero is inside: a file, or a folder matched by stem.")
@click.option("--axes", metavar="AXES", help="What the files' axes are, such as ZYX.")
@click.option("--phantom", "phantoms", multiple=True, metavar="LIST", help="Built-in images: disc, ellipses, rings.")
@options.section("Parameters (a list such as 1,2,4 is swept; --param METHOD.NAME=LIST is for one method)")
@click.option("--levels", metavar="N|auto", help="Depth of the wavelet pyramid.  [default: as published]")
@click.option("--features", multiple=True, metavar="LIST", help="What to cluster, as in run. Repeat it to sweep.")
@options.bias
@options.method_parameters
@options.section("Running")
@options.jobs
@options.scheduler
@click.option("--force", is_flag=True, help="Replace the results of a different sweep.")
@click.option("--json", "as_json", is_flag=True, help="Print each row of results.csv as a line of strict JSON.")
@options.quiet
@options.verbose
def command(**given: Any) -> None:
    """Compare methods on IMAGEs or on built-in phantoms, under kinds and levels of noise or as they are.

    Every method gets the same noisy draws and runs as published. The folder gets results.csv, ranking.csv, summary.md,
    table.tex, and curves and a montage as PNG and PDF.

    \b
      segclust bench
      segclust bench scan.png --truth scan_truth.png -a fcm,kfcm_s2,mine.py:segment -o mine
      segclust bench scans/ --truth truths/ --noise none -a otsu,gmm,fcm,Ours=mine.py:segment --score dice
      segclust bench -a kfcm_s2 --alpha 1,2,4 --noise gaussian:0.01,0.05 --noise saltpepper:0.05 -o alpha
    """
    from segclust.bench import folder, keep
    from segclust.bench.noise import NO_NOISE, parse_noise
    from segclust.bench.parameter_grid import expand_grid
    from segclust.bench.sweep import NoiseSweep

    out, seed = given["out"] or DEFAULT_FOLDER, PARAMETERS["seed"].parse("seed", given["parameters"].pop("seed", 0))
    noises = list(dict.fromkeys(noise for text in given["noise"] for noise in parse_noise(text)))
    lists = _lists(given)
    algorithms = expand_grid(_listed(*given["algos"]), lists)
    items, facts, complete = _dataset(given, lists.get("clusters", ["auto"])[0], out)
    repeats = given["repeats"] or (1 if noises == [NO_NOISE] else 3)
    if len(items) * len(noises) * len(algorithms) * repeats > MAX_TRIALS:
        raise UsageError(f"this sweep has more than {MAX_TRIALS:,} runs. Split it, or lower --repeats.")
    kept = (out / keep.FOLDER).absolute() if given["keep"] else None
    sweep = NoiseSweep(items, noises, algorithms, repeats, seed, kept)
    trials, ranking = _run(sweep, facts, _scores(given["score"], sweep), out, given)
    _report(sweep, trials, ranking, given["as_json"])
    messages.note(f"Wrote {', '.join(folder.OUTPUTS)} in {out}")
    if not complete or any(trial.error for trial in trials):
        raise click.exceptions.Exit(1)


def _listed(*texts: object) -> list[str]:
    if items := [item.strip() for text in texts for item in str(text).split(",") if item.strip()]:
        return items
    raise UsageError("an option has an empty list. Give its values with commas between them, as in -a fcm,kfcm_s2.")


def _lists(given: dict[str, Any]) -> dict[str, list[Any]]:
    typed = {name: given[name] for name in ("clusters", "levels") if given[name] is not None} | given["parameters"]
    lists = {name: [options.parameter_value(item) for item in _listed(text)] for name, text in typed.items()}
    if given["features"]:
        lists["features"] = [text.replace(",", "+") for text in given["features"]]
    return {"bias": ["yes"], **lists} if given["bias"] else lists


def _dataset(
    given: dict[str, Any], clusters: int | str, out: Path
) -> tuple[list[BenchImage], dict[str, ImageSummary], bool]:
    """The images that can be read, their facts by name, and whether that is all of them. Says why the others fail."""
    from segclust.batch.companions import Companions
    from segclust.bench.keep import FOLDER
    from segclust.bench.phantoms import PHANTOMS
    from segclust.bench.references import BenchImage, ImageSummary, phantom

    companions = {role: Companions(given[role], role) for role in ("truth", "mask") if given[role]}
    if companions and not given["images"]:
        raise UsageError(f"--{min(companions)} belongs to an image, and none was given. Name the clean image too.")
    if given["ignore"] and given["images"] and not given["truth"]:
        raise UsageError("--ignore leaves out a value of the truth, and none was given. Add --truth, or use --mask.")
    names = _listed(*given["phantoms"]) if given["phantoms"] else [] if given["images"] else PHANTOMS
    items = list({item.name: item for item in (phantom(name, given["ignore"]) for name in names)}.values())
    facts, complete = {item.name: ImageSummary.of(item) for item in items}, True
    count = clusters if isinstance(clusters, int) else None
    for found in find_inputs(given["images"], [out, out / FOLDER, *(each.path for each in companions.values())]):
        try:
            if found.problem or found.name in facts:
                raise SegclustError(found.problem or "a phantom has the same name. Rename the file.")
            files = {
                role: cast(Path, each.of(f"{found.key}_{role}", found.key)).absolute()
                for role, each in companions.items()
            }
            item = BenchImage(
                found.name, found.path.absolute(), given["ignore"], given["axes"], count, given["class_field"], **files
            )
            known = ImageSummary.of(item)
            if given["truth"] and known.classes > MANY_CLASSES and known.truths == 1:
                _doubt_classes(found.path, known.classes, given["clusters"] is not None)
            facts[item.name] = known
            items.append(item)
        except UsageError:
            raise
        except Exception as error:
            text, complete = explain(error).replace(str(found.path.absolute()), str(found.path)), False
            messages.error(text if found.path.name in text else f"{found.path}: {text}")
    if not items:
        raise click.exceptions.Exit(1)
    return items, facts, complete


def _doubt_classes(image: Path, classes: int, count_given: bool) -> None:
    text = (
        f"{image}: its truth has {classes} values, and each counts as a class. "
        "If they number objects or come from smoothed edges, export it with one value a class."
    )
    if not count_given:
        raise SegclustError(f"{text} Otherwise give the number of classes with -c.")
    messages.warn(text)


def _scores(names: Sequence[str], sweep: NoiseSweep) -> list[ScoreColumn]:
    from segclust.bench.evaluation import AGAINST_TRUTH
    from segclust.bench.results import SCORES

    has_accuracy = any(draw.has_accuracy for draw in sweep.draws)
    names = [name.lower() for name in _listed(*names)] if names else ["accuracy" if has_accuracy else "xie_beni"]
    for name in names:
        if name not in SCORES:
            raise UsageError(f"there is no score {name!r}. Choose from: {' '.join(SCORES)}.")
        if name in AGAINST_TRUTH and not has_accuracy:
            raise UsageError(f"with --noise none, {name} needs a truth. Add --truth.")
    return [SCORES[name] for name in dict.fromkeys(names)]


def _run(
    sweep: NoiseSweep, facts: dict[str, ImageSummary], scores: list[ScoreColumn], out: Path, given: dict[str, Any]
) -> tuple[list[MethodRun], Ranking]:
    from segclust.bench import folder, keep
    from segclust.bench.montage import shown_draws
    from segclust.bench.sweep import trials_of
    from segclust.parallel.workers import workers

    total = len(sweep.draws)
    with (
        workers(given["jobs"], given["scheduler"], processes=True) as pool,
        folder.claimed(out, sweep, facts, given["force"]),
    ):
        for item in sweep.items if sweep.keep_in else ():
            keep.save_reference(out / keep.FOLDER / item.name, item.load())
        draws = folder.collect(out, sweep, messages.progress(sweep.run(pool, shown_draws(sweep)), total, "draw"))
        load = "draws ran on a Dask cluster" if pool.cluster else f"{min(pool.jobs, total)} draw(s) ran at a time"
        return trials_of(draws), folder.write_outputs(out, sweep, facts, draws, scores, load)


def _report(sweep: NoiseSweep, trials: Sequence[MethodRun], ranking: Ranking, as_json: bool) -> None:
    from segclust.bench.markdown import failure_lines, ranking_notes, ranking_rows, truth_notes, warning_lines
    from segclust.bench.results import row

    if as_json:
        messages.echo("\n".join(json_text(row(trial, sweep.seed)) for trial in trials))
    elif not messages.is_set("quiet"):
        messages.echo(f"Means over {len(sweep.draws)} draw(s), best first:\n{aligned(ranking_rows(ranking))}")
        for note in ranking_notes(ranking):
            messages.note(note)
    for note in truth_notes(sweep):
        messages.echo(note, err=as_json or messages.is_set("quiet"))
    for line in warning_lines(trials):
        messages.warn(line)
    for text in dict.fromkeys(trial.traceback for trial in trials if trial.error and messages.is_set("verbose")):
        messages.echo(text, err=True)
    for line in failure_lines(trials):
        messages.error(line)
