import math

import numpy as np
import pytest
from space_support import CONTRACTING, LEAST_SQUARES, regression, simulate, space
from support import quadratic, session

from sgdtui.problem.dynamics import Dynamics
from sgdtui.theory.survey import survey


@pytest.mark.parametrize(
    ("eta", "entries", "divisor"),
    [
        (0.01, [485928575, 4 * 29806775, 4 * 58383100], 480031005092),
        (0.05, [9940075, 4 * 182775, 4 * 1671100], 1496442292),
    ],
)
def test_the_three_point_least_squares_problem(eta, entries, divisor):
    theory = space(LEAST_SQUARES, eta).theory
    assert theory.minimisers[0] == pytest.approx([35 / 62, 3 / 31], rel=1e-14)
    assert theory.mean == pytest.approx([35 / 62, 3 / 31], rel=1e-14)
    found = theory.covariance[[0, 0, 1], [0, 1, 1]]
    assert found == pytest.approx(np.array(entries) / divisor, rel=1e-12)
    assert theory.largest_eta == pytest.approx(0.08432338965099931, rel=1e-12)


@pytest.mark.parametrize("more", [{}, {"batch": 3}, {"batch": "group"}, {"penalty": "(w0 - w1)^2"}])
def test_data_problems_against_the_dense_equations(more):
    problem, design, targets = regression(40, 5)
    hessians = 2 * design[:, :, None] * design[:, None]
    offsets = -2 * design * targets[:, None]
    if "penalty" in more:
        hessians[:, :2, :2] += [[2, -2], [-2, 2]]
    if more.get("batch") == "group":
        hessians, offsets = (
            np.array([each[k::7].mean(axis=0) for k in range(7)]) for each in (hessians, offsets)
        )
    batch, h, eye = 3 if more.get("batch") == 3 else 1, hessians.mean(axis=0), np.eye(5)
    centre = np.linalg.solve(h, -offsets.mean(axis=0))
    g = hessians @ centre + offsets
    square = np.mean([np.kron(each, each) for each in hessians], axis=0)
    square = square / batch + np.kron(h, h) * (1 - 1 / batch)
    linear, eta = np.kron(h, eye) + np.kron(eye, h), 0.05
    expected = np.linalg.solve(linear - eta * square, eta * (g.T @ g).ravel() / len(g) / batch)
    theory = space(problem, eta, **more).theory
    assert theory.mean == pytest.approx(centre, rel=1e-11)
    assert theory.covariance.ravel() == pytest.approx(expected, rel=1e-8)
    limit = 1 / np.linalg.eigvals(np.linalg.solve(linear, square)).real.max()
    assert theory.largest_eta == pytest.approx(limit, rel=1e-9)


@pytest.mark.parametrize(
    ("dynamics", "more"),
    [(Dynamics(momentum=0.5), {"momentum": 0.5}), (Dynamics("sgld", 0.05), {"heat": 0.05})],
)
def test_other_dynamics_against_simulation(dynamics, more):
    found = space(LEAST_SQUARES, 0.03, dynamics)
    x = simulate(found.problem, found.theory.mean, 100, **more)
    assert np.cov(x) == pytest.approx(found.theory.covariance, abs=0.05 * np.cov(x).max())


@pytest.mark.parametrize(("factor", "variance"), [(1, 10 / 11), (0.5, 5 / 6)])
def test_the_process_on_the_diagonal(factor, variance):
    losses = [f"{factor}*((x {sign} 1)^2 + (y {sign} 1)^2)" for sign in "+-"]
    theory = space(losses, 10, Dynamics("process")).theory
    assert theory.covariance == pytest.approx(np.full((2, 2), variance), rel=1e-12)
    assert theory.traps == pytest.approx(np.array([[[-1, 1]] * 2]))


def test_the_process_with_unequal_hessians_against_its_exact_flights():
    eta, count, random = 0.5, 40_000, np.random.default_rng(0)
    found = space(CONTRACTING, eta, Dynamics("process"))
    hessians, rests = np.array([[[2, 1], [1, 2]], [[2, 0], [0, 4]]]), [[4 / 3, -2 / 3], [-1, 0]]
    x, ends = np.zeros((count, 2)), []
    for flight in range(32):  # a flight's end has the law of a moment within it
        rates, axes = np.linalg.eigh(hessians[flight % 2])
        left = np.exp(-np.outer(random.exponential(eta, count), rates))
        ends.append(x := rests[flight % 2] + ((x - rests[flight % 2]) @ axes * left) @ axes.T)
    x = np.vstack(ends[-2:])
    assert found.theory.mean == pytest.approx(x.mean(axis=0), abs=0.01)
    assert np.abs(found.theory.mean - found.theory.minimisers[0]).max() > 0.02
    assert found.theory.covariance == pytest.approx(np.cov(x.T), abs=0.01)


