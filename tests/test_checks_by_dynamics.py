"""Each dynamics is held to its own theory: right laws pass, and altered ones fail."""

from dataclasses import replace

import numpy as np
import pytest
from support import double_well, quadratic, session

import sgdtui
from sgdtui import checks
from sgdtui.law import Marginal
from sgdtui.solvers.measure import grid_law
from sgdtui.solvers.task import Task
from sgdtui.theory.survey import survey
from sgdtui.theory.variants import survey_under

RUNS = {"count": 20_000}
BOTH = {"expected-value", "second-identity"}
UNEVEN = ["exp(x) - x/2", "cosh(2*x - 1)"]
CASES = [
    ("process-grid", {}, quadratic(0.5), 1, BOTH | {"moments", "support-bound"}),
    ("process-grid", {}, double_well(0.1, 0.6), 0.5, BOTH | {"support-bound"}),
    ("process-grid", {}, UNEVEN, 1, BOTH | {"support-bound"}),
    ("process-grid", {}, [*UNEVEN, "x^2"], 1, {"support-bound"}),
    ("gibbs", {"temperature": 0.3}, UNEVEN, 1, BOTH),
    ("sgld", RUNS, quadratic(0.5), 0.4, BOTH | {"moments"}),
    ("ula", RUNS, quadratic(0.5), 0.8, BOTH | {"moments"}),
    ("sgld-process", RUNS, quadratic(0.5), 1, BOTH | {"moments"}),
    (
        "sgld-process",
        {"count": 4000},
        ["log(cosh(x)) + x^2/2 + x", "log(cosh(x)) + x^2/2 - x"],
        1,
        BOTH,
    ),
    ("particles", RUNS | {"momentum": 0.5}, quadratic(0), 0.3, {"expected-value", "moments"}),
    ("particles", RUNS | {"sampling": "reshuffle"}, quadratic(0.5), 0.3, {"support-bound"}),
    (
        "particles",
        RUNS | {"schedule": "eta/(1 + t)", "steps": 400},
        quadratic(0.5),
        0.5,
        {"expected-value"},
    ),
]


def task_of(made, label):
    solver = made.solvers[label]
    surveyed = survey_under(survey(made.problem), solver.dynamics)
    return Task(surveyed, solver.settings, checks.statistics(surveyed), dynamics=solver.dynamics)


@pytest.mark.parametrize(("method", "settings", "losses", "eta", "applying"), CASES)
def test_the_checks_that_apply_pass_and_can_fail(method, settings, losses, eta, applying):
    made = session(losses, eta, {method: settings})
    result = sgdtui.run(made)
    statuses = {check.name: check.status for check in result.checks}
    assert {"expected-value", "support-bound"} <= statuses.keys()
    assert statuses == {name: "pass" if name in applying else "n/a" for name in statuses}

    task, solution = task_of(made, method), result.solvers[method]
    right = solution.laws[0].marginals[0]
    wrong = Marginal(1.2 * right.edges + 2, right.mass)
    law = grid_law(task, wrong, np.zeros(len(wrong.mass)), wrong.edges[[0, -1]])
    found = checks.check_laws(method, task, replace(solution, laws=(law,)))
    assert {check.name for check in found if check.status == "fail"} == applying


@pytest.mark.parametrize("method", ["particles", "process"])
def test_a_sample_that_never_drew_a_rare_loss_is_not_blamed(method):
    losses = [*quadratic(0), "(x - 1e4)^2/2"]
    made = session(losses, 0.1, {method: {"count": 10_000}}, probabilities=[1, 1, 1e-8])
    assert {check.status for check in sgdtui.run(made).checks} == {"pass"}


@pytest.mark.parametrize(("shift", "status"), [(0, "pass"), (1e-3, "fail")])
def test_agreement_stays_sharp_where_half_the_mass_is_in_a_spike(shift, status):
    made = session(["500*(x - 1)^2", "(x + 1)^2/2"], 10, {"process-grid": {}, "exact": {}})
    answers = {}
    for label, solution in sgdtui.run(made).solvers.items():
        (law,), away = solution.laws, shift * (label == "exact")
        assert law.cdf_error > 0.4
        moved = Marginal(law.marginals[0].edges + away, law.marginals[0].mass)
        laws = (replace(law, marginals=(moved,)),)
        answers[label] = checks.Answer(task_of(made, label), replace(solution, laws=laws))
    compared = checks.compare({label: pair[1] for label, pair in answers.items()})
    assert checks.check_all(answers, *compared)[-1][:4] == ("agreement", "exact", None, status)


def test_agreement_is_decided_only_within_one_dynamics():
    solvers = {"ulam": {}, "process-grid": {}, "process": RUNS, "gibbs": {}}
    result = sgdtui.run(session(quadratic(0.5), 0.5, solvers))
    found = {check.solver: check for check in result.checks if check.name == "agreement"}
    assert [check.status for check in found.values()] == ["deviates", "pass", "deviates"]
    assert found["process"].message.endswith("process-grid")


def test_a_descent_that_swings_for_ever_is_not_held_to_the_moments_of_a_point():
    result = sgdtui.run(session(["x^2"], 1, {"gd": {}}, start=1))  # the step is x ← −x
    assert result.solvers["gd"].laws[0].covariance[0, 0] == 1
    assert {check.name: check.status for check in result.checks}["moments"] == "n/a"


def test_a_point_on_the_minimiser_to_rounding_meets_the_second_identity():
    losses = ["(x - 0.3)^2", "2*(x - 1)^2", "2*relu(x - 1)^2"]
    result = sgdtui.run(session(losses, 0.5, {"gd": {}}))
    assert {check.name: check.status for check in result.checks}["second-identity"] == "pass"
