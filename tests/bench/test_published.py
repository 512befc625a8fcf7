"""Quick versions of scripts/reproduce.py."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from segclust.bench.noise import parse_noise
from segclust.bench.parameter_grid import expand_grid
from segclust.bench.phantoms import PHANTOMS
from segclust.bench.references import phantom
from segclust.bench.results import ACCURACY, PSNR, by_method
from segclust.bench.sweep import NoiseSweep, trials_of
from segclust.parallel.workers import Workers

LEI_METHODS = ("fcm", "fcm_s1", "fcm_s2", "enfcm", "fgfcm", "flicm", "kwflicm", "frfcm")
DISC_METHODS = "fcm kfcm fcm_s fcm_s1 fcm_s2 kfcm_s kfcm_s1 kfcm_s2 rfcm kgfcm nrfcm snrfcm ksnrfcm".split()  # noqa: SIM905


def means(measure, phantoms, methods, noise, repeats=1):
    sweep = NoiseSweep([phantom(name) for name in phantoms], parse_noise(noise), expand_grid(methods, {}), repeats)
    trials = trials_of(sweep.run(Workers()))
    assert not [trial.error for trial in trials if trial.error]
    return [measure.mean(own) for own in by_method(trials).values()]


@pytest.mark.parametrize(
    ("noise", "published", "missed"),
    [
        ("gaussian:0.03", [73.70, 98.47, 98.23, 98.86, 98.88, 99.10, 99.78, 99.78], {}),
        ("gaussian:0.05", [67.18, 94.53, 94.20, 97.22, 97.18, 98.17, 99.52, 99.64], {"fcm_s2": -2}),
    ],
)
def test_table_3_of_lei_et_al_is_reproduced_to_a_point_but_for_one_cell(noise, published, missed):
    gaps = zip(LEI_METHODS, means(ACCURACY, ["ellipses"], LEI_METHODS, noise), published, strict=True)
    far = {method: ours - theirs for method, ours, theirs in gaps if abs(ours - theirs) > 1}
    assert far == pytest.approx(missed, abs=1)  # docs/claims.md reports the miss


@pytest.mark.parametrize(
    ("noise", "expected", "repeats", "points"),
    [
        ("gaussian:0.01", [90.2, 90.1, 97.1, 97.7, 99.5, 99.8, 97.1, 99.4, 90.4, 90.3, 97.0, 99.4, 99.4], 2, 1),
        ("gaussian:0.05", [64.3, 61.2, 88.4, 90.4, 88.4, 81.3, 91.8, 88.5, 64.5, 63.8, 92.2, 87.2, 86.6], 10, 1.6),
        ("saltpepper:0.2", [85.8, 85.8, 83.4, 83.6, 92.8, 99.1, 88.9, 98.8, 85.8, 85.8, 85.2, 98.8, 98.8], 5, 1.6),
    ],
)
def test_the_disc_phantom_scores_as_in_an_independent_implementation(noise, expected, repeats, points):
    # The reference is itself a mean of 5 draws, which under the stronger noises scatter by more than a point.
    assert means(ACCURACY, ["disc"], DISC_METHODS, noise, repeats) == pytest.approx(expected, abs=points)


@pytest.mark.parametrize("noise", ["gaussian:0.05", "saltpepper:0.05"])
def test_kfcm_s_has_a_tenth_more_psnr_than_fcm(noise):
    plain, kernel = means(PSNR, PHANTOMS, ["fcm", "kfcm_s"], noise)
    assert kernel >= 1.1 * plain


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["points"], ["| c | 11 (11) | 2 (3) | 9 |", "**Holds:**", "**Does not hold:**"]),
        (["density"], ["| rings | kernel | 1.000 |", "4 of 4 on rings"]),
        (["sharpening", "--repeats", "1", "-j", "1"], ["| coins.png |", "NRFCM. **Holds:**"]),
    ],
)
def test_reproduce_prints_claims_beside_measurements(arguments, expected, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    from reproduce import reproduce

    printed = CliRunner().invoke(reproduce, arguments, catch_exceptions=False).stdout
    assert [text for text in expected if text not in printed] == []
