"""Ulam's method on more rows of data than it takes one by one."""

import numpy as np
import pytest

import sgdtui
from sgdtui.law import distances
from sgdtui.solvers.ulam import ranks


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    a = random.normal(size=count)
    return a, a + random.normal(size=count)


def solved(a, y, eta, **problem):
    fit = {"data": {"a": a, "y": y}, "variables": ["x"], "model": "a*x", "target": "y"}
    session = {"problem": fit | problem, "parameters": {"eta": eta}, "solvers": {"ulam": {}}}
    result = sgdtui.run(sgdtui.load(session))
    assert result.solvers["ulam"].status == "ok"
    assert "fail" not in {check.status for check in result.checks}
    return result.solvers["ulam"].laws[0]


@pytest.mark.parametrize(
    ("eta", "outlier"), [(0.05, 0), (0.05, 5000), (0.2, 0)]
)  # 0.2: a heavy tail
def test_least_squares_has_its_exact_mean_and_variance(eta, outlier):
    a, y = rows(ranks.MOST_MAPS + 1000)
    y[0] += outlier
    mean = a @ y / (a @ a)
    variance = np.mean((2 * eta * a * (y - a * mean)) ** 2) / (
        1 - np.mean((1 - 2 * eta * a**2) ** 2)
    )
    law = solved(a, y, eta)
    assert law.mean[0] == pytest.approx(mean, abs=law.error)
    assert law.covariance[0, 0] == pytest.approx(variance, rel=1e-3)


@pytest.mark.parametrize(
    "problem",
    [
        {"loss": "log(cosh(model - target))", "probabilities": np.geomspace(1e-6, 1, 200)},
        {"loss": "abs(model - target)", "penalty": "0.4*abs(x - 0.9) + x^2/10"},
    ],
)
def test_bands_of_ranks_give_the_law_of_the_steps_themselves(problem, monkeypatch):
    exact = solved(*rows(200), 0.1, **problem)
    monkeypatch.setattr(ranks, "MOST_MAPS", 100)
    law = solved(*rows(200), 0.1, **problem)
    apart = distances(law.marginals[0], exact.marginals[0])
    assert 0 < apart.ks <= law.cdf_error + exact.cdf_error
    assert apart.w1 <= law.error + exact.error
