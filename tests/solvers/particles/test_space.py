"""The sampled methods with several variables, and on data."""

import numpy as np
import pytest
from scipy.linalg import solve_continuous_lyapunov
from support import session, solve

import sgdtui

XY = {"variables": ["x", "y"]}
THREE_POINTS = ["(1 - x - 2*y)^2", "x^2", "(1 - 2*x + 3*y)^2"]
DESIGN, TARGET = np.array([[1.0, 2], [1, 0], [2, -3]]), np.array([1.0, 0, 1])
MINIMISER = [35 / 62, 3 / 31]
COVARIANCES = {
    0.01: [0.0010122858103860806, 0.00024837374822726213, 0.0004864944087418739],
    0.05: [0.0066424713155594246, 0.0004885587662875275, 0.004466861191864791],
}


def run(method, losses, eta, settings=None, **problem):
    return checked(
        session(losses, eta, {method: {"count": 6000, **(settings or {})}}, **XY, **problem)
    )


def checked(loaded):
    result = sgdtui.run(loaded)
    assert [check for check in result.checks if check.status == "fail"] == []
    (solution,) = result.solvers.values()
    return solution


def assert_moments(solution, mean, covariance):
    (law,) = solution.laws
    assert solution.status == "ok"
    assert (np.abs(law.mean - mean) <= 4.5 * law.mean_error).all()
    assert (np.abs(law.covariance - covariance) <= 4.5 * law.covariance_error).all()
    assert (np.diag(law.covariance_error) < 0.05 * np.diag(covariance)).all()


def squares(design, target):
    models = [" + ".join(f"({a})*w{k}" for k, a in enumerate(row)) for row in design]
    return [f"({model} - ({b}))^2" for model, b in zip(models, target, strict=True)]


def fitted(design, target, eta, settings, **problem):
    columns = {f"u{k}": column.tolist() for k, column in enumerate(design.T)}
    data = columns | {"y": target.tolist(), "part": (np.arange(len(target)) % 3).tolist()}
    problem |= {"data": data, "features": list(columns), "target": "y"}
    return sgdtui.load(
        {
            "problem": problem,
            "parameters": {"eta": eta},
            "solvers": {"runs": {"method": "particles", **settings}},
        }
    )


@pytest.mark.parametrize("eta", COVARIANCES)
def test_least_squares(eta):
    xx, xy, yy = COVARIANCES[eta]
    solution = run("particles", THREE_POINTS, eta, {"count": 100_000})
    assert_moments(solution, MINIMISER, np.array([[xx, xy], [xy, yy]]))
    (law,) = solution.laws
    assert law.sample.shape == (2, 8192)
    x, y = (law.planar.marginal(k).centres - law.mean[k] for k in (0, 1))
    assert x @ law.planar.mass @ y == pytest.approx(law.covariance[0, 1], rel=0.01)


@pytest.mark.parametrize(
    ("weight", "variance", "cdf"),
    [
        (1, 1 / 1.1, [0.43310181, 0.47440066, 0.50469800, 0.51447217]),
        (0.5, 1 / 1.2, [0.37750848, 0.45195785, 0.50885816, 0.52724904]),
    ],
)
def test_the_diagonal_process(weight, variance, cdf):
    losses = [f"{weight}*((x {sign} 1)^2 + (y {sign} 1)^2)" for sign in "-+"]
    solution = run("process", losses, 10, {"count": 40_000}, start=[0.5, -2])
    assert_moments(solution, [0, 0], np.full((2, 2), variance))
    (law,) = solution.laws
    assert np.ptp(law.sample, axis=0).max() < 1e-9
    for marginal in law.marginals:
        assert marginal.cdf(np.array([-0.9, -0.5, 0.1, 0.3])) == pytest.approx(cdf, abs=0.01)


def test_an_integrated_process_is_the_exact_one_turned_round():
    losses = [f"(0.6*x + 0.8*y {sign} 1)^2 + (0.8*x - 0.6*y)^2/2" for sign in "-+"]
    along = np.array([0.6, 0.8])  # here it is a Beta law of shape 1/(2 eta)
    assert_moments(run("process", losses, 1), [0, 0], np.outer(along, along) / 2)


def test_ula_has_the_covariance_of_its_own_step():
    hessian = 2 * DESIGN.T @ DESIGN / 3
    covariance = np.linalg.inv(hessian - 0.05 * hessian @ hessian / 2)
    assert_moments(run("ula", THREE_POINTS, 0.05), MINIMISER, covariance)


def test_sde_with_constant_noise():
    losses = [f"x^2 + x*y + y^2 {sign} (x - 2*y)" for sign in "+-"]
    covariance = solve_continuous_lyapunov([[2, 1], [1, 2]], 0.1 * np.outer([1, -2], [1, -2]))
    assert_moments(run("sde", losses, 0.1), [0, 0], covariance)


