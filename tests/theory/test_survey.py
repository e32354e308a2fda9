import math

import numpy as np
import pytest
from support import known, quadratic, session

from sgdtui.theory import affine
from sgdtui.theory.survey import survey

INF = math.inf


def theory(losses, eta, **problem):
    return survey(session(losses, eta, **problem).problem).theory


def traps(losses, eta, **problem):
    return theory(losses, eta, **problem).traps[:, 0]


@pytest.mark.parametrize("case", known("hull", "trapping_intervals"))
def test_known_traps(case):
    expected = case.get("trapping_intervals") or [case["hull"]]
    np.testing.assert_allclose(traps(case["f"], case["eta"]), expected, atol=1e-9)


@pytest.mark.parametrize("case", known("lyapunov"))
def test_known_exponents_and_moments(case):
    found = survey(session(case["f"], case["eta"]).problem)
    assert found.theory.lyapunov == pytest.approx(case["lyapunov"], abs=1e-12)
    assert bool(found.traps) == case["has_stationary_law"]
    if found.traps:
        assert found.theory.tail_index == pytest.approx(case["tail_index"], rel=1e-10)
        moments = affine.moments(found.steps.weights, *found.steps.affine, 4)[1:]
        assert [m for m in moments if not math.isnan(m)] == pytest.approx(
            case["moments"], abs=1e-12
        )


@pytest.mark.parametrize("seed", range(40))
def test_traps_of_the_quadratic_family_follow_the_closed_form(seed):
    random = np.random.default_rng(seed)
    b, eta = random.uniform(0, 1.5), random.uniform(0.01, 1.9)
    first, second = 1 - eta * (1 + b), 1 - eta * (1 - b)
    if math.log(abs(first * second)) >= 0:
        expected = np.empty((0, 2))
    elif first >= 0:
        expected = [[-1 / (1 + b), 1 / (1 - b) if b < 1 else INF]]
    elif b < 1 and first >= -1 and second >= 0:
        expected = [[(1 - 2 * eta) / (1 - b), 1 / (1 - b)]]
    elif b < 1 and first >= -1:
        expected = np.array([[first - 1, 1 - second]]) * eta / (1 - first * second)
    else:
        expected = [[-INF, INF]]
    np.testing.assert_allclose(traps(quadratic(b), eta), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("losses", "eta", "expected"),
    [
        (["abs(x-1)", "abs(x+1)"], 0.1, [[-1.1, 1.1]]),
        (["log(cosh(x-1))", "log(cosh(x+1))"], 0.3, [[-1, 1]]),
        (["x - log(x)", "2*x - log(x)"], 0.1, [[0.5, 1]]),
        (["exp(x) - x", "exp(x) - 2*x"], 0.1, [[0, math.log(2)]]),
        (["log(1 + exp(-x))", "log(1 + exp(x))"], 0.5, [[-INF, INF]]),
        (["x^4"], 0.1, [[0, 0]]),
        (["x^2", "-x^2/4"], 0.1, [[0, 0]]),
        (["x^4/4 - x^2/2"], 0.1, [[-1, -1], [1, 1]]),
        (["x^4/4 + x^2/2", "x^4/4 - x^2"], 0.1, [[-(2**0.5), 0], [0, 2**0.5]]),
        (["relu(1 - x)", "relu(x - 2)"], 0.1, [[1, 2]]),
        (quadratic(0), 1.999, [[-1999, 1999]]),
    ],
)
def test_traps_of_awkward_losses(losses, eta, expected):
    np.testing.assert_allclose(traps(losses, eta), expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize(
    ("losses", "eta"),
    [
        (["x", "-x"], 0.1),
        (["x^2", "-2*x^2"], 0.1),
        (["x^2/2"], 2.1),
        (["x - log(x)", "2*x - log(x)"], 1.5),
        (["log(1 + exp(-x))", "log(1 + exp(-2*x))"], 0.5),
        (["x^3/3 + x", "x^3/3 - 3*x"], 0.05),
    ],
)
def test_no_trap_holds_runs_that_leave(losses, eta):
    assert theory(losses, eta).regime == "none"


@pytest.mark.parametrize(("centre", "scale"), [(1e6, 1), (0, 1e-6), (-3e4, 1e3), (5, 1e-3)])
def test_traps_move_and_stretch_with_the_problem(centre, scale):
    def losses(u, size):
        return [f"{size}*({u}^4/4 - {u}^2/2 {sign} {u}/10)" for sign in "+-"]

    moved = traps(losses(f"((x - {centre})/{scale})", scale**2), 0.1)
    np.testing.assert_allclose((moved - centre) / scale, traps(losses("x", 1), 0.1), atol=1e-8)


def test_a_run_narrower_than_the_scan_is_found():
    # x³ − x + c has three zeros only for c < 2/√27, and just below that two of them nearly touch.
    critical = 2 / 27**0.5
    for offset, count in [(-1e-10, 2), (1e-10, 1)]:
        losses = [f"x^4/4 - x^2/2 {sign} {critical + offset!r}*x" for sign in "+-"]
        assert len(traps(losses, 0.05)) == count


def test_a_cycle_that_jumps_over_a_trap_is_a_trap_too():
    # 0 attracts, and so does the two-cycle ±1, at which the slope is 0.
    found = traps(["-x^3*(5 - 3*x^2)/2"], 1, kind="maps")
    assert found[1].tolist() == [0, 0]
    np.testing.assert_allclose(found[0], [-1, 1], atol=0.02)


def test_one_loss_that_ripples_for_ever_leaves_the_wells_finite():
    np.testing.assert_allclose(
        traps(["cos(3*x)", "x^2"], 0.1), [[-math.pi / 3, 0], [0, math.pi / 3]]
    )


def test_endless_wells_need_a_domain():
    losses = ["cos(x) + x/10", "cos(x) - x/10"]
    assert "problem.domain" in theory(losses, 0.1).summary
    centres = traps(losses, 0.1, domain=[0, 12]).mean(axis=1)
    np.testing.assert_allclose(centres, [math.pi, 3 * math.pi])


def test_a_batch_can_tame_a_problem_that_has_no_law():
    slopes = np.array([-1.25, 0.5, 0.5, 2.25])  # of the four equally likely pairs
    found = theory(quadratic(3.5), 0.5, batch=2)
    assert theory(quadratic(3.5), 0.5).regime == "none"
    assert np.mean(np.abs(slopes) ** found.tail_index) == pytest.approx(1)


@pytest.mark.parametrize(
    ("losses", "eta", "regime"),
    [
        (quadratic(0.5), 0.1, "density"),
        (quadratic(0.5), 0.4, "singular"),
        (quadratic(0), 0.75, "cantor"),
        (quadratic(0.5), 2 / 3, "atoms"),
        (quadratic(2.2), 0.4, "heavy-tail"),
        (["x^4/4 - x^2/2 + x/2", "x^4/4 - x^2/2 - x/2"], 0.05, "metastable"),
        (["x^4/4 - x^2/2 + x/9", "x^4/4 - x^2/2 - x/9"], 0.05, "many"),
    ],
)
def test_regimes(losses, eta, regime):
    assert theory(losses, eta).regime == regime


@pytest.mark.parametrize("centre", [0, 1000])
def test_a_gradient_that_rounds_to_zero_does_not_end_a_trap(centre):
    losses = [f"sigmoid(x - {centre})^2", f"(sigmoid(x - {centre}) - 1)^2"]
    assert traps(losses, 0.5).tolist() == [[-INF, INF]]
