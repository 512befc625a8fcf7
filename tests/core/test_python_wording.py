import numpy as np
import pytest

import segclust
from segclust.api.wording import in_python_terms

IMAGE = np.random.default_rng(0).normal(size=(24, 24)) + 3 * np.eye(24)


def test_errors_name_parameters_and_keep_their_kind(tmp_path):
    with pytest.raises(segclust.core.errors.UsageError, match="Give `marks`"):
        segclust.segment(IMAGE, algo="ssgc")
    np.save(tmp_path / "a.npy", np.zeros((3, 5, 6, 7, 2)))
    with pytest.raises(segclust.SegclustError, match="`axes") as caught:
        segclust.read(tmp_path / "a.npy")
    assert "--axes" not in str(caught.value)


def test_warnings_name_parameters_and_the_callers_line():
    with pytest.warns(segclust.SegclustWarning, match="Raise `max_iter`") as caught:
        segclust.segment(IMAGE, 3, "fcm", max_iter=1, levels=0)
    assert caught[0].filename == __file__


def test_a_reports_doubts_name_parameters():
    report = segclust.segment(np.random.default_rng(0).normal(size=(64, 64))).report
    assert "`marks`" in " ".join(report["doubts"])


def test_a_stored_form_that_is_no_model_is_refused_in_pythons_terms():
    with pytest.raises(segclust.SegclustError, match=r"`Model\.save`"):
        segclust.Model.from_dict({})


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("as in --scene 1.", "as in `scene=1`."),
        ("Give --axes YXC (channels last)", 'Give `axes="YXC"` (channels last)'),
        ("--pixel-size 0.5: not a size", "`pixel_size` 0.5: not a size"),
        ("give --param weights=FOLDER.", "give `weights=FOLDER`."),
        ("with --param shift=-0.3, or --marks.", "with `shift=-0.3`, or `marks`."),
        ("use --as-channels instead", "use the command line's --as-channels instead"),
        ("a--mask.png, --mask.png and b -c.png: damaged", "a--mask.png, --mask.png and b -c.png: damaged"),
    ],
)
def test_options_are_respelled_and_file_names_are_not(message, wanted):
    assert in_python_terms(message) == wanted
