"""segclust run"""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from segclust.batch.output_kinds import OPTIONAL, OUTPUTS
from segclust.batch.report_file import ReportJson
from segclust.cli import messages, options, run_text
from segclust.core.errors import UsageError
from segclust.objects.rules import ObjectRules

if TYPE_CHECKING:
    from segclust.batch.kept_model import KeptModel
    from segclust.batch.request import Request
    from segclust.segmentation.settings import Settings

ROLES = ("objects_from", "mask", "marks", "outlines", "truth", "reference")
AS_GIVEN = ("axes", "pixel_size", "stack", "as_channels", "scene", "class_field", "ignore", "resume", "force")
TILE_BAR_DELAY = 0.5  # seconds; an image that is labelled sooner shows no bar
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _companion(role: str, description: str, multiple: bool = False) -> Any:
    return click.option(
        f"--{role}", type=options.EXISTING_PATH, multiple=multiple, metavar="FILE|DIR", help=description
    )


@click.command(cls=options.Grouped)
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@options.section("Everyday options")
@options.clusters()
@click.option("-a", "--algo", metavar="NAME", help="auto, photo, or one of 'segclust methods'.")
@click.option("-o", "--out", type=options.FOLDER, metavar="DIR", help="[default: segclust_out/<algo>_c<N>]")
@click.option("--channel", metavar="LIST", help="Use only these channels, by number or name.")
@click.option("--objects", metavar="bright|dark|K", help="Count and measure that foreground, or class K.")
@click.option("--diameter", metavar="MIN-MAX", help="Count only this size: 20-60 in pixels, or 5-12um.")
@click.option("--min-size", type=click.IntRange(0), metavar="N", help="Count all from N pixels, debris too.")
@click.option("--no-split", is_flag=True, help="Keep touching objects whole.")
@click.option("--drop-edge", is_flag=True, help="Drop the objects that touch the image's edge.")
@_companion("marks", "Strokes or polygons on a few images teach the rest.")
@_companion("mask", "Segment only where this is not zero.")
@click.option("--pixel-size", metavar="SIZE", help="12nm or 0.2x0.2x1um, if the file does not say.")
@click.option("--shared", is_flag=True, help="One fit for all, so a label means the same in each.")
@click.option("--save", multiple=True, metavar="LIST", help=f"More outputs: {', '.join(OPTIONAL)}.")
@options.help_all
@options.section("What to segment")
@options.features
@options.threshold
@options.bias
@click.option("--nodata", metavar="V|none", help="Leave this value out; none keeps every pixel.")
@click.option("--roi", metavar="disc", help="Find the round dish, well or field of view, and segment inside its rim.")
@click.option("--crop", metavar="X,Y,W,H", help="Only this rectangle; or rows and columns, as in :-80,: .")
@click.option("--axes", metavar="AXES", help="What the file's axes are, such as YXC, ZYX or TYX.")
@click.option("--stack", is_flag=True, help="Read a folder of slices as one volume.")
@click.option(
    "--as-channels", is_flag=True, help="Read the files named, or those of each folder, as one image's bands."
)
@click.option("--scene", metavar="N|NAME", help="Only this scene or series of a file that has several.")
@options.class_field
@options.section("More about objects")
@_companion("outlines", "A few outlined objects teach the rest. They are class 2; mark the background as 1.")
@_companion("objects-from", "Only measure the objects of this label image, with their numbers.")
@_companion("measure", "Also measure this image's channels. May be repeated.", multiple=True)
@click.option("--ring", metavar="WIDTH", help="Also measure a band round each object, as 5 in pixels or 2um.")
@click.option("--spots", metavar="CHANNEL", help="Count the small bright spots of this channel in each object.")
@click.option("--positive", metavar="TEST", help="Mark the objects that pass a test, such as 'mean_2>50'.")
@options.section("Comparing groups of images")
@options.groups
@options.by
@options.section("Keeping a fit")
@click.option("--save-model", type=click.Path(dir_okay=False, path_type=Path), help="Keep the fit; implies --shared.")
@click.option("--model", type=FILE, help="Apply a kept fit.")
@click.option(
    "--normalize/--no-normalize",
    default=None,
    help="Match each image's gain and offset to the shared or kept fit, or never.  [default: if all its levels moved]",
)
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
    """Segment files, folders or patterns. Open index.html to review a batch.

    \b
      segclust run cells/ --channel DAPI --objects bright
      segclust run scans/ -c 3 --shared --mask masks/
    """
    if "" in inputs:  # which as a path would be the whole working directory
        raise UsageError("an INPUT is empty. Check the shell variable that should name it.")
    request = request_from(**given)

    from segclust.batch.call import Call
    from segclust.batch.many import in_input_order
    from segclust.batch.refreshing import refresh
    from segclust.parallel.workers import workers

    grouping = None
    if given["groups"] or given["by"]:
        from segclust.batch.grouping import settle_grouping

        grouping = settle_grouping(request.out, given["groups"], given["by"], request.force)
    call = Call(inputs, request, given["save_model"])
    outcomes: dict[int, ReportJson] = {}  # by task; of a success only its status
    if len(call.tasks) > 1 and (lone := [path for path in given["measure"] if not path.is_dir()]):
        messages.warn(f"{lone[0]} is measured under every input. For a file of its own for each, give a folder.")
    gathered, advice = False, None
    try:
        with workers(jobs, scheduler, memory=memory) as team:
            done = call.run(team, lambda tiles, count: messages.progress(tiles, count, "tile", TILE_BAR_DELAY))
            with closing(done):
                numbered = messages.progress(done, len(call.tasks)) if call.is_batch else done
                for number, report in enumerate(in_input_order(numbered)):
                    outcomes[number] = report if report["status"] == "failed" else {"status": report["status"]}
                    run_text.show(report, as_json, brief=call.is_batch)
                    advice = advice or run_text.advice_on_marks(report)
        if advice and not request.model_path:
            messages.note(advice)
        if call.is_batch or grouping:
            from segclust.batch.gathering import gather

            call.log_failures(outcomes)
            run_text.show_summary(gather(request.out, call.failures(outcomes), request.force, grouping), as_json)
            gathered = True
    finally:  # after an interrupt too
        is_news = not gathered and call.log_failures(outcomes)
        if is_news or call.is_batch or outcomes != {0: {"status": "skipped"}}:
            refresh(request.out, call.tasks, gathered)
    if any(report["status"] == "failed" for report in outcomes.values()):
        raise click.exceptions.Exit(1)


