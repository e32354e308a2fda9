"""Ulam's method for two variables."""

import numpy as np
import pytest
from scipy.sparse import linalg
from support import session, solve

import sgdtui
from sgdtui.problem.steps import Steps
from sgdtui.solvers.ulam.plane.mesh import Mesh, assemble
from sgdtui.solvers.ulam.work import finished

LEAST_SQUARES = ["(1 - x - 2*y)^2", "x^2", "(1 - 2*x + 3*y)^2"]
XY = {"variables": ["x", "y"]}


def wells(noise):
    """x is a double well of its own, and y follows it."""
    return [f"x^4/4 - x^2/2 + x/50 {sign} {noise}*x + (y {sign} 1)^2/2" for sign in "+-"]


@pytest.mark.parametrize(
    "loss", ["(x + 2*y)^2/5 + x/7", "sin(2*x)*y + y^4/4", "(x^2 + y^2/3)/2 + x/50"]
)
def test_entries_agree_with_sampling(loss):
    steps, cells = Steps(session([loss], 1.0, **XY).problem, 0.0, 1), 24
    edges = np.linspace(-1, 1, cells + 1)
    mesh = Mesh((edges, edges), np.ones((cells, cells), bool))
    chain = finished(assemble(steps, mesh, 2))
    matrix = chain.matrix().toarray()
    np.testing.assert_allclose(matrix.sum(axis=1) + chain.leaks, 1, atol=1e-7)
    inside = np.random.default_rng(0).random((2, 40_000))
    for state in range(0, cells**2, 37):
        corner = np.array([each[state] for each in mesh.cells])
        x, y = steps.images(-1 + (corner[:, None] + inside) * 2 / cells)[:, 0]
        sampled = np.histogram2d(x, y, [edges, edges])[0] / inside.shape[1]
        assert np.abs(mesh.on_grid(matrix[state], 0.0) - sampled).max() < 0.03


@pytest.mark.parametrize(
    ("eta", "exact"),
    [
        (0.01, [0.0010122858103860806, 0.00024837374822726213, 0.0004864944087418739]),
        (0.05, [0.0066424713155594246, 0.0004885587662875275, 0.004466861191864791]),
    ],
)
def test_least_squares(eta, exact):
    made = session(LEAST_SQUARES, eta, {"ulam": {}}, observables={"xy": "x*y"}, **XY)
    result = sgdtui.run(made)
    (law,) = result.solvers["ulam"].laws
    assert result.solvers["ulam"].status == "ok"
    assert np.abs(law.mean - [35 / 62, 3 / 31]).max() <= law.error
    assert law.covariance[np.triu_indices(2)] == pytest.approx(exact, rel=0.01)
    value, error = law.observables["xy"]
    assert abs(value - exact[1] - 35 / 62 * 3 / 31) <= error < 1e-3
    assert not [check for check in result.checks if check.status == "fail"]


def test_a_law_on_the_diagonal_has_the_marginals_of_the_line():
    losses = [f"((x {sign} 1)^2 + (y {sign} 1)^2)/2" for sign in "+-"]
    (law,) = solve("ulam", losses, 0.5, **XY).laws
    assert law.covariance == pytest.approx(np.full((2, 2), 1 / 3), rel=0.01)
    marginal = law.marginals[1]
    uniform = (marginal.edges.clip(-1, 1) + 1) / 2
    assert np.abs(marginal.cumulative - uniform).max() <= law.cdf_error < 0.05


def test_the_sierpinski_triangle():
    losses = ["(x^2 + y^2)/2", "((x - 1)^2 + y^2)/2", "(x^2 + (y - 1)^2)/2"]
    ulam = solve("ulam", losses, 0.5, {"cells": 256}, **XY)
    (law,) = ulam.laws
    assert law.planar.mass.shape == (256, 256)
    assert law.covariance == pytest.approx(np.array([[2, -1], [-1, 2]]) / 27, rel=0.01)
    halves = law.marginals[0].cdf(np.array([0.25, 0.5, 0.75]))
    assert np.abs(halves - [4 / 9, 2 / 3, 8 / 9]).max() <= law.cdf_error


def test_a_variable_without_noise_takes_a_single_value():
    (law,) = solve(
        "ulam", ["((x - 1)^2 + (y - 3)^2)/2", "((x + 1)^2 + (y - 3)^2)/2"], 0.1, **XY
    ).laws
    assert law.marginals[1].edges == pytest.approx([3, 3])
    assert law.covariance[0, 0] == pytest.approx(1 / 19, rel=0.01)


