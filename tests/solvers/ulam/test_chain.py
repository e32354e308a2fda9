"""The matrix, and the linear algebra on it."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from scipy import optimize, sparse
from support import double_well, quadratic, session, solve

from sgdtui.solvers.ulam import refine
from sgdtui.solvers.ulam.chain import Chain, assemble, closed_classes, period
from sgdtui.solvers.ulam.elimination import factorise, restrict
from sgdtui.solvers.ulam.grid import whole
from sgdtui.solvers.ulam.level import Region
from sgdtui.solvers.ulam.stationary import stationary
from sgdtui.solvers.ulam.work import finished
from sgdtui.theory.survey import survey


def chain_of(matrix, leaks=None):
    rows = sparse.csr_array(matrix)
    leaks = np.zeros(len(matrix)) if leaks is None else leaks
    grid = whole(np.arange(len(matrix) + 1.0))
    return Chain(grid, rows.indptr.astype(np.intp), rows.indices.astype(np.int32), rows.data, leaks)


def test_entries_are_the_lengths_of_preimages():
    def step(x):
        return np.sin(3 * x) * 0.9

    edges = np.sort(np.append(np.random.default_rng(0).uniform(-1, 1, 11), [-1, 1]))
    surveyed = survey(session(["0.9*sin(3*x)"], 1, kind="maps").problem)
    cuts, turns = list(edges), [-1, -np.pi / 6, np.pi / 6, 1]
    for edge in edges:
        for low, high in pairwise(turns):
            if (step(low) - edge) * (step(high) - edge) < 0:
                cuts.append(optimize.brentq(lambda x, y=edge: step(x) - y, low, high, xtol=1e-15))
    cuts = np.sort(cuts)
    middles, expected = (cuts[1:] + cuts[:-1]) / 2, np.zeros((12, 12))
    source, target = np.searchsorted(edges, [middles, step(middles)]) - 1
    np.add.at(expected, (source, target), np.diff(cuts) / np.diff(edges)[source])
    np.testing.assert_allclose(
        assemble(surveyed, whole(edges)).matrix().toarray(), expected, atol=1e-8
    )


def test_a_jump_sends_nothing_to_the_cells_that_it_skips():
    surveyed = survey(session(["x/4 + step(x - 0.3)/2"], 1, kind="maps").problem)
    matrix = assemble(surveyed, whole(np.linspace(0, 1, 9))).matrix().toarray()
    assert matrix[2] == pytest.approx([0.4, 0, 0, 0, 0.6, 0, 0, 0], abs=1e-12)
    assert np.count_nonzero(matrix[2]) == 2


def test_rows_sum_to_one_where_images_are_near_the_largest_float():
    surveyed = survey(session(["x/2", "x - exp(x)"], 1, kind="maps").problem)
    edges = np.concatenate([-np.geomspace(1e12, 1, 3000), np.linspace(0, 700, 9)])
    assert assemble(surveyed, whole(edges)).matrix().sum(axis=1) == pytest.approx(1)


def test_a_cusp_does_not_fill_the_matrix_without_bound(monkeypatch):
    monkeypatch.setattr(refine, "_MOST_ENTRIES", 1 << 20)
    losses = [
        "1.05*(x + 1.18)^2 + 2.47*relu(x + 0.85)^2 - 0.28*x*sin(x)",
        "0.79*(x - 1.65)^2 + 0.78*sqrt(abs(x + 0.16))",
        "0.9*(x - 1.3)^2",
    ]
    surveyed = survey(session(losses, 0.3).problem)
    found = finished(refine.to_goal(Region(surveyed, surveyed.traps[0]), refine.Goal(1e-9)))
    assert 1 << 18 < found[0].level.entries < 3 << 19


def test_what_leaves_an_open_grid_is_counted():
    chain = assemble(survey(session(["2*x"], 1, kind="maps").problem), whole(np.arange(4.0)), False)
    assert chain.leaks == pytest.approx([0, 0.5, 1])


def test_classes_and_periods():
    moves = {0: [1], 1: [2], 2: [0], 3: [2, 4], 4: [5], 5: [4, 5]}
    matrix = np.zeros((6, 6))
    for source, targets in moves.items():
        matrix[source, targets] = 1 / len(targets)
    chain = chain_of(matrix)
    classes = closed_classes(chain)
    assert [each.tolist() for each in classes] == [[0, 1, 2], [4, 5]]
    assert [period(chain, each) for each in classes] == [3, 1]


def test_elimination_crosses_a_barrier_far_below_the_smallest_float():
    # A walk whose law falls a millionfold a state, for 100 states, and then climbs back for 99.
    up = np.repeat([Fraction(1, 2 * 10**6), Fraction(1, 2)], [100, 99])
    down = np.repeat([Fraction(1, 2), Fraction(1, 2 * 10**6)], [100, 99])
    matrix = np.diag(up.astype(float), 1) + np.diag(down.astype(float), -1)
    logs = factorise(restrict(chain_of(matrix), np.arange(200))).leading(np.ones(200))
    expected = np.log(1e6) * np.concatenate([-np.arange(101), -np.arange(99, 0, -1)])
    np.testing.assert_allclose(logs - logs[0], expected, atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_visits_and_rewards_agree_with_a_dense_solve(seed):
    random = np.random.default_rng(seed)
    matrix = np.tril(np.triu(random.random((30, 30)), -3), 5)
    matrix *= random.uniform(0.8, 1, (30, 1)) / matrix.sum(axis=1, keepdims=True)
    factors = factorise(restrict(chain_of(matrix, 1 - matrix.sum(axis=1)), np.arange(30)))
    vector, inverse = random.random(30), np.linalg.inv(np.eye(30) - matrix)
    np.testing.assert_allclose(factors.visits(vector), vector @ inverse)
    np.testing.assert_allclose(factors.rewards(vector), inverse @ vector)
    stopped = np.linalg.solve(np.eye(12) - matrix[:12, :12], vector[:12])
    np.testing.assert_allclose(factors.rewards(vector[:12].copy()), stopped)


@pytest.mark.parametrize(
    ("losses", "eta", "ends", "cells"),
    [
        (double_well(0.002, 0.5), 0.05, (-1.19, 1.19), 6000),
        (double_well(0.0005, 0.5), 0.003, (-1.1, 1.1), 40000),  # the barrier is below 1e-400
        (quadratic(0.5), 0.4, (-2 / 3, 2), 1500),
    ],
)
def test_iteration_over_groups_agrees_with_elimination(losses, eta, ends, cells):
    chain = assemble(survey(session(losses, eta).problem), whole(np.linspace(*ends, cells + 1)))
    flows = restrict(chain, np.arange(cells))
    direct = factorise(flows).leading(np.ones(cells))
    iterated = finished(stationary(flows, np.zeros(cells), 1e-11))
    assert iterated.error > 0  # it did iterate
    assert np.abs(np.exp(iterated.logs) - np.exp(direct)).sum() < 1e-8
    assert iterated.logs[cells // 2] == pytest.approx(direct[cells // 2], abs=1e-3)


def test_keep_hands_out_the_matrix_and_its_spectrum():
    ulam = solve("ulam", quadratic(0.5), 0.1, {"keep": True})
    kept, mass = ulam.kept, ulam.laws[0].marginals[0].mass
    matrix = sparse.csr_array((kept["data"], kept["indices"], kept["indptr"]), 2 * mass.shape)
    np.testing.assert_allclose(matrix.sum(axis=1), 1)
    np.testing.assert_allclose(mass @ matrix, mass, atol=1e-10)
    np.testing.assert_allclose(kept["eigenvalues"][:3], [1, 0.9, 0.8125], atol=1e-4)
