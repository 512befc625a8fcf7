import csv
import json
from pathlib import Path

import numpy as np
import pytest
import skfuzzy
from click.testing import CliRunner
from scipy.cluster import hierarchy
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score

from segclust.cli import cli
from segclust.clustering.linkage import cut, single_linkage
from segclust.tables.algorithms import METHODS

POINTS, TRUTH = make_blobs(90, centers=[(0, 0), (9, 0), (4, 9)], random_state=0)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Drawing is most of a small run, so it is left out unless asked for."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, draw=False):
        with monkeypatch.context() as patch:
            for name in [] if draw else ["draw_rows", "draw_variables"]:
                patch.setattr(f"segclust.tables.saving.{name}", lambda *_: None)
            return CliRunner().invoke(cli, ["cluster", *map(str, arguments)])

    return invoke


def report_of(run, *arguments, **options):
    result = run(*arguments, "--json", **options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def save(values, header="x,y", name="table.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    np.savetxt(name, values, delimiter=",", header=header, comments="")
    return name


@pytest.mark.parametrize("algo", METHODS)
def test_every_method_finds_the_count_whatever_the_units(algo, run):
    report = report_of(run, save(POINTS * [1000, 0.01]), "-a", algo)
    assert sorted(set(report["labels"])) == [1, 2, 3]
    assert adjusted_rand_score(TRUTH, report["labels"]) == 1


@pytest.mark.parametrize("algo", METHODS)
@pytest.mark.parametrize("rows", [[[1, 2]], [[1, 2]] * 6, [[1, 2], [5, 3]] * 3])
def test_few_distinct_rows(algo, rows, run):
    distinct = len(np.unique(rows, axis=0))
    assert report_of(run, save(rows), "-a", algo)["clusters"] <= distinct
    if len(rows) > 3:
        result = run(save(rows), "-a", algo, "-c", 3)
        assert (result.exit_code, f"finds {distinct}" in result.stderr) == (0, True)


def test_fcm_agrees_with_scikit_fuzzy(run):
    report = report_of(run, save(POINTS), "-c", 3, "-m", 1.7, "--tol", 1e-9)
    centres, memberships, *_ = skfuzzy.cmeans(POINTS.T, 3, 1.7, 1e-9, 500, seed=0)
    order = np.argsort(centres[:, 0])
    np.testing.assert_allclose(report["centres"], centres[order], atol=1e-6)
    np.testing.assert_allclose(report["memberships"], memberships[order], atol=1e-6)


def test_the_count_is_chosen_by_the_silhouette(run):
    report = report_of(run, save(POINTS), "--param", "c_max=5")
    assert list(report["count"]["values"]) == ["2", "3", "4", "5"]
    assert report["count"]["values"]["3"] == pytest.approx(silhouette_score(POINTS, report["labels"]))


def test_an_outlier_does_not_move_the_kernel_centres(run):
    clean = report_of(run, save(POINTS), "-a", "kfcm", "-c", 3, "--sigma", 4)["centres"]
    start = save(clean, name="start.csv")
    spoiled = report_of(run, save([*POINTS, (900, 0)]), "-a", "kfcm", "--centres", start, "--sigma", 4)
    np.testing.assert_allclose(spoiled["centres"], clean, atol=1e-3)
    assert spoiled["labels"][-1] == 3


@pytest.mark.parametrize("case", range(4))
def test_the_published_tables_of_twenty_points(case, run, shared_data):
    expected = json.loads((shared_data / "points" / "points20_expected.json").read_text())["cases"][case]
    given = [shared_data / "points" / "points20.csv", "--centres", save(expected["initial_centres"], "", "start.csv")]
    published, computed = np.array(expected["reference"]["memberships"], float), expected["computed"]
    fuzzy = report_of(run, *given, "--max-iter", computed["fcm_matching_iteration"], "--tol", 0)
    assert np.nanmax(np.abs(fuzzy["memberships"] - published)) < 6e-5
    assert report_of(run, *given, "--tol", 0.005)["iterations"] == expected["reference"]["fcm_iterations_stated"]
    hard = report_of(run, *given, "-a", "hcm")
    assert (hard["iterations"], hard["labels"]) == (computed["hcm_passes"], [k + 1 for k in computed["hcm_labels"]])
    np.testing.assert_allclose(hard["centres"], computed["hcm_centres"], atol=1e-5)


def test_single_linkage_agrees_with_scipy():
    merges = single_linkage(POINTS)
    np.testing.assert_allclose(merges, hierarchy.linkage(POINTS, "single"))
    assert adjusted_rand_score(cut(merges, 7), hierarchy.fcluster(merges, 7, "maxclust")) == 1


def test_variables_group_by_correlation(run):
    first, second, *noise = np.random.default_rng(0).normal(size=(4, 60))
    values = np.column_stack([first, second, 900 * (first + 0.2 * noise[0]), 0 * first, second + 0.3 * noise[1]])
    report = report_of(run, save(values, "a,$b$,c,flat,=e"), "--variables", draw=True)
    assert report["labels"] == [1, 2, 1, 0, 2]
    merge, r = report["merges"][0], np.corrcoef(values[:, 0], values[:, 2])[0, 1]
    assert (merge["first"], merge["second"]) == (["a"], ["c"])
    assert (merge["distance"], merge["correlation"]) == pytest.approx((np.sqrt(2 * 59 * (1 - r)), r))
    assert "2,$b$,'=e," in Path(report["outputs"]["merges"]).read_text()
    assert Path(report["outputs"]["plot"]).read_bytes().startswith(b"\x89PNG")


def test_the_written_table_keeps_what_was_typed(run):
    Path("t.csv").write_text('Run 4\n\nname;cluster;x\n007;1;-1,50\n=A1;1;-1,4\n"a;b";2;\n3 é;2;9\nz;2;9,2\n', "utf-8")
    result = run("t.csv", "-c", 2, "--json", draw=True)
    report = json.loads(result.stdout)
    assert (report["labels"], report["missing_rows"], report["memberships"][0][2]) == ([1, 1, 0, 2, 2], 1, None)
    assert "(row 6)" in result.stderr
    with Path(report["outputs"]["table"]).open(encoding="utf-8-sig", newline="") as file:
        assert [row[:5] for row in csv.reader(file, delimiter=";")][:4] == [
            ["name", "cluster", "x", "cluster_2", "membership_1"],
            ["007", "1", "-1,50", "1", "1,0000"],
            ["'=A1", "1", "-1,4", "1", "1,0000"],
            ["a;b", "2", "", "0", ""],
        ]


def test_only_a_tables_own_results_are_replaced(run):
    one, other = save(POINTS, name="a/t.csv"), save(POINTS[:30], name="b/t.csv")
    written = [report_of(run, table, "-c", 2, "-o", "out")["outputs"]["table"] for table in (one, other, one)]
    assert [Path(path).name for path in written] == ["t_clusters.csv", "t_2_clusters.csv", "t_clusters.csv"]
    assert report_of(run, written[0], "-c", 2)["columns"] == ["x", "y"]


def test_the_sample_table(run, sample_images):
    result = run(sample_images / "measurements.csv", "-a", "svc", draw=True)
    assert "svc, 3 cluster(s) of 135 rows" in result.stdout
    assert "Not used: grain" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--variables", "-a", "fcm"], 2, "single linkage"),
        (["-m", "1"], 2, "m cannot be"),
        (["--param", "nu=3"], 2, "no parameter 'nu'"),
        (["-c", "200"], 1, "table.csv: 90 row"),
        (["-a", "svc", "--param", "C=0.001"], 1, "C above 0.0111"),
        (["--centres", "table.csv", "-c", "2"], 2, "90 centres"),
        (["--drop", "x,y"], 1, "no column of numbers"),
    ],
)
def test_wrong_requests_get_one_line(arguments, status, message, run):
    result = run(save(POINTS), *arguments)
    assert (result.exit_code, result.stderr.count("\n")) == (status, 1)
    assert message in result.stderr