def test_data_against_its_exact_covariance():
    random, eta, d = np.random.default_rng(0), 0.02, 5
    design, target = random.normal(size=(40, d)), random.normal(size=40)
    best = np.linalg.lstsq(design, target)[0]
    maps = np.eye(d) - 2 * eta * design[:, :, None] * design[:, None]
    kicks = 2 * eta * design * (design @ best - target)[:, None]
    carried = np.mean([np.kron(each, each) for each in maps], axis=0)
    covariance = np.linalg.solve(np.eye(d * d) - carried, (kicks.T @ kicks).ravel() / 40)
    solution = checked(fitted(design, target, eta, {"count": 10_000}))
    assert_moments(solution, best, covariance.reshape(d, d))


@pytest.mark.parametrize("weights", [1, 2, 4])
def test_fixed_minibatches_are_the_same_losses_typed_by_hand(weights):
    random, names = np.random.default_rng(1), [f"w{k}" for k in range(weights)]
    design, target = random.normal(size=(7, weights)), random.normal(size=7)
    rows = squares(design, target)
    losses = [f"({' + '.join(rows[k::3])})/{len(rows[k::3])}" for k in range(3)]
    settings, start = {"count": 200, "steps": 30, "keep": True}, [0.5] * weights
    typed = checked(session(losses, 0.05, {"particles": settings}, variables=names, start=start))
    read = checked(fitted(design, target, 0.05, settings, batch="part", start=start))
    assert read.kept["particles"] == pytest.approx(typed.kept["particles"], abs=1e-12)


def test_a_slow_direction_is_waited_for_or_owned_up_to():
    def losses(slow):
        return [f"(x - y {sign} 1)^2 + {slow}*(x + y - 4)^2" for sign in "+-"]

    (law,) = run("particles", losses(0.003), 0.1, start=[0, 0]).laws
    assert law.sample.sum(axis=0) == pytest.approx(4, abs=1e-3)
    solution = run("particles", losses(1e-9), 0.1, {"count": 100}, start=[0, 0])
    assert (solution.status, solution.laws[0].cdf_error) == ("unconverged", 1)
    assert "would need at least" in solution.message


def test_runs_keep_their_start_along_a_flat_direction():
    (law,) = run("particles", ["(x + y - 1)^2", "(x + y + 1)^2"], 0.1, start=[2, -1]).laws
    assert law.sample[0] - law.sample[1] == pytest.approx(3)


def test_wells_that_runs_cannot_pass_between_are_no_stationary_law():
    losses = ["(x^2 - 1)^2 + (y - x)^2"]
    solution = run("sgld", losses, 0.02, {"temperature": 0.01, "count": 200}, start=[1, 1])
    assert solution.status == "unconverged"
    assert "not mixed" in solution.message


def test_threads_change_no_bit():
    random = np.random.default_rng(2)
    loaded = fitted(
        random.normal(size=(9, 5)), random.normal(size=9), 0.02, {"count": 9000, "steps": 200}
    )
    one, three = (sgdtui.run(loaded, threads=n).solvers["runs"].laws[0] for n in (1, 3))
    for field in ("sample", "mean", "covariance", "covariance_error"):
        assert np.array_equal(getattr(one, field), getattr(three, field))


@pytest.mark.parametrize("method", ["sgld", "ula", "process", "sgld-process"])
def test_other_methods_on_a_linear_model_are_the_same_as_on_typed_losses(method):
    random, names = np.random.default_rng(3), [f"w{k}" for k in range(4)]
    design, target = random.normal(size=(3, 4)), random.normal(size=3)
    settings = {"method": method, "count": 100, "steps": 12, "keep": True}
    typed = session(
        squares(design, target), 0.05, {"runs": settings}, variables=names, start=[1] * 4
    )
    read = fitted(design, target, 0.05, settings, start=[1] * 4)
    assert checked(read).kept["particles"] == pytest.approx(
        checked(typed).kept["particles"], abs=1e-5
    )


def test_frames_and_paths_follow_the_variable_asked_for():
    settings = {"count": 300, "steps": 3, "frames": 2, "paths": 1, "follow": 1}
    problem = {"variables": ["x", "y"], "start": [1, 8]}
    solution = solve("particles", ["(x^2 + y^2)/2"], 0.5, settings, **problem)
    np.testing.assert_allclose(solution.paths.x, [[8, 4, 2, 1]])
    assert solution.frames[-1].marginal.quantile(np.array([0.5])) == pytest.approx(1)
    assert solution.paths.variable == solution.frames[-1].variable == 1
