import csv
import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats

from segclust.bench.averages import Averages
from segclust.bench.latex import latex_table
from segclust.bench.noise import NO_NOISE
from segclust.bench.parameter_grid import Algorithm
from segclust.bench.references import BenchImage
from segclust.bench.results import ACCURACY, SCORES
from segclust.bench.significance import Ranking
from segclust.bench.sweep import Draw, MethodRun

# (methods, images, repeats)
VALUES = np.random.default_rng(0).normal([[[0.7]], [[0.8]], [[0.78]]], 0.05, (3, 9, 4))


def trials(values, names="abc", score="accuracy"):
    """NaN stands for a failure."""
    return [
        MethodRun(
            Draw(BenchImage(f"image {image}"), NO_NOISE, repeat + 1),
            Algorithm(names[method]),
            **({"error": "no"} if np.isnan(value) else {"figures": {score: value}}),
        )
        for (method, image, repeat), value in np.ndenumerate(values)
    ]


def written(values, folder, score="accuracy"):
    Ranking.of(trials(values, score=score), SCORES[score]).write(folder / "ranking.csv")
    return list(csv.DictReader((folder / "ranking.csv").read_text().splitlines()))


def test_the_statistics_are_over_cases_with_their_repeats_averaged(tmp_path):
    rows, cases = written(VALUES, tmp_path), VALUES.mean(axis=2)
    assert " ".join(list(rows[0])[:7]) == "algo variant mean ci_low ci_high mean_rank p_against_best"
    assert [row["algo"] for row in rows] == ["b", "c", "a"]
    ranks = 1 + (cases[None] > cases[:, None]).sum(axis=1).mean(axis=1)
    for row, method in zip(rows, (1, 2, 0), strict=True):
        expected = [cases[method].mean(), *stats.ttest_1samp(cases[method], 0).confidence_interval(), ranks[method]]
        assert [float(row[name]) for name in ("mean", "ci_low", "ci_high", "mean_rank")] == pytest.approx(expected)
    near, far = (stats.wilcoxon(cases[1], cases[other]).pvalue for other in (2, 0))
    assert 2 * far < near
    assert [float(row["p_against_best"] or 0) for row in rows] == pytest.approx([0, near, 2 * far])


def test_a_low_score_can_be_the_best(tmp_path):
    assert [row["algo"] for row in written(VALUES, tmp_path, "vi")] == ["a", "c", "b"]


def test_too_few_cases_get_no_p_value_however_many_repeats(tmp_path):
    assert {(row["p_against_best"], row["note"][:13]) for row in written(VALUES[:, :5], tmp_path)} == {
        ("", "too few cases")
    }
    assert written(VALUES[:, :1], tmp_path)[0]["ci_low"] == ""


def test_equal_methods_tie(tmp_path):
    second = written(VALUES[[0, 0]], tmp_path)[1]
    assert (second["mean_rank"], second["p_against_best"]) == ("1.5", "1.0")


@pytest.mark.parametrize(("score", "winner"), [("accuracy", 1), ("vi", 0)])
def test_no_method_gains_by_failing(score, winner, tmp_path):
    values = VALUES.copy()
    values[winner, :3] = np.nan
    last = written(values, tmp_path, score)[-1]
    assert (last["algo"], last["failed"]) == ("abc"[winner], "12")


def table_of(names):
    found = trials(VALUES[np.arange(len(names)) % 3], names)
    return latex_table(Averages.of(found, [ACCURACY], Ranking.of(found, ACCURACY)), [])


def test_the_latex_table_has_the_best_in_bold_and_its_names_escaped():
    a, b, c = (f"{100 * mean:.2f}" for mean in VALUES.mean(axis=(1, 2)))
    table = table_of(["a_1", "50%&", r"\x"])
    assert r" & a\_1 & 50\%\& & \textbackslash{}x \\" in table
    assert rf"mean & {a} & \textbf{{{b}}} & {c} \\" in table


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_table_compiles_whatever_the_names(tmp_path):
    names = ["#$%&~_^\\{}", "long_name_here [x] *y", "<>|\"`'--", "\u03b1é方法þ", *"abcdefg"]
    (tmp_path / "table.tex").write_text(table_of(names), encoding="utf-8")
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-draftmode", paper]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    assert done.returncode == 0, done.stdout
