"""`segclust bench`"""

from __future__ import annotations

from collections import Counter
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
    from segclust.bench.subjects import Facts, Subject
    from segclust.bench.sweep import Sweep, Trial

DEFAULT_METHODS = "auto,fcm,fcm_s1,kfcm_s,kfcm_s2,fgfcm,flicm,frfcm"
DEFAULT_NOISE = ("gaussian:0.01,0.03,0.05", "saltpepper:0.05,0.1,0.2")
DEFAULT_FOLDER = Path(DEFAULT_OUT, "bench")
MAX_TRIALS = 1_000_000
MANY_CLASSES = 32  # a truth with more is likelier to number objects, or to have smoothed edges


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
    help="Methods. FILE.py:FUNCTION is your own, from (image, clusters) to labels.",
)
@click.option(
    "--noise",
    multiple=True,
    default=DEFAULT_NOISE,
    show_default=True,
    metavar="KIND:LEVELS",
    help="gaussian, saltpepper, speckle, poisson, rician or uniform, at levels on a 0..1 scale as in MATLAB's imnoise. "
    "Join kinds with + to mix them. May be repeated.",
)
@click.option("-c", "--clusters", metavar="N|auto", help="Number of classes.  [default: the truth's]")
@click.option(
    "--repeats", type=click.IntRange(1), default=3, show_default=True, metavar="R", help="Draws of each noise."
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
    """Sweep methods over kinds and levels of noise, on clean IMAGEs or on built-in phantoms.

    Every method gets the same noisy draws and runs as published. The folder gets results.csv, summary.md, curves.png
    and montage.png.

    \b
      segclust bench
      segclust bench scan.png --truth scan_truth.png -a fcm,kfcm_s2,mine.py:segment -o mine
      segclust bench -a kfcm_s2 --alpha 1,2,4 --noise gaussian:0.01,0.05 --noise saltpepper:0.05 -o alpha
    """
    from segclust.bench import folder, keep
    from segclust.bench.entrants import plan_entrants
    from segclust.bench.noise import parse_noise
    from segclust.bench.sweep import Sweep

    out, seed = given["out"] or DEFAULT_FOLDER, PARAMETERS["seed"].parse("seed", given["parameters"].pop("seed", 0))
    noises = list(dict.fromkeys(noise for text in given["noise"] for noise in parse_noise(text)))
    lists = _lists(given)
    entrants = plan_entrants(_items(*given["algos"]), lists)
    subjects, facts, complete = _subjects(given, lists.get("clusters", ["auto"])[0], out)
    if len(subjects) * len(noises) * len(entrants) * given["repeats"] > MAX_TRIALS:
        raise UsageError(f"this sweep has more than {MAX_TRIALS:,} runs. Split it, or lower --repeats.")
    for name, known in facts.items():
        if known.classes > MANY_CLASSES and given["truth"]:
            messages.warn(
                f"{name}: its truth has {known.classes} values, and each counts as a class. "
                "If they number objects or come from smoothed edges, export it with one value a class."
            )
    kept = (out / keep.FOLDER).absolute() if given["keep"] else None
    sweep = Sweep(subjects, noises, entrants, given["repeats"], seed, kept)
    trials = _run(sweep, facts, out, given)
    _report(sweep, trials, given["as_json"])
    messages.note(f"Wrote {', '.join(folder.OUTPUTS)} in {out}")
    if not complete or any(trial.error for trial in trials):
        raise click.exceptions.Exit(1)


def _items(*texts: object) -> list[str]:
    if items := [item.strip() for text in texts for item in str(text).split(",") if item.strip()]:
        return items
    raise UsageError("an option has an empty list. Give its values with commas between them, as in -a fcm,kfcm_s2.")


def _lists(given: dict[str, Any]) -> dict[str, list[Any]]:
    typed = {name: given[name] for name in ("clusters", "levels") if given[name] is not None} | given["parameters"]
    lists = {name: [options.parameter_value(item) for item in _items(text)] for name, text in typed.items()}
    if given["features"]:
        lists["features"] = [text.replace(",", "+") for text in given["features"]]
    return {"bias": ["yes"], **lists} if given["bias"] else lists


def _subjects(given: dict[str, Any], clusters: int | str, out: Path) -> tuple[list[Subject], dict[str, Facts], bool]:
    """The images that can be read, their facts by name, and whether that is all of them. Says why the others fail."""
    from segclust.batch.companions import Companions
    from segclust.bench.keep import FOLDER
    from segclust.bench.phantoms import PHANTOMS
    from segclust.bench.subjects import Facts, Subject, phantom

    companions = {role: Companions(given[role], role) for role in ("truth", "mask") if given[role]}
    if companions and not given["images"]:
        raise UsageError(f"--{min(companions)} belongs to an image, and none was given. Name the clean image too.")
    if given["ignore"] and given["images"] and not given["truth"]:
        raise UsageError("--ignore leaves out a value of the truth, and none was given. Add --truth, or use --mask.")
    names = _items(*given["phantoms"]) if given["phantoms"] else [] if given["images"] else PHANTOMS
    subjects = list({subject.name: subject for subject in (phantom(name, given["ignore"]) for name in names)}.values())
    facts, complete = {subject.name: Facts.of(subject) for subject in subjects}, True
    count = clusters if isinstance(clusters, int) else None
    for item in find_inputs(given["images"], [out, out / FOLDER, *(each.path for each in companions.values())]):
        try:
            if item.problem or item.name in facts:
                raise SegclustError(item.problem or "a phantom has the same name. Rename the file.")
            files = {
                role: cast(Path, each.of(f"{item.key}_{role}", item.key)).absolute()
                for role, each in companions.items()
            }
            subject = Subject(item.name, item.path.absolute(), given["ignore"], given["axes"], count, **files)
            facts[subject.name] = Facts.of(subject)
            subjects.append(subject)
        except UsageError:
            raise
        except Exception as error:
            text, complete = explain(error).replace(str(item.path.absolute()), str(item.path)), False
            messages.error(text if item.path.name in text else f"{item.path}: {text}")
    if not subjects:
        raise click.exceptions.Exit(1)
    return subjects, facts, complete


def _run(sweep: Sweep, facts: dict[str, Facts], out: Path, given: dict[str, Any]) -> list[Trial]:
    from segclust.bench import folder, keep
    from segclust.bench.montage import shown_cases
    from segclust.bench.sweep import trials_of
    from segclust.parallel.workers import workers

    total = len(sweep.cases)
    with workers(given["jobs"], given["scheduler"], processes=True) as pool:
        folder.claim(out, sweep, facts, given["force"])
        for subject in sweep.subjects if sweep.keep_in else ():
            keep.save_subject(out / keep.FOLDER / subject.name, subject.load())
        cases = folder.collect(out, sweep, messages.progress(sweep.run(pool, shown_cases(sweep)), total, "draw"))
    load = "draws ran on a Dask cluster" if pool.cluster else f"{min(pool.jobs, total)} draw(s) ran at a time"
    folder.write_outputs(out, sweep, facts, cases, load)
    return trials_of(cases)


def _report(sweep: Sweep, trials: Sequence[Trial], as_json: bool) -> None:
    from segclust.bench.markdown import NO_TRUTH, failure_lines, ranking_rows
    from segclust.bench.trials import row

    if as_json:
        messages.echo("\n".join(json_text(row(trial, sweep.seed)) for trial in trials))
    elif not messages.is_set("quiet"):
        messages.echo(f"Means over {len(sweep.cases)} noisy draw(s), best first:\n{aligned(ranking_rows(trials))}")
    if not all(subject.has_truth for subject in sweep.subjects):
        notice = f"There is no --truth, so {NO_TRUTH}"
        messages.echo(notice, err=as_json or messages.is_set("quiet"))
    warned = Counter((trial.entrant.label, text) for trial in trials for text in trial.warnings)
    for (label, text), count in warned.items():
        messages.warn(f"{label}, on {count} draw(s): {text}")
    for text in dict.fromkeys(trial.traceback for trial in trials if trial.error and messages.is_set("verbose")):
        messages.echo(text, err=True)
    for line in failure_lines(trials):
        messages.error(line)