def request_from(out: Path | None, save: tuple[str, ...], model: Path | None, **given: Any) -> "Request":
    """Check the options against each other."""
    from segclust.batch.call import default_out
    from segclust.batch.crop import Crop
    from segclust.batch.request import Request
    from segclust.io import parse_axes, parse_pixel_size

    shared = given["shared"] or given["save_model"] is not None
    is_marked = bool(given["marks"] or given["outlines"])
    if model and (shared or is_marked):
        raise UsageError(
            "--model applies a kept fit, and --shared, --save-model, --marks and --outlines make one. Choose one."
        )
    if given["outlines"] and given["objects"] is None and not given["objects_from"]:
        given["objects"] = "2"
    if given["normalize"] and not (model or shared or is_marked):
        raise UsageError("--normalize matches each image to one fit. Add --shared, or give --model.")
    if given["as_channels"] and given["stack"]:
        raise UsageError("--as-channels makes the files bands, and --stack makes them slices. Choose one.")
    if given["ignore"] and not given["truth"]:
        messages.warn("--ignore does nothing without --truth.")
    rules, extras = _object_rules(**given), _extras(save)
    if given["measure"] and not (rules or "regions" in extras or "polygons" in extras):
        raise UsageError("--measure adds columns to the table of objects or regions. Add --objects, or --save regions.")
    if rules and not rules.classes and given["clusters"] == "auto" and not (model or is_marked):
        given["clusters"] = 2  # the foreground and its background
    settings, kept = _settings(model, is_marked, **given)
    if rules and rules.side and not kept and "foreground" in settings.method.defaults:
        settings = replace(settings, parameters={"foreground": rules.side, **settings.parameters})
    if given["outlines"] and not settings.taught:
        raise UsageError(f"{settings.algo} cannot learn from outlines. Leave out --algo.")
    if kept and kept.model.crop and given["crop"] is None:
        given["crop"] = kept.model.crop
        messages.note(f"{model} was fitted with --crop {given['crop']}, so that applies here. --crop :,: keeps all.")
    if not settings.bias and (needy := [name for name in extras if OUTPUTS[name].needs_bias]):
        raise UsageError(f"--save {needy[0]} comes from the estimate of the illumination. Add --bias.")
    if (shared or settings.normalize) and not settings.method.portable:
        raise UsageError(
            f"the fit of {settings.algo} belongs to its own image. Leave out --shared, --save-model and --normalize."
        )
    for parse, text in ((parse_axes, given["axes"]), (parse_pixel_size, given["pixel_size"])):
        if text is not None:
            parse(text)
    return Request(
        settings,
        out or default_out(settings),
        {role: given[role] for role in ROLES if given[role]}
        | {f"measure_{number}": path for number, path in enumerate(given["measure"], 1)},
        extras,
        None if given["crop"] is None else Crop.parse(given["crop"]),
        objects=rules,
        model_path=model,
        model=kept,
        legend=kept.legend if kept else None,
        channel_names=kept.model.channel_names if kept and not given["channel"] else (),
        shared=shared,
        **{name: given[name] for name in AS_GIVEN},
    )


