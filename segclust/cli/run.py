"""segclust run"""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from segclust.cli import messages, options, run_text
from segclust.core.errors import UsageError

if TYPE_CHECKING:
    from segclust.batch.kept_model import KeptModel
    from segclust.batch.request import Request
    from segclust.segmentation.settings import Settings

EXTRAS = ("segmented", "memberships", "uncertainty", "regions", "field", "corrected")
BIAS_EXTRAS = ("field", "corrected")
ROLES = ("mask", "marks", "truth", "reference")
TILE_BAR_DELAY = 0.5  # seconds; an image that is labelled sooner shows no bar
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _companion(role: str, description: str) -> Any:
    return click.option(f"--{role}", type=options.EXISTING_PATH, metavar="FILE|DIR", help=description)


@click.command(cls=options.Grouped)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@options.section("Everyday")
@options.clusters()
@click.option("-a", "--algo", metavar="NAME", help="auto, photo, or one of 'segclust methods'.  [default: auto]")
@options.out("segclust_out/<algo>_c<N>")
@options.features
@options.bias
@click.option(
    "--save",
    multiple=True,
    metavar="LIST",
    help="More outputs: segmented, memberships, uncertainty, regions; with --bias also field, corrected.",
)
@options.section("What to segment")
@_companion("mask", "Non-zero is inside. A folder is matched to the inputs by relative path and stem.")
@_companion("marks", "Strokes or points: 0 is unmarked, each other value or colour is a class.")
@click.option("--crop", metavar="X,Y,W,H", help="Only this rectangle; or rows and columns, as in :-80,: .")
@click.option("--pixel-size", metavar="SIZE", help="The scale, such as 12nm or 0.2x0.2x1um.  [default: the file's]")
@click.option("--axes", metavar="AXES", help="What the file's axes are, such as YXC, ZYX or TYX.")
@click.option("--stack", is_flag=True, help="Read a folder of slices as one volume.")
@options.section("One fit for many images")
@click.option("--shared", is_flag=True, help="Fit once over all inputs, so that a label means the same in each.")
@click.option("--save-model", type=click.Path(dir_okay=False, path_type=Path), help="Keep the fit; implies --shared.")
@click.option("--model", type=FILE, help="Apply a kept fit.")
@click.option("--normalize", is_flag=True, help="Match each image's gain and offset to the shared or kept fit.")
@options.section("Scores")
@_companion("truth", "True classes; adds scores to the report.")
@options.ignore
@_companion("reference", "The clean image, for PSNR.")
@options.section("The method's parameters")
@options.levels()
@options.method_parameters
@options.section("Running")
@options.jobs
@click.option(
    "--memory", type=options.MemorySize(), help="Memory budget, such as 512M.  [default: 80% of what there is]"
)
@options.scheduler
@click.option("--resume", is_flag=True, help="Skip inputs that are already done with these settings.")
@options.force
@options.as_json
@options.quiet
@options.verbose
def command(
    inputs: tuple[str, ...], jobs: int | None, memory: int | None, scheduler: str | None, as_json: bool, **given: Any
) -> None:
    """Segment each INPUT: a file, a folder (searched recursively) or a pattern.

    Each gives <stem>_labels, <stem>_preview.png and <stem>_report.json; several also give summary.csv.

    \b
      segclust run scan.png
      segclust run scan.png -a kfcm_s2 -c 3 --save regions
      segclust run scans/ -c 3 --shared --mask masks/
    """
    if "" in inputs:  # which as a path would be the whole working directory
        raise UsageError("an INPUT is empty. Check the shell variable that should name it.")
    request = _request(**given)

    from segclust.batch.call import Call
    from segclust.batch.gathering import gather, refresh
    from segclust.batch.many import in_input_order
    from segclust.parallel.workers import workers

    call, failures = Call(inputs, request, given["save_model"]), []
    gathered = unchanged = False
    try:
        with workers(jobs, scheduler, memory=memory) as team:
            done = call.run(team, lambda tiles, count: messages.progress(tiles, count, "tile", TILE_BAR_DELAY))
            with closing(done):
                for report in in_input_order(messages.progress(done, len(call.tasks)) if call.is_batch else done):
                    run_text.show(report, as_json, brief=call.is_batch)
                    failures += [report] if report["status"] == "failed" else []
                    unchanged = not call.is_batch and report["status"] == "skipped"
        if call.is_batch:
            run_text.show_summary(gather(request.out, failures, request.force), as_json)
            gathered = True
    finally:  # after an interrupt too
        if not unchanged:
            refresh(request.out, call.tasks, gathered)
    if failures:
        raise click.exceptions.Exit(1)


def _request(out: Path | None, save: tuple[str, ...], model: Path | None, **given: Any) -> "Request":
    """Check the options against each other."""
    from segclust.batch.call import default_out
    from segclust.batch.crop import Crop
    from segclust.batch.request import Request
    from segclust.io import parse_axes, parse_pixel_size

    shared = given["shared"] or given["save_model"] is not None
    if model and (shared or given["marks"]):
        raise UsageError("--model applies a kept fit, and --shared, --save-model and --marks make one. Choose one.")
    if given["normalize"] and not (model or shared):
        raise UsageError("--normalize matches each image to one fit. Add --shared, or give --model.")
    if given["ignore"] and not given["truth"]:
        messages.warn("--ignore does nothing without --truth.")
    settings, kept = _settings(model, **given)
    if shared and not settings.method.portable:
        what = "a fit to marks" if settings.marks else f"the fit of {settings.algo}"
        raise UsageError(f"{what} belongs to its own image. Leave out --shared and --save-model.")
    for parse, text in ((parse_axes, given["axes"]), (parse_pixel_size, given["pixel_size"])):
        if text is not None:
            parse(text)
    return Request(
        settings,
        out or default_out(settings),
        {role: given[role] for role in ROLES if given[role]},
        _extras(save, settings.bias),
        None if given["crop"] is None else Crop.parse(given["crop"]),
        model_path=model,
        model=kept,
        shared=shared,
        **{name: given[name] for name in ("axes", "pixel_size", "stack", "ignore", "resume", "force")},
    )


def _settings(model: Path | None, algo: str | None, **given: Any) -> tuple["Settings", "KeptModel | None"]:
    from segclust.segmentation.settings import Settings

    names = ("clusters", "features", "levels", "bias", "normalize", "parameters")
    settings = Settings.parse(algo or "auto", marks=bool(given["marks"]), **{name: given[name] for name in names})
    if not model:
        for warning in settings.warnings():
            messages.warn(warning)
        return settings, None

    from segclust.batch.kept_model import load_model

    kept = load_model(model)
    own = replace(kept.model.settings, clusters=kept.model.clusters, normalize=settings.normalize)
    asked = {**vars(settings), **settings.parameters, "algo": algo and settings.algo}
    fitted = {**vars(own), **own.with_defaults()}
    for name, value in asked.items():
        if name != "parameters" and value is not None and value is not False and value != fitted.get(name):
            raise UsageError(f"{model} was fitted with {name} {fitted.get(name)}, not {value}. Leave that option out.")
    return own, kept


def _extras(lists: tuple[str, ...], bias: bool) -> tuple[str, ...]:
    names = ",".join(lists).lower().replace(",", " ").split()
    for name in names:
        if name not in (*EXTRAS, "labels", "preview", "report"):
            raise UsageError(f"--save has no {name!r}. Choose from {','.join(EXTRAS)}, with commas between them.")
        if name in BIAS_EXTRAS and not bias:
            raise UsageError(f"--save {name} comes from the estimate of the illumination. Add --bias.")
    return tuple(name for name in EXTRAS if name in names)
