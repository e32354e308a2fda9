"""The examples with several weights show what their notes say."""

import numpy as np
import pytest
from numpy.polynomial.hermite_e import hermevander

import sgdtui


def run(name, **changes):
    """Each solver's one law, and the data."""
    session = sgdtui.load(name, **changes)
    result, problem = sgdtui.run(session), session.problem
    assert {solution.status for solution in result.solvers.values()} == {"ok"}
    assert "fail" not in {check.status for check in result.checks}
    laws = {label: solution.laws[0] for label, solution in result.solvers.items()}
    return laws, problem.spec.fit


def root_mean_square(values):
    return np.sqrt(np.mean(values**2))


def test_least_squares():
    laws, _ = run("least-squares")
    exact = np.array([[9940075 / 4, 182775], [182775, 1671100]]) / 374110573
    np.testing.assert_allclose(laws["ulam"].mean, [35 / 62, 3 / 31], rtol=1e-3)
    np.testing.assert_allclose(laws["ulam"].covariance, exact, rtol=0.01)
    sampled = laws["particles"]
    assert (np.abs(sampled.covariance - exact) < 5 * sampled.covariance_error).all()


def test_the_networks_differ_but_predict_alike():
    laws, fit = run("network", **{"solvers.particles.count": 1024})
    predictions = fit.predictions(laws["particles"].sample.T, {})
    assert laws["particles"].covariance.diagonal().max() > 9
    assert predictions.std(axis=0).max() < 0.02
    np.testing.assert_allclose(predictions.mean(axis=0), [1, 0, 1], atol=0.05)


def test_the_process_keeps_to_the_diagonal():
    laws, _ = run("diagonal")
    np.testing.assert_allclose(laws["process"].covariance, 5 / 6, rtol=0.01)
    assert np.abs(np.diff(laws["process"].sample, axis=0)).max() < 1e-3


def test_hermite_regression():
    laws, fit = run("hermite", **{"solvers.sgd.count": 1024})
    t, y = fit.columns({}).values()
    np.testing.assert_allclose(y, 1 - t + np.random.default_rng(0).normal(size=10), atol=0.005)
    design, line = hermevander(t, 6), np.linspace(-2, 2, 201)
    covariance = np.linalg.inv(design.T @ design + np.diag(2.0 ** np.arange(1, 8)))
    np.testing.assert_allclose(laws["posterior"].covariance, covariance, atol=1e-10)
    np.testing.assert_allclose(laws["posterior"].mean, covariance @ design.T @ y, atol=1e-10)
    means = np.linalg.lstsq(design, y)[0], laws["posterior"].mean, laws["sgd"].mean
    misses = [root_mean_square(hermevander(line, 6) @ w - (1 - line)) for w in means]
    assert misses == pytest.approx([0.78, 0.51, 0.53], abs=0.005)


def test_deblurring():
    laws, fit = run("deblurring", **{"solvers.particles.count": 1024})
    s, y = fit.columns({}).values()
    blur = np.exp(-((s[:, None] - np.arange(8)) ** 2) / 4.5) / np.sqrt(4.5 * np.pi)
    pixels = np.array([0, 0, 1, 1, 1, 0, 0, 0])
    noise = 0.02 * np.random.default_rng(0).normal(size=16)
    np.testing.assert_allclose(y, blur @ pixels + noise, atol=5e-4)
    ridge = np.linalg.solve(blur.T @ blur / 16 + 0.001 * np.eye(8), blur.T @ y / 16)
    assert (np.abs(laws["particles"].mean - ridge) < 5 * laws["particles"].mean_error).all()
    assert root_mean_square(ridge - pixels) < 0.17
    assert round(np.linalg.lstsq(blur, y)[0].max()) == 14