def _settings(
    model: Path | None, is_marked: bool, algo: str | None, **given: Any
) -> tuple["Settings", "KeptModel | None"]:
    from segclust.segmentation.settings import Settings

    names = ("clusters", "features", "levels", "bias", "normalize", "parameters", "channel", "nodata", "roi")
    settings = Settings.parse(algo or "auto", marks=is_marked, **{name: given[name] for name in names})
    if not model:
        for warning in settings.warnings():
            messages.warn(warning)
        return settings, None

    from segclust.api import Model
    from segclust.batch.kept_model import KeptModel
    from segclust.batch.request import WITH_A_MODEL

    loaded = Model.load(model)
    if "weights" in settings.parameters and loaded.settings.deep:  # where the network lies on this machine
        found = {**loaded.fit.parameters, "weights": settings.parameters["weights"]}
        loaded = replace(loaded, fit=replace(loaded.fit, parameters=found))
        settings = replace(settings, parameters={k: v for k, v in settings.parameters.items() if k != "weights"})
    kept = KeptModel(loaded.for_input(settings))
    of_the_input = {name: value for name in WITH_A_MODEL if (value := getattr(settings, name)) is not None}
    of_the_input["normalize"] = settings.normalize  # that of the fit says nothing of these images
    own = replace(kept.model.settings, clusters=kept.model.clusters, **of_the_input)
    asked = {**vars(settings), **settings.parameters, "algo": settings.algo if algo else None}
    fitted = {**vars(own), **own.with_defaults()}
    for name, value in asked.items():
        if name != "parameters" and value is not None and value is not False and value != fitted.get(name):
            raise UsageError(f"{model} was fitted with {name} {fitted.get(name)}, not {value}. Leave that option out.")
    return own, kept


def _object_rules(objects: str | None, objects_from: Path | None, no_split: bool, **given: Any) -> ObjectRules | None:
    if objects_from and (objects is not None or no_split):
        raise UsageError("--objects-from takes the objects as they are. Leave out --objects and --no-split.")
    chosen = {name: given[name] for name in ("min_size", "drop_edge", "diameter", "ring", "spots", "positive")}
    if objects is not None or objects_from:
        return ObjectRules.parse(objects, split=not no_split, **chosen)
    for name, value in (chosen | {"no_split": no_split}).items():
        if value is not None and value is not False:
            raise UsageError(f"--{name.replace('_', '-')} concerns objects. Add --objects bright or dark.")
    return None


def _extras(lists: tuple[str, ...]) -> tuple[str, ...]:
    names = ",".join(lists).lower().replace(",", " ").split()
    for name in names:
        if name not in (*OPTIONAL, "labels", "preview", "report"):
            raise UsageError(f"--save has no {name!r}. Choose from {','.join(OPTIONAL)}, with commas between them.")
    return tuple(name for name in OPTIONAL if name in names)
