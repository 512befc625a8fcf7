"""What `auto` chose and how far to trust it, in the user's words."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from segclust.segmentation.engine import Suggestion
from segclust.segmentation.methods.auto.candidates import Candidates
from segclust.segmentation.methods.auto.cuts import CUTS
from segclust.segmentation.methods.auto.noise_models import NoiseModel
from segclust.segmentation.methods.auto.ranking import Choice, differences
from segclust.segmentation.methods.auto.views import VIEWS

WORTH_A_LOOK = 0.5  # the doubt from which reasons are given
UNLIKE = 0.2  # a rival that differs this much shows other things, and not only other borders
BY_VALUE: dict[str, Any] = {"reading": "the values, with no smoothing", "doubt": None, "doubts": []}
BLANK = {
    "reading": "nothing but noise was found, so all is one class",
    "doubt": 0.5,
    "doubts": ["It seems to be empty. If it is not, give --threshold or --marks."],
}
CUT_TITLES = {"lower": "a lower threshold", "higher": "a higher threshold"}


def notes(
    candidates: Candidates, choice: Choice, doubt: float, noise_model: NoiseModel | None, features: Sequence[str]
) -> dict[str, Any]:
    plane = candidates.planes[candidates.plane[choice.row]]
    smoothing = f"smoothed over {plane.blur:g} px" if plane.blur else "with no smoothing"
    subject = f"the feature{'s' * (len(features) > 1)} {', '.join(features)}" if features else VIEWS[plane.view].title
    return {
        "reading": f"{subject}, {noise_model.title if noise_model else smoothing}",
        "doubt": doubt,
        "doubts": [_advice(candidates, choice, bool(features))] if doubt >= WORTH_A_LOOK else [],
    }


def _advice(candidates: Candidates, choice: Choice, of_features: bool) -> str:
    """What to look at and to try next, by the way in which the likeliest rival differs."""
    own, rival = (candidates.planes[candidates.plane[row]] for row in (choice.row, choice.rival))
    count, other_count = candidates.count[[choice.row, choice.rival]].tolist()
    if count != other_count:
        return f"{other_count} classes fit about as well as {count}. If you know their number, give it with -c."
    if differences(candidates, np.array([choice.row, choice.rival]))[0, 1] < UNLIKE:
        return (
            "The classes shade into each other, so their areas depend on where the border is drawn. "
            "Check the outlines in the preview, and move them with --param shift=0.3 or -0.3, or with --marks."
        )
    if own.view != rival.view and not of_features:
        return (
            f"Dividing it by {VIEWS[rival.view].title} is about as plausible, and gives other classes. "
            "Compare them with 'segclust try', or show what you mean with --marks."
        )
    return (
        "It has more levels than classes, so they could be grouped in another way. "
        "Check the preview, and give a larger -c or --marks if the wrong ones are joined."
    )


def suggestions(candidates: Candidates, rows: Sequence[int]) -> list[Suggestion]:
    """Each with the options that make `run` choose it."""
    found, used = [], Counter[str]()
    for row in rows:
        plane, cut, count = candidates.planes[candidates.plane[row]], CUTS[candidates.cut[row]], candidates.count[row]
        parameters = {"view": plane.view, "blur": f"{plane.blur:g}", "cut": cut}
        options = [word for name, value in parameters.items() for word in ("--param", f"{name}={value}")]
        details = [VIEWS[plane.view].title, f"{plane.blur:g} px", CUT_TITLES.get(cut, f"{cut} cut")]
        if not candidates.count_given:
            options, details = ["-c", str(count), *options], [f"{count} classes", *details]
        used[plane.view] += 1
        name = plane.view if used[plane.view] == 1 else f"{plane.view}{used[plane.view]}"
        found.append(Suggestion(name, ", ".join(details), tuple(options)))
    return found
