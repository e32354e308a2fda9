"""Each check passes on a plain simulation, and fails once that law is made wrong."""

from dataclasses import replace

import numpy as np
import pytest
from space_support import CONTRACTING, LEAST_SQUARES, TWO_WELLS, load, regression, simulate

import sgdtui
from sgdtui import checks
from sgdtui.checks.space import gradients
from sgdtui.result import Solution
from sgdtui.solvers.space.points import points_law
from sgdtui.solvers.task import Task
from sgdtui.theory.space.survey import Space


def sampled(problem, eta, count, **more):
    solver = load(problem, eta, {"particles": {"count": count}}, **more).solvers["particles"]
    return Task(Space(solver.problem), solver.settings, {})


def answer(task, x):
    return checks.Answer(task, Solution(laws=(points_law(task, x, True, 0.0),)))


def verdicts(task, x):
    return {check.name: check.status for check in checks.check_laws("", *answer(task, x))}


def failed(task, x):
    return {name for name, status in verdicts(task, x).items() if status == "fail"}


def widened(x, factor):
    return x + (factor - 1) * (x - x.mean(axis=1, keepdims=True))


@pytest.mark.parametrize(
    ("losses", "start", "passed"),
    [(LEAST_SQUARES, [0.5, 0], 3), (CONTRACTING, [0, 0], 4), (TWO_WELLS, [1, 0], 3)],
)
def test_in_the_plane(losses, start, passed):
    task = sampled(losses, 0.05, 8192)
    x = simulate(task.problem, start, 120, 8192)
    assert list(verdicts(task, x).values()).count("pass") == passed
    assert not failed(task, x)
    assert "expected-value" in failed(task, x + np.array([[0], [0.1 * x[1].std()]]))
    assert "second-identity" in failed(task, widened(x, 1.15))
    assert ("moments" in failed(task, widened(x, 1.15))) == (losses is not TWO_WELLS)
    x[1, 0] += 5
    assert ("support-bound" in failed(task, x)) == (losses is not LEAST_SQUARES)


def test_with_64_weights():
    problem, design, targets = regression(2000, 64)
    task, random = sampled(problem, 0.01, 4096), np.random.default_rng(2)
    theory = task.survey.theory
    x = random.multivariate_normal(theory.mean, 2 * theory.covariance, 4096)
    for _ in range(500):
        rows = random.integers(2000, size=4096)
        a = design[rows]
        x -= a * (0.02 * (np.einsum("md,md->m", a, x) - targets[rows]))[:, None]
    x = x.T
    assert sorted(verdicts(task, x).values()) == ["n/a", "pass", "pass", "pass"]
    assert failed(task, widened(x, 1.15)) == {"second-identity", "moments"}
    moved = x.copy()
    moved[37] += 0.25 * x[37].std()
    (check,) = (
        c for c in checks.check_laws("", *answer(task, moved)) if c.name == "expected-value"
    )
    assert (check.status, check.message.split()[-1]) == ("fail", "w37")
    for other, status in ((x[:, ::2], "pass"), (moved + 2 * (moved - x), "fail")):
        answers = {"one": answer(task, x), "other": answer(task, other)}
        found = checks.compare({label: pair[1] for label, pair in answers.items()})
        assert checks.check_all(answers, *found)[-1].status == status


@pytest.mark.parametrize(
    "more",
    [
        {"batch": 2},
        {"batch": "group", "loss": "log(cosh(model - target))"},
        {"features": [], "model": "tanh(w0*c0 + w1)*w2", "variables": ["w0", "w1", "w2"]},
        {"data": None},
    ],
)
def test_drawn_rows_estimate_the_gradients_without_bias(more, monkeypatch):
    problem = regression(21, 3)[0] | more if more.get("data", 1) else [*TWO_WELLS, "cos(x*y)"]
    space = Space(load(problem, 0.01).problem)
    point = np.linspace(0.5, 1, space.problem.dimension)
    x, estimator = np.tile(point[:, None], 20_000), gradients.Gradients(space, point - 0.3, 1)
    exact = np.append(*estimator(x[:, :1]))
    monkeypatch.setattr(gradients, "_EXACT", 0)
    drawn = np.vstack(estimator(x))
    assert (np.abs(drawn.mean(axis=1) - exact) < 5 * drawn.std(axis=1) / 20_000**0.5).all()


def test_too_few_runs_give_no_verdict():
    task = sampled(LEAST_SQUARES, 0.05, 50)
    assert set(verdicts(task, simulate(task.problem, [0.5, 0], 60, 50)).values()) == {"n/a"}


def test_a_grid_law_with_the_wrong_correlation_fails():
    session = load(LEAST_SQUARES, 0.05, {"ulam": {}})
    solution = sgdtui.run(session).solvers["ulam"]
    task = Task(Space(session.problem), session.solvers["ulam"].settings, {})
    (law,) = solution.laws
    wrong = replace(law, covariance=law.covariance * [[1, -1], [-1, 1]])
    for each, status in ((law, "pass"), (wrong, "fail")):
        *_, moments = checks.check_laws("", task, replace(solution, laws=(each,)))
        assert moments.status == status