def test_one_wild_cell_is_named_and_does_not_hide_the_clusters(run):
    points = POINTS.copy()
    points[0, 1] = 9999
    result = run(save(points), "--json")
    assert "9999, in row 2 of 'y'" in result.stderr
    assert adjusted_rand_score(TRUTH[1:], json.loads(result.stdout)["labels"][1:]) == 1


def test_many_columns_do_not_draw_the_centres_together(run):
    noise = np.random.default_rng(0).normal(0, 2, (len(POINTS), 60))
    path = save(np.hstack([POINTS, noise]), ",".join(f"v{k}" for k in range(62)))
    assert adjusted_rand_score(TRUTH, report_of(run, path, "-c", 3)["labels"]) > 0.9
    assert "run together" in run(path, "-c", 3, "-m", 2).stderr


def test_a_huge_offset_changes_nothing(run):
    result = run(save(POINTS + np.array([1e12, 0])), "--json")
    report = json.loads(result.stdout)
    assert (result.stderr, report["parameters"]["m"], adjusted_rand_score(TRUTH, report["labels"])) == ("", 2, 1)


def test_units_in_cells_are_read_and_written_back(run):
    Path("t.csv").write_text("depth,mass\n10.5 m,7\n11.5 m,7\n40 m,7\n42 m,7\n")
    report = report_of(run, "t.csv", "-c", 2, "-a", "hcm")
    assert report["centres"] == [[11, 7], [41, 7]]
    assert "10.5 m,7,1" in Path(report["outputs"]["table"]).read_text()
