"""A laboratory report's comparison of hard and fuzzy c-means on 20 points, from four starts."""

from typing import NamedTuple

import click
import numpy as np

from claims import show_claim, show_table
from segclust.clustering.cmeans import Sweep, iterate
from segclust.clustering.distance import Rule
from segclust.clustering.samples import plain
from segclust.core.image import Array
from segclust.scores.agreement import agreement
from segclust.scores.contingency import Contingency

POINTS = np.array([
    [-7.82, -4.58, -3.97], [-6.68, 3.16, 2.71], [4.36, -2.19, 2.09], [6.72, 0.88, 2.80], [-8.64, 3.06, 3.50],
    [-6.87, 0.57, -5.45], [4.47, -2.62, 5.76], [6.73, -2.01, 4.18], [-7.71, 2.34, -6.33], [-6.91, -0.49, -5.68],
    [6.18, 2.81, 5.82], [6.72, -0.93, -4.04], [-6.25, -0.26, 0.56], [-6.94, -1.22, 1.13], [8.09, 0.20, 2.25],
    [6.81, 0.17, -4.15], [-5.19, 4.24, 4.04], [-6.38, -1.74, 1.43], [4.08, 1.30, 5.33], [6.27, 0.93, -2.78],
])  # fmt: skip
TOLERANCE = 0.005  # of a membership's change; the report gives none, and this one yields its counts
ROUNDING = 6e-5  # of a table with four decimals


class Case(NamedTuple):
    start: list[list[float]]
    fuzzy_iterations: int
    hard_iterations: int
    memberships: list[float]  # of the first five points in the first cluster


CASES = {
    "a": Case([[1, 1, 1], [-1, 1, -1]], 5, 2, [0.1265, 0.1089, 0.9552, 0.9875, 0.1178]),
    "b": Case([[0, 0, 0], [1, 1, -1]], 7, 3, [0.8724, 0.8928, 0.0451, 0.0127, 0.8838]),
    "c": Case([[0, 0, 0], [1, 1, 1], [-1, 0, 2]], 11, 3, [0.7074, 0.0580, 0.0343, 0.0074, 0.1012]),
    "d": Case([[-0.1, 0, 0.1], [0, -0.1, 0.1], [-0.1, -0.1, 0.1]], 17, 4, [0.2210, 0.9248, 0.0494, 0.0109, 0.8652]),
}


@click.command()
def command() -> None:
    """Hard and fuzzy c-means on 20 points."""
    fuzzy, hard = ({name: _fit(case, rule) for name, case in CASES.items()} for rule in (Rule(), Rule(hard=True)))
    tables = {name: _iteration_of_table(case) for name, case in CASES.items()}
    rows = [
        [name, f"{fuzzy[name][0]} ({case.fuzzy_iterations})", f"{hard[name][0]} ({case.hard_iterations})", tables[name]]
        for name, case in CASES.items()
    ]
    show_table("Iterations (published)", ["start", "fcm", "hcm", "iteration that gives the published table"], rows)
    for claim, right in (
        ("FCM takes the stated iterations.", [fuzzy[name][0] == case.fuzzy_iterations for name, case in CASES.items()]),
        ("HCM takes the stated iterations.", [hard[name][0] == case.hard_iterations for name, case in CASES.items()]),
        ("The tables show FCM's last iteration.", [tables[name] == fuzzy[name][0] for name in CASES]),
    ):
        show_claim(claim, f"true for {sum(right)} of the {len(right)} starts.", all(right))
    for method, fits in (("FCM", fuzzy), ("HCM", hard)):
        first, second = (_shared(fits[one][1], fits[other][1]) for one, other in ("ab", "cd"))
        show_claim(
            f"For {method}, a and b give the same clusters and c and d do not.",
            f"they agree on {first:.0%} and {second:.0%} of the points.",
            first == 1 and second < 1,
        )


def _fit(case: Case, rule: Rule, most: int = 100, tolerance: float = TOLERANCE) -> tuple[int, Array]:
    """The iterations taken, and the memberships of the last."""
    sweep = Sweep(plain(POINTS, len(case.start)), rule)
    return iterate(sweep, np.array(case.start), most, tolerance).iterations, sweep.memberships[0]


def _iteration_of_table(case: Case) -> int | None:
    for count in range(1, 2 * case.fuzzy_iterations):
        memberships = _fit(case, Rule(), count, tolerance=0)[1][0, : len(case.memberships)]
        if np.abs(memberships - case.memberships).max() <= ROUNDING:
            return count
    return None


def _shared(one: Array, other: Array) -> float:
    return agreement([Contingency.count(one.argmax(0), other.argmax(0))], unlabelled=None)["accuracy"]
