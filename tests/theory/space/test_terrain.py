import numpy as np
import pytest
from space_support import CONTRACTING, TWO_WELLS, regression, space

RIDGE = ["softplus(x + y) + 0.1*(x^2 + y^2)", "softplus(x - 2*y) + cos(x*y) + 0.1*(x^2 + y^2)"]


@pytest.mark.parametrize(
    ("losses", "expected", "accuracy"),
    [
        (["(1 - x)^2", "100*(y - x^2)^2"], [[1, 1]], 1e-9),
        (["(x^2 - 1)^2", "(y - 2*x)^2"], [[-1, -2], [1, 2]], 1e-9),
        (["(x - 1000)^2 + (x - y)^4", "(y - 1001)^2"], [[1000.25, 1000.75]], 1e-8),
        (["abs(x + y - 1)", "abs(x - 2*y)", "abs(x + 3*y - 2)"], [[0.8, 0.4]], 1e-8),
        (["abs(x - 1) + y^2", "2*abs(x + 1) + (y - 1)^2"], [[-1, 0.5]], 1e-6),
        (["abs(y) + 0.01*(x - 3)^2", "3*abs(y - 2) + 0.01*x^2"], [[1.5, 2]], 1e-6),
        (["(x + y - 1)^4", "(x - y)^4"], [[0.5, 0.5]], 1e-3),
        (["x*y - log(x)", "y^2/2 - 2*log(y)"], [[1, 1]], 1e-9),
        (["softplus(x + y)", "softplus(x - y)"], np.empty((0, 2)), 0),
        (["x^3 + (x - y)^2"], np.empty((0, 2)), 0),
    ],
)
def test_minimisers(losses, expected, accuracy):
    theory = space(losses, 0.001).theory
    assert theory.minimisers == pytest.approx(np.array(expected), abs=accuracy)
    assert not theory.flat


@pytest.mark.parametrize(
    "losses",
    [
        ["abs(x - 1) + y^2", "abs(x + 1) + (y - 1)^2"],
        ["abs(x - 1) + abs(y)", "abs(x + 1) + 2*abs(y - 1)"],
        ["abs(x + y - 1)", "2*abs(x + y + 1)"],
    ],
)
def test_kinks_can_leave_a_continuum(losses):
    theory = space(losses, 0.001).theory
    assert theory.flat
    assert not len(theory.minimisers)


def test_the_minimisers_of_a_network_are_a_continuum():
    units = " + ".join(f"a{k}*sigmoid(b{k}*t + c{k})" for k in range(3))
    names = [f"{letter}{k}" for k in range(3) for letter in "abc"]
    data = {"t": [-1, 0, 1], "y": [1, 0, 1]}
    found = space({"data": data, "model": units, "variables": names, "target": "y"}, 0.01)
    assert (found.theory.flat, len(found.theory.minimisers), found.has_law) == (6, 0, None)
    assert "continuum" in found.theory.summary
    assert found.problem.losses(found.theory.start[0].mean(axis=1)[:, None]).max() < 1e-12


def _logistic():
    problem, _, targets = regression(30, 3)
    problem["data"]["y"] = np.sign(targets)
    return problem | {"loss": "softplus(-model*target)", "penalty": "0.1*(w0^2 + w1^2 + w2^2)"}


@pytest.mark.parametrize(
    ("problem", "eta", "count"),
    [
        (TWO_WELLS, 0.1, 2),
        (["(x^2 - 1)^2 + x + (y - 1)^2", "(x^2 - 1)^2 - x + (y + 1)^2"], 0.02, 2),
        ([RIDGE[0], RIDGE[1].replace("x*y", "x + y")], 0.1, 1),
        ([RIDGE[0], RIDGE[1].replace("x*y", "x + y")], 7.0, 1),
        (_logistic(), 0.5, 1),
    ],
)
def test_no_step_leaves_a_box(problem, eta, count):
    found, random = space(problem, eta), np.random.default_rng(0)
    assert found.has_law
    assert len(found.theory.traps) == count
    for box in found.theory.traps:
        shares = random.uniform(-0.2, 1.2, (len(box), 5000)).clip(0, 1)
        x = box[:, :1] + np.diff(box) * shares
        images = x[:, None] - eta * found.problem.partials(x)
        assert (images.min(axis=(1, 2)) >= box[:, 0] - 1e-12).all()
        assert (images.max(axis=(1, 2)) <= box[:, 1] + 1e-12).all()


@pytest.mark.parametrize("eta", [0.1, 0.45])
def test_no_step_leaves_the_ball(eta):
    found, angles = space(CONTRACTING, eta), np.linspace(0, 7, 500)
    centre, radius = found.theory.ball
    x = centre[:, None] + radius * np.array([np.cos(angles), np.sin(angles)])
    images = (x - centre[:, None])[:, None] - eta * found.problem.partials(x)
    assert radius < 5
    assert np.linalg.norm(images, axis=0).max() <= radius * (1 + 1e-12)


@pytest.mark.parametrize("losses", [RIDGE, ["(x*y - 1)^2", "(x*y - 2)^2"]])
def test_no_law_is_claimed_without_grounds(losses):
    found = space(losses, 3.0)
    assert found.has_law is None
    assert np.isinf(found.theory.traps).all()


def test_a_new_step_size_keeps_the_search():
    assert space(TWO_WELLS, 0.1).terrain is space(TWO_WELLS, 0.2).terrain
    assert (
        space(["eta*x^2 + (y - x)^2"], 0.1).terrain is not space(["eta*x^2 + (y - x)^2"], 1).terrain
    )


@pytest.mark.parametrize("unit", [1, 1000])
def test_the_plateau_of_a_decay_is_no_minimiser(unit):
    t = np.linspace(0, 5, 30) * unit
    data = {"t": t, "s": 3 * unit * np.exp(-0.7 * t / unit)}
    problem = {"data": data, "model": "a*exp(-k*t)", "variables": ["a", "k"], "target": "s"}
    theory = space(problem, 1e-14).theory
    assert not theory.flat
    assert theory.minimisers == pytest.approx(np.array([[3 * unit, 0.7 / unit]]))


def test_wells_far_from_the_origin_are_told_apart():
    theory = space(["((x - 1e4)^2 - 1)^2 + (y - x)^2"], 0.01).theory
    assert theory.minimisers - 1e4 == pytest.approx(np.array([[-1, -1], [1, 1]]))


@pytest.mark.parametrize("loss", ["(x + y)^4 + (x - y)^2", "1e8*(x - y)^2 + (x + y)^4"])
def test_a_flat_valley_has_one_minimiser(loss):
    assert len(space([loss], 1e-9).theory.minimisers) == 1


def test_a_feature_that_separates_some_rows_leaves_no_minimiser():
    theory = space(["softplus(x)", "softplus(-x)", "softplus(x - y)"], 0.1).theory
    assert not theory.flat
    assert not len(theory.minimisers)