@pytest.mark.parametrize(("eta", "b"), [(0.3, 2.0), (0.3, 2.6), (0.3, 3.5), (0.5, 2.5)])
def test_a_turned_problem_has_the_exponent_and_tail_of_the_line(eta, b):
    turned = [loss.replace("x", "((x + y)/sqrt(2))") + " + (x - y)^2/2" for loss in quadratic(b)]
    found, line = space(turned, eta), survey(session(quadratic(b), eta).problem).theory
    assert found.has_law is (line.regime != "none")
    assert found.theory.lyapunov == pytest.approx(
        max(line.lyapunov, math.log(1 - 2 * eta + 1e-99)), abs=0.01
    )
    assert found.theory.tail_index == pytest.approx(line.tail_index, rel=0.02, nan_ok=True)
    assert (found.theory.covariance is not None) == (line.tail_index > 2)
    assert (found.theory.mean is not None) == (line.tail_index > 1)


def test_a_direction_that_no_noise_reaches_has_no_tail():
    wild = ["(x + y - 1)^2/4 + 4*(x - y)^2/4", "(x + y + 1)^2/4 - 2*(x - y)^2/4"]
    theory = space(wild, 0.3).theory
    assert theory.largest_eta < 0.3
    assert math.isinf(theory.tail_index)
    assert theory.covariance == pytest.approx(np.full((2, 2), 0.3 / 1.7 / 4))


def test_rank_deficient_least_squares_keeps_its_start():
    problem, design, targets = regression(3, 6)
    start = np.arange(6.0)
    theory = space(problem, 0.05, start=start.tolist()).theory
    assert (theory.flat, theory.regime, len(theory.minimisers)) == (3, "many", 0)
    assert theory.mean == pytest.approx(start + np.linalg.pinv(design) @ (targets - design @ start))
    assert np.abs(theory.covariance).max() < 1e-20


def test_variables_on_very_different_scales_are_not_flat():
    t = np.linspace(1000, 3000, 9)
    problem = {"data": {"t": t, "y": 1 + t * 1e-3 + t**2 * 1e-6}, "target": "y"}
    theory = space(problem | {"features": ["1", "t", "t^2"]}, 1e-15).theory
    assert theory.minimisers[0] == pytest.approx([1, 1e-3, 1e-6], rel=1e-6)


@pytest.mark.parametrize(
    ("losses", "dynamics", "why"),
    [
        (["x*y + x", "x*y - x"], Dynamics(), "no minimum"),
        (["(x + y)^2 + x - y", "(x + y)^2 - x + y"], Dynamics(), "wander"),
        (["(x + y - 1)^2", "(x + y + 1)^2"], Dynamics("gibbs", 1.0), "wander"),
        (LEAST_SQUARES, Dynamics(), "Lyapunov"),
        (["(x - 1)^2 - y^2", "(x + 1)^2"], Dynamics(), "in y"),
    ],
)
def test_no_law_comes_with_its_grounds(losses, dynamics, why):
    theory = space(losses, 0.15, dynamics).theory
    assert (theory.regime, len(theory.traps), theory.mean) == ("none", 0, None)
    assert why in theory.summary


def test_a_rare_steep_loss_sets_the_tail():
    """Along x + y the gain is 23 once in a thousand steps, and otherwise 0.9."""
    losses = ["60*(x + y)^2 + (x - y)^2/4 + x"]
    losses += [f"(x + y)^2/4 + (x - y)^2/4 + {k}*x" for k in range(10)]
    index = space(losses, 0.1, probabilities=[0.001] + [0.0999] * 10).theory.tail_index
    assert index == pytest.approx(1.6128, rel=0.02)


def test_on_the_edge_of_having_a_law_there_is_no_mean():
    assert space(LEAST_SQUARES, 0.088).theory.tail_index < 1
