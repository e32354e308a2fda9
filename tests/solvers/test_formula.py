"""A typed density, normalised: this also tests the quadrature on laws of every shape."""

import math

import numpy as np
import pytest
from scipy import stats
from support import quadratic, solve

TRAPLESS = ["x", "-x"]


@pytest.mark.parametrize(
    ("density", "domain", "true"),
    [
        ("1/sqrt(x*(1-x))", [0, 1], stats.arcsine()),
        ("x^(-0.7)*(1-x)^3", [0, 1], stats.beta(0.3, 4)),
        ("step(x - 0.3)", [0, 1], stats.uniform(0.3, 0.7)),
        ("exp(-((x - 0.3)*1e7)^2/2)", [0, 1], stats.norm(0.3, 1e-7)),
        ("exp(-(x - 1e6)^2/2)", None, stats.norm(1e6)),
        ("1e200*exp(-(x*1e9)^2/2)", None, stats.norm(0, 1e-9)),
        ("exp(-x^2/eta)", None, stats.norm(0, 0.05**0.5)),
        ("exp(x)/(1 + exp(x))^2", None, stats.logistic()),
        ("1/(1 + x^2)", None, stats.cauchy()),
        ("(0.2 + x^2)^(-0.6)", None, stats.t(0.2)),
        ("(2 + x^2)^(-1.5)", None, stats.t(2)),
        ("(2.5 + x^2)^(-1.75)", None, stats.t(2.5)),
        ("max(0, 1 - abs(x))", None, stats.triang(0.5, -1, 2)),
        ("step(x)*exp(-x)", None, stats.expon()),
        ("exp(-abs(x - 2))/sqrt(abs(x - 2))", None, stats.dgamma(0.5, 2)),
        ("x^2*exp(-abs(x))", None, stats.dgamma(3)),
    ],
)
def test_known_laws(density, domain, true):
    solution = solve(
        "formula", TRAPLESS, 0.1, {"density": density} | ({"domain": domain} if domain else {})
    )
    assert solution.status == "ok", solution.message
    (law,) = solution.laws
    cells = law.marginals[0]
    x = np.union1d(cells.edges, cells.centres)
    assert np.abs(cells.cdf(x) - true.cdf(x)).max() <= law.cdf_error < 1e-4
    mean, variance = (value if np.isfinite(value) else math.nan for value in true.stats())
    assert law.mean[0] == pytest.approx(mean, abs=1e-8, nan_ok=True)
    assert law.covariance[0, 0] == pytest.approx(variance, rel=1e-6, abs=0, nan_ok=True)


def test_two_peaks_far_apart():
    (law,) = solve("formula", TRAPLESS, 0.1, {"density": "exp(-(x-50)^2) + 3*exp(-(x+1e3)^2)"}).laws
    assert law.marginals[0].cdf(np.array(0.0)) == pytest.approx(0.75, abs=1e-9)


def test_the_default_domain_is_each_trap():
    (law,) = solve("formula", quadratic(0.5), 0.1, {"density": "1", "cells": 10}).laws
    assert law.support[0] == pytest.approx([-2 / 3, 2])
    assert law.marginals[0].density == pytest.approx([3 / 8] * 10)
    wells = ["x^4/4 - x^2/2 + x/10", "x^4/4 - x^2/2 - x/10"]
    laws = solve("formula", wells, 0.1, {"density": "1"}, start=1).laws
    assert [law.weight for law in laws] == pytest.approx([0, 1])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "Give the conjecture"),
        ({"density": "x", "domain": [-1, 1]}, "negative at -"),
        ({"density": "x*exp(-x^2)"}, "negative at -"),
        ({"density": "sqrt(1 - x^2)"}, "undefined at"),
        ({"density": "0"}, "is 0"),
        ({"density": "exp(x)"}, "not integrable towards +∞"),
        ({"density": "1/(1 + abs(x))"}, "not integrable towards"),
        ({"density": "1/(1 - x)", "domain": [0, 1]}, "not integrable at 1"),
        ({"density": "1/(x - 0.3)^2", "domain": [0, 1]}, "not integrable at 0.3"),
        ({"density": "exp(1e4*x)", "domain": [0, 1]}, "too large"),
    ],
)
def test_names_the_cause(settings, words):
    solution = solve("formula", TRAPLESS, 0.1, settings)
    assert (solution.status, solution.laws) == ("not-applicable", ())
    assert words in solution.message
