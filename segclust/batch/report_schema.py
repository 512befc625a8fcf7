"""Reading a report that anybody may have edited since it was written."""

import sys
from pathlib import Path
from types import NoneType

from segclust.batch.report_file import REPORT_ENDING, REPORT_FORMAT, ReportJson, parsed
from segclust.core.errors import SegclustError
from segclust.segmentation.stored.fields import Damaged, Field, Items, Matching, Omittable, OneOf, Plain, Record, Values


def _list_of(field: Field) -> Items:
    return Items(field, most=sys.maxsize)


TEXT, WHOLE, NUMBER, NUMBER_OR_NULL = Plain(str), Plain(int), Plain(float, int), Plain(float, int, NoneType)
ENDING = Matching(r"_[^/\\\0]+")  # of a file that is replaced or removed with the results, so it names no other
ORIGIN = Record(dict, source=TEXT, settings=Plain(dict), state=Plain(dict), files=Values(_list_of(ENDING)))
CLASS = Record(
    dict,
    label=WHOLE,
    pixels=WHOLE,
    share=NUMBER,
    area=Omittable(NUMBER),
    volume=Omittable(NUMBER),
    held_out_accuracy=Omittable(NUMBER_OR_NULL),
    name=Omittable(TEXT),
    colour=Omittable(Matching("#[0-9a-f]{6}")),
)
OBJECTS = Record(
    dict,
    count=WHOLE,
    median_area=Omittable(NUMBER_OR_NULL),
    median_volume=Omittable(NUMBER_OR_NULL),
    **dict.fromkeys(("median_diameter", "d10", "d50", "d90"), Omittable(NUMBER_OR_NULL)),
    **dict.fromkeys(("spots", "spots_per_object", "positive", "positive_share"), Omittable(NUMBER_OR_NULL)),
    classes=Omittable(_list_of(WHOLE)),
    by_class=Omittable(Values(WHOLE)),
    dropped=Omittable(Record(dict, count=WHOLE, share=NUMBER_OR_NULL)),
)
# The fields that are read back. Any others are passed on as they are.
REPORT = Record(
    dict,
    input=TEXT,
    scene=Omittable(TEXT),
    status=OneOf(["ok"]),
    algo=TEXT,
    clusters=WHOLE,
    centres=_list_of(_list_of(NUMBER)),
    classes=_list_of(CLASS),
    psnr_db=NUMBER_OR_NULL,
    psnr_reference=TEXT,
    entropy_bits=NUMBER,
    doubt=Omittable(NUMBER_OR_NULL),
    doubts=Omittable(_list_of(TEXT)),
    shape=_list_of(WHOLE),
    time_points=WHOLE,
    unit=Plain(str, NoneType),
    model=Plain(str, NoneType),
    marked=Omittable(Plain(bool)),
    objects=Omittable(OBJECTS),
    scores=Omittable(Record(dict, accuracy=NUMBER_OR_NULL, ari=NUMBER_OR_NULL, kappa=NUMBER_OR_NULL)),
    preview_views=Omittable(Values(_list_of(WHOLE))),
    warnings=_list_of(TEXT),
    seconds=NUMBER,
    origin=ORIGIN,
)


def read_report(path: Path) -> ReportJson | None:
    """Read and check a report. None if there is no such file, or it is somebody else's.

    Raises SegclustError if it is ours, but unusable.
    """
    try:
        report = parsed(path.read_bytes())
    except OSError:
        return None
    if isinstance(report, dict) and {"format", "origin"} <= report.keys():
        if report["format"] != REPORT_FORMAT:
            raise SegclustError(
                f"{path}: the report has format {report['format']}, not {REPORT_FORMAT}. Upgrade segclust."
            )
        if (flaw := _flaw(report)) is None:
            return report
    elif path.with_name(path.name.removesuffix(REPORT_ENDING) + "_preview.png").exists():
        flaw = "it is not a whole report"
    else:
        return None
    raise SegclustError(f"{path}: edited or damaged ({flaw}). Segment its image again.")


def _flaw(report: ReportJson) -> str | None:
    try:
        REPORT.read(report, {}, "")
    except Damaged as error:
        return str(error)
    centres = report["centres"]
    if report["time_points"] < 1 or not centres or len(report["classes"]) != len(centres):
        return "its classes, centres and time points do not agree"
    if not all(0 < len(centre) == len(centres[0]) for centre in centres):
        return "its centres differ in length"
    return None
