"""The quick ways through many rows give what going through every row gives."""

import numpy as np
import pytest

import sgdtui
from sgdtui.problem import model
from sgdtui.problem.envelope import envelope
from sgdtui.problem.panels import by_panels
from sgdtui.problem.steps import Steps
from sgdtui.theory import scan
from sgdtui.theory.survey import survey

RANDOM = np.random.default_rng(5)
T = RANDOM.uniform(0.5, 1.5, 200)
TABLE = {"t": T, "y": 2 * T + RANDOM.normal(size=200), "g": RANDOM.integers(0, 40, 200)}
CASES = {
    "squares": {},
    "far away": {"target": "y + 1e6*t"},
    "no noise": {"target": "2*t"},
    "equal rows": {"model": "w*(1 + step(t - 1))", "target": "sign(y - 2)"},
    "minibatches": {"batch": "g"},
    "two wells": {"model": "w^2*t", "target": "abs(y) + 1"},
    "logistic": {"loss": "softplus(-sign(target - 2)*model)", "penalty": "w^2/10"},
    "logistic minibatches": {"loss": "softplus(-sign(target - 2)*model)", "batch": "g"},
    "kinks": {"loss": "abs(model - target)", "penalty": "w^2/10"},
}


def problem(table=TABLE, **keys):
    typed = {"data": table, "model": "w*t", "target": "y"} | keys
    return sgdtui.load({"problem": typed, "parameters": {"eta": 0.005}}).problem


@pytest.mark.parametrize("case", CASES)
def test_statistics_are_those_of_all_the_rows(case):
    quick = problem(**CASES[case])
    x = np.linspace(-3, 4, 301) + (1e6 if case == "far away" else 0)
    p, g = quick.probabilities, quick.gradients(x)
    close = {"rtol": 1e-8 if case == "far away" else 1e-11, "atol": 1e-12}
    np.testing.assert_allclose(quick.crowd.extremes(x), [g.min(0), g.max(0), p @ g], **close)
    np.testing.assert_allclose(quick.noise(x), p @ (g - p @ g) ** 2, **close)
    np.testing.assert_allclose(quick.mean_loss(x), p @ quick.losses(x), **close)
    np.testing.assert_allclose(quick.mean_curvature(x), p @ quick.curvatures(x), **close)


@pytest.mark.parametrize("case", CASES)
def test_the_theory_is_that_of_all_the_rows(case, monkeypatch):
    quick = survey(problem(**CASES[case])).theory
    monkeypatch.setattr(model, "FEWEST", 10**9)
    slow = survey(problem(TABLE | {"unused": T}, **CASES[case])).theory
    assert slow.problem.crowd is None
    assert quick.summary == slow.summary
    np.testing.assert_allclose(quick.minimisers, slow.minimisers, rtol=1e-12)
    np.testing.assert_allclose(quick.traps, slow.traps, rtol=1e-9)


def test_interpolated_means_and_a_thinned_scan_change_nothing():
    t = np.random.default_rng(2).normal(size=9000)
    sides = np.sign(t + np.sin(50 * t))
    many = problem({"t": t, "y": sides}, loss="softplus(-target*model)")
    x = np.linspace(1, 4, 400)
    g = -(t * sides)[:, None] / (1 + np.exp(np.outer(t * sides, x)))
    np.testing.assert_allclose(many.mean_gradient(x), g.mean(axis=0), rtol=1e-10)
    np.testing.assert_allclose(many.noise(x), g.var(axis=0), rtol=1e-11)
    ((lowest,),) = survey(many).theory.minimisers
    assert abs(np.mean(t * sides / (1 + np.exp(t * sides * lowest)))) < 1e-15


def test_equal_rows_are_one_step_but_remain_losses():
    repeated = problem({"t": [1] * 1000, "y": [1, 1, 1, -1] * 250}, batch=32)
    steps = Steps(repeated, 0.0, 32, merged=True)
    assert (repeated.size, steps.count, steps.complete) == (1000, 33, True)
    g = steps.gradients(np.zeros(1))[:, 0]
    assert steps.weights @ g == pytest.approx(-1)
    assert steps.weights @ (g + 1) ** 2 == pytest.approx(3 / 32)


def test_sampled_batches_have_the_noise_of_a_batch():
    batched = problem(batch=4)
    steps, x = Steps(batched, 0.0, 4), np.array([0.0, 2.0])
    assert not steps.complete
    np.testing.assert_allclose(steps.gradients(x).var(axis=0), batched.noise(x), rtol=0.1)


@pytest.mark.parametrize("kind", ["cloud", "parabola", "pencil", "parallel", "grid"])
def test_the_envelope_is_the_highest_line(kind):
    a, b = np.random.default_rng(1).normal(size=(2, 3000))
    slopes, heights = {
        "cloud": (a, b),
        "parabola": (a, -(a**2)),
        "pencil": (a, 0.3 * a),
        "parallel": (0 * a, b),
        "grid": (a.round(), b.round()),
    }[kind]
    x = np.sinh(np.linspace(-20, 20, 501))
    top = envelope(heights, slopes).highest(x)
    expected = (heights + np.outer(x, slopes)).max(axis=1)
    np.testing.assert_allclose(heights[top] + slopes[top] * x, expected, rtol=1e-13)


@pytest.mark.parametrize("exact", [np.tanh, np.exp, np.abs, lambda x: np.sin(40 * x) + 2])
def test_panels_match_to_rounding_with_far_fewer_values(exact):
    x, asked = np.linspace(-7.3, 9.1, 50_000), []
    values = by_panels(lambda points: asked.append(len(points)) or exact(points))(x)
    np.testing.assert_allclose(values, exact(x), rtol=1e-11)
    assert sum(asked) < len(x) / 3


@pytest.mark.parametrize("loss", ["abs(model - target)", "relu(1 - sign(target - 2)*model)"])
def test_leaving_out_inner_kinks_moves_a_trap_by_less_than_the_scans_spacing(loss, monkeypatch):
    full = survey(problem(loss=loss, penalty="w^2/10"))
    monkeypatch.setattr(scan, "_MOST_KINKED", 64)
    thin = survey(problem(TABLE | {"spare": T}, loss=loss, penalty="w^2/10"))
    assert len(thin.land.kinks) < len(full.land.kinks)
    np.testing.assert_allclose(thin.theory.minimisers, full.theory.minimisers, rtol=1e-9)
    ends = full.theory.traps.ravel()
    spacing = np.diff(thin.land.x)[np.searchsorted(thin.land.x, ends) - 1]
    assert (np.abs(thin.theory.traps.ravel() - ends) <= spacing).all()
