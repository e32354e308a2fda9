"""Closed forms: recognised under any shift, scale and order, and true to their own recursion."""

import math

import numpy as np
import pytest
from support import quadratic, session, solve

import sgdtui

AFFINE = {
    "uniform": ([1 / 3, -2 / 3], [0, 1], [1, 2]),
    "trapezoid": ([0.5**0.5, -(0.5**0.5)], [-1, 1], [1, 1]),
    "sum of 3 uniforms": ([-(0.5 ** (1 / 3))] * 2, [0, 1], [1, 1]),
    "Cantor": ([0.2, -0.3, 0.1], [0, 0.6, 0.9], [3, 2, 1]),
    "self-similar": ([0.5, 0.5], [0, 1], [2, 3]),
    "3 atoms": ([0, 0, 0], [0, 1, 5], [1, 2, 3]),
    "2 atoms": ([0, -1], [0.25, 1], [1, 1]),
    "atoms": ([0, 0.5, -0.25], [0, 1, 2], [8, 1, 1]),
}


@pytest.mark.parametrize(("centre", "unit"), [(0, 1), (1e3, 1), (0, 1e-6)])
@pytest.mark.parametrize("name", AFFINE)
def test_affine_laws_are_invariant_and_pass_every_check(name, centre, unit):
    slopes, shifts, weights = (np.array(each, float) for each in AFFINE[name])
    order = np.random.default_rng(int(centre)).permutation(len(slopes))
    maps = [f"{centre} + {slopes[k]}*(x - {centre}) + {unit * shifts[k]}" for k in order]
    result = sgdtui.run(
        session(maps, 1, {"exact": {}}, kind="maps", probabilities=list(weights[order]))
    )
    solution = result.solvers["exact"]
    assert solution.detail.endswith(name)
    assert [check.name for check in result.checks if check.status != "pass"] == []
    (law,) = solution.laws
    x = np.random.default_rng(1).uniform(*(law.support[0] - centre) / unit, 200)
    cdf = lambda u: law.marginals[0].cdf(centre + unit * u)  # noqa: E731
    stepped = [
        x >= c if s == 0 else cdf((x - c) / s) if s > 0 else 1 - cdf((x - c) / s)
        for s, c in zip(slopes, shifts, strict=True)
    ]
    assert np.abs(weights @ stepped / weights.sum() - cdf(x)).max() <= 2 * law.cdf_error + 1e-11
    assert law.cdf_error < 1e-3


@pytest.mark.parametrize("count", [None, 5, 1000])
def test_the_cantor_function(count):
    (law,) = solve("exact", quadratic(0), 2 / 3, {"cells": count} if count else {}).laws
    values = law.marginals[0].cdf(2 * np.array([1 / 4, 1 / 10, 1 / 2, 12 / 13]) - 1)
    assert values == pytest.approx([1 / 3, 1 / 5, 1 / 2, 6 / 7], abs=law.cdf_error)
    assert law.covariance[0, 0] == pytest.approx(0.5)
    assert count in (None, len(law.marginals[0].mass))


def test_a_batch_of_two_uniforms_is_a_triangle():
    (law,) = solve("exact", quadratic(0), 0.5, batch=2).laws
    assert law.marginals[0].cdf(np.array([-0.5, 0.8])) == pytest.approx([0.125, 0.98], abs=1e-7)


def test_respawn_on_an_unbounded_orbit():
    (law,) = solve("exact", ["1", "1.5*x"], 1, kind="maps").laws
    cells = law.marginals[0]
    assert cells.left[cells.is_atom][:40] == pytest.approx(1.5 ** np.arange(40))
    assert cells.mass[cells.is_atom][:40] == pytest.approx(0.5 ** np.arange(1, 41), abs=0)
    assert law.mean[0] == pytest.approx(2)
    assert math.isnan(law.covariance[0, 0])


@pytest.mark.parametrize(
    ("maps", "ends"),
    [
        (["4*x*(1-x)"], (0, 1)),
        (["(x-100)^2/3 + 94"], (94, 106)),
        (["3*x - 4*x^3"], (-1, 1)),
        (["4*x^3 - 3*x", "2*x^2 - 1"], (-1, 1)),
    ],
)
def test_chebyshev_maps_have_the_arcsine_law(maps, ends):
    (law,) = solve("exact", maps, 1, kind="maps").laws
    shares = np.linspace(0, 1, 41)
    values = law.marginals[0].cdf(ends[0] + (ends[1] - ends[0]) * shares)
    assert law.support[0] == pytest.approx(ends)
    assert values == pytest.approx(2 / math.pi * np.arcsin(np.sqrt(shares)), abs=1e-6)


def test_attracting_common_fixed_points():
    laws = solve("exact", ["(x^2-1)^2", "2*(x^2-1)^2"], 0.01, start=0.1).laws
    assert [law.mean[0] for law in laws] == pytest.approx([-1, 1])
    assert [law.weight for law in laws] == pytest.approx([0, 1])


@pytest.mark.parametrize(
    ("formulas", "eta", "kind", "status"),
    [
        (quadratic(0), 0.499999, "losses", "not-applicable"),
        (quadratic(0.5), 0.1, "losses", "not-applicable"),
        (["3.9999*x*(1-x)"], 1, "maps", "not-applicable"),
        (["x^4 + x", "x^4 - x"], 0.1, "losses", "not-applicable"),
        (quadratic(2.5), 0.5, "losses", "no-law"),
    ],
)
def test_near_misses_are_refused(formulas, eta, kind, status):
    solution = solve("exact", formulas, eta, kind=kind)
    assert (solution.status, solution.laws) == (status, ())
