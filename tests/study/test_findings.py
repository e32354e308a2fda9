"""Thresholds and rates of convergence, against independent values."""

import numpy as np
import pytest
import studying
from support import quadratic

import sgdtui
from sgdtui.export.study_report import study_report
from sgdtui.solvers.ulam.spectrum import Relaxation
from sgdtui.study import thresholds
from sgdtui.study.kinds import Kind, kind_at
from sgdtui.study.tally import Tally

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
    document = {"problem": problem, "solvers": solvers, "parameters": {"eta": 0.1}}
    table["points" if isinstance(vary, list) else "vary"] = vary
    return studying.run(sgdtui.load(document | {"study": table}))


def printed(study):
    tally = Tally.of(study.points.values())
    return " ".join(study_report(study.session, tally, (study.thresholds, study.slopes)).split())


def test_every_threshold_between_two_points_is_found():
    found = studied({"losses": quadratic(0.5)}, {"eta": [3, 0.1]}, {"gaussian": {}}).thresholds
    assert [each[2:5] for each in found] == [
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
    assert [each[2:5] for each in found] == [("trapping", False, True), ("trapping", True, False)]
    assert [each.value for each in found] == pytest.approx([-1, 1], abs=1e-6)


def test_the_reference_is_refined_until_small_errors_show():
    solvers = {"ulam": {}} | {label: {} for label, _ in RATES}
    found = studied({"losses": quadratic(0.5)}, {"eta": [0.1, 0.025, 0.00625]}, solvers)
    slopes = {(each.solver, each.measure): each.slope for each in found.slopes}
    for (label, measure), errors in RATES.items():
        assert found.values(measure, label) == pytest.approx(errors, rel=0.01)
        slope = np.log(errors[0] / errors[2]) / np.log(16)
        assert slopes[label, measure] == pytest.approx(slope, abs=0.01)


def test_a_grid_is_measured_against_the_exact_law_or_a_finer_grid(monkeypatch):
    def no_gap(survey, trap):  # under chaos it takes far longer than the law
        yield
        return Relaxation(np.nan)

    monkeypatch.setattr("sgdtui.solvers.ulam.solver.relaxation", no_gap)
    vary = {"solvers.ulam.cells": [32, 64, 256]}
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


def test_listed_points_may_leave_the_key_out():
    found = studied({"losses": quadratic(0.5)}, [{"eta": 1.5}, {}], {"gaussian": {}})
    assert [each.value for each in found.thresholds] == pytest.approx([4 / 3], abs=1e-6)
    problem = {"losses": quadratic(0.5), "probabilities": [1, 1]}
    assert not studied(problem, [{"problem.probabilities.0": 2}, {}], {"gaussian": {}}).thresholds


def test_the_second_variable_has_thresholds_too():
    losses = [f"{loss} + (y - {y})^2/4" for loss, y in zip(quadratic(0.5), (1, -1), strict=True)]
    problem = {"variables": ["y", "x"], "losses": losses}
    found = studied(problem, {"eta": [1, 3]}, {"gaussian": {}}).thresholds
    assert [each.what for each in found] == ["trapping", "variance", "mean", "laws"]
    assert [each.value for each in found] == pytest.approx([4 / 3, 8 / 5, 2, 8 / 3], abs=1e-6)


def test_theory_says_nothing_that_it_has_only_guessed():
    def kind(losses, eta):
        problem = {"variables": ["x", "y"], "losses": losses}
        return kind_at(sgdtui.load({"problem": problem, "parameters": {"eta": eta}}).problem)

    # The quadratic family along x + y, whose mean ends at eta = 2.
    turned = ["3/8*(x+y)^2 + x + y + (x-y-1)^2/8", "(x+y)^2/8 - x - y + (x-y+1)^2/8"]
    assert kind(turned, 2) == Kind(1, False, None, False)
    assert kind(["(x*y - 1)^2 + x^2", "(x*y - 2)^2 + y^2"], 0.1) is None


def test_a_stretch_too_near_to_call_is_the_error_of_its_threshold(monkeypatch):
    def blurred(problem):
        return Kind(1, False, None if 1.9 < problem.eta < 2.1 else problem.eta < 2, False)

    monkeypatch.setattr(thresholds, "kind_at", blurred)
    found = studied({"losses": quadratic(0.5)}, {"eta": [1.7, 2.5]}, {"gaussian": {}})
    assert [each[1:] for each in found.thresholds] == [
        (pytest.approx(2, abs=0.005), "mean", True, False, pytest.approx(0.1, abs=0.005))
    ]
    assert "± 0.1" in printed(found)


def test_the_summary_says_why_a_slope_is_missing_and_whose_the_thresholds_are():
    solvers = {"ulam": {"cells": 64}, "twin": {"method": "ulam", "cells": 65}, "exact": {}}
    text = printed(studied({"losses": quadratic(0.5)}, {"eta": [0.1, 0.2]}, solvers))
    assert "twin: no slope, since its distance from the reference is lost" in text
    assert "exact: no slope, since it has a finished law to compare at under two" in text
    assert "ulam: no slope" not in text
    text = printed(studied({"losses": quadratic(0.5)}, {"eta": [1.2, 1.4]}, {"gd": {}}))
    assert "The thresholds are plain SGD's. Those of gd may" in text
