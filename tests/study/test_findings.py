"""Thresholds and rates of convergence, against independent values."""

import numpy as np
import pytest
from support import quadratic

import sgdtui
from sgdtui.study.findings import findings
from sgdtui.study.point import Recipe, solve

SEXTIC = "5*x^6/3 - 2*x^5 + 7*x^4/8 + 5*x^3/6 - 3*x^2/4"
# At b = 1/2, by collocation, for eta = 0.1, 0.025 and 0.00625.
RATES = {
    ("diffusion", "l1"): [0.0692, 0.01662, 0.00412],
    ("diffusion", "linf"): [0.1386, 0.06745, 0.03352],
    ("diffusion-model", "l1"): [0.04717, 0.01097, 0.002699],
    ("diffusion-markov", "linf"): [0.1164, 0.05632, 0.02795],
    ("wkb", "l1"): [0.003862, 0.0003954, 4.717e-05],
    ("wkb", "linf"): [0.006138, 0.001146, 0.000265],
}


def studied(problem, vary, solvers, **table):
    """The study, run in this process to save starting workers."""
    document = {"problem": problem, "solvers": solvers, "parameters": {"eta": 0.1}}
    session = sgdtui.load(document | {"study": {"vary": vary, **table}})
    recipe, plan = Recipe.of(session), session.study
    points = {n: solve(recipe, (n, plan.changes(n)), 1) for n in range(plan.size)}
    search = findings(session, points.values())
    try:
        while True:
            next(search)
    except StopIteration as end:
        return sgdtui.study.Study(session, points, *end.value)


def test_every_threshold_between_two_points_is_found():
    found = studied({"losses": quadratic(0.5)}, {"eta": [3, 0.1]}, {"gaussian": {}}).thresholds
    assert [each[2:] for each in found] == [
        ("trapping", True, False),
        ("variance", True, False),
        ("mean", True, False),
        ("laws", 1, 0),
    ]
    assert [each.value for each in found] == pytest.approx([4 / 3, 8 / 5, 2, 8 / 3], abs=1e-6)


def test_two_laws_become_one_and_then_none():
    problem = {"losses": [f"{SEXTIC} + x/10", f"{SEXTIC} - x/10"]}
    found = studied(problem, {"eta": [0.3, 1.2]}, {"gaussian": {}}).thresholds
    laws = [each for each in found if each.what == "laws"]
    assert [(each.below, each.above) for each in laws] == [(2, 1), (1, 0)]
    assert [each.value for each in laws] == pytest.approx([0.4118838288, 1.0954167075], abs=1e-6)


def test_changes_that_undo_each_other_are_found():
    # At eta = 0.1 the trap is bounded exactly while |b| < 1.
    found = studied({"losses": quadratic("b")}, {"b": [-1.5, 1.7]}, {"gaussian": {}}).thresholds
    assert [each[2:] for each in found] == [("trapping", False, True), ("trapping", True, False)]
    assert [each.value for each in found] == pytest.approx([-1, 1], abs=1e-6)


def test_the_reference_is_refined_until_small_errors_show():
    solvers = {"ulam": {}} | {label: {} for label, _ in RATES}
    found = studied({"losses": quadratic(0.5)}, {"eta": [0.1, 0.025, 0.00625]}, solvers)
    slopes = {(each.solver, each.measure): each.slope for each in found.slopes}
    for (label, measure), errors in RATES.items():
        assert found.values(measure, label) == pytest.approx(errors, rel=0.01)
        slope = np.log(errors[0] / errors[2]) / np.log(16)
        assert slopes[label, measure] == pytest.approx(slope, abs=0.01)


def test_a_grid_is_measured_against_the_exact_law_or_a_finer_grid():
    vary = {"solvers.ulam.cells": [64, 256, 1024]}
    chaos = studied({"maps": ["4*x*(1-x)"], "domain": [0, 1]}, vary, {"ulam": {}})
    assert set(chaos["reference"]) == {"exact (arcsine)"}
    assert {each.measure: each.slope for each in chaos.slopes}["ks"] == pytest.approx(
        -0.5, abs=0.05
    )
    smooth = studied({"losses": quadratic(0.5)}, vary, {"ulam": {}})
    assert smooth["solver"].tolist() == ["ulam"] * 3
    assert {each.measure: each.slope for each in smooth.slopes}["w1"] == pytest.approx(-2, abs=0.15)
    own = studied({"losses": quadratic(0.5)}, vary, {"ulam": {}}, reference="ulam")
    assert np.isnan(own["ks"]).all()
    assert not own.slopes