@pytest.mark.parametrize(("noise", "eta", "count"), [(0.1, 0.1, 2), (0.8, 0.1, 1)])
def test_a_separable_problem_agrees_with_the_line(noise, eta, count):
    plane = solve("ulam", wells(noise), eta, start=[0.03, 0], **XY)
    line = solve("ulam", [loss.partition(" + (y")[0] for loss in wells(noise)], eta, start=0.03)
    assert len(plane.laws) == len(line.laws) == count
    for ours, theirs in zip(plane.laws, line.laws, strict=True):
        assert abs(ours.mean[0] - theirs.mean[0]) <= ours.error
        assert ours.covariance[0, 0] == pytest.approx(theirs.covariance[0, 0], rel=0.02)
        assert ours.weight == pytest.approx(theirs.weight, abs=0.01)


def test_runs_that_escape_leave_no_law():
    line = ["x^3/3 - x + 3*x", "x^3/3 - x - 3*x"]
    plane = solve("ulam", [f"{loss} + (y - {k})^2" for k, loss in enumerate(line)], 0.1, **XY)
    assert plane.status == "no-law"
    assert plane.escape_rate == pytest.approx(solve("ulam", line, 0.1).escape_rate, rel=0.1)


def test_a_domain_that_cuts_the_law_says_so():
    settings = {"cells": 64, "domain": [[0.5, 0.7], [0, 0.2]]}
    ulam = solve("ulam", LEAST_SQUARES, 0.05, settings, **XY)
    assert ulam.status == "unconverged"
    assert ulam.escape_rate > 0.01


def test_a_single_loss_gives_one_atom():
    (law,) = solve("ulam", ["0.7*(x - 1.3*y + 0.3)^2 + (x - 0.48)^2"], 0.1, **XY).laws
    assert law.mean == pytest.approx([0.48, 0.6], abs=1e-8)
    assert not law.covariance.any()


@pytest.mark.parametrize(
    ("losses", "eta"),
    [
        (LEAST_SQUARES, 1e-3),
        (["(x + y - 1)^2", "(x + 1.1*y + 1)^2", "(x + 0.9*y)^2"], 0.1),
        (["(x - 1)^2 + 200*(y - x/50)^2", "(x + 1)^2 + 200*(y - 1)^2", "x^2 + 200*y^2"], 1e-3),
    ],
)
def test_a_slow_chain_has_the_law_that_a_sparse_solver_finds(losses, eta):
    made = session(losses, eta, {"ulam": {"cells": 96}}, **XY)
    planar = sgdtui.run(made).solvers["ulam"].laws[0].planar
    mesh = Mesh(planar.edges, np.ones((96, 96), bool))
    matrix = finished(assemble(Steps(made.problem, 0.0, 1), mesh, 1)).matrix()
    vector = linalg.eigs(matrix.T.tocsc(), 1, sigma=1 + 1e-9, v0=np.ones(96**2))[1][:, 0].real
    assert np.abs(vector / vector.sum() - planar.mass.ravel()).sum() < 1e-6


def test_the_window_does_not_drain_a_well_that_is_rarely_left():
    line = [f"U^4/4 - U^2/2 + (0.003 {sign} 0.6)*U" for sign in "+-"]
    turned = [
        f"{loss} + V^2/2 {sign} V/5".replace("U", "(0.8*x + 0.6*y)").replace("V", "(0.8*y - 0.6*x)")
        for loss, sign in zip(line, "+-", strict=True)
    ]
    (exact,) = solve("ulam", [loss.replace("U", "x") for loss in line], 0.03).laws
    (law,) = solve("ulam", turned, 0.03, {"cells": 512}, **XY).laws
    assert law.mean[0] == pytest.approx(0.8 * exact.mean[0], abs=0.03)


def test_steps_that_no_grid_resolves_are_refused_at_once():
    assert solve("ulam", LEAST_SQUARES, 1e-7, **XY).status == "not-applicable"


def test_a_law_far_from_the_origin_keeps_its_spread():
    losses = [loss.replace("x", "(x - 1e9)") for loss in LEAST_SQUARES]
    (law,) = solve("ulam", losses, 0.05, **XY).laws
    assert law.covariance[0, 0] == pytest.approx(0.00664247, rel=0.01)


@pytest.mark.parametrize(
    ("losses", "declined"),
    [
        (["abs(x + y - 1)", "abs(x - y)", "abs(x + 1)", "abs(y - 0.5)"], True),
        (["abs(x - 1) + y^2", "2*abs(x + 1) + (y - 1)^2"], True),
        (["abs(x + y - 1) + x^2 + y^2", "abs(x - y) + x^2 + y^2"], False),
        (["abs(x + y)", "sqrt(2)*abs(x - y - 1)", "abs(x/pi + y*sqrt(3) - 1)"], False),
    ],
)
def test_a_lattice_that_cells_would_smear_is_declined(losses, declined):
    problem = {"losses": losses, "variables": ["x", "y"]}
    solvers = {"ulam": {"cells": 32}}
    made = sgdtui.load({"problem": problem, "parameters": {"eta": 0.13}, "solvers": solvers})
    ulam = sgdtui.run(made).solvers["ulam"]
    assert ("multiple of 0.13" in ulam.message, bool(ulam.laws)) == (declined, not declined)
