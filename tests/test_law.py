import math
import pickle

import numpy as np
import pytest
from scipy import stats

from sgdtui.law import Marginal, distances, mix


def uniform(low, high, cells=1):
    return Marginal(np.linspace(low, high, cells + 1), np.full(cells, 1 / cells))


def test_the_cdf_includes_an_atom_from_the_right_only():
    law = Marginal(np.array([0.0, 0, 1, 1, 2, 2]), np.array([0.1, 0.2, 0.3, 0.15, 0.25]))
    x = np.array([-1, 0, 0.5, 1, 2, 3])
    assert law.cdf(x) == pytest.approx([0, 0.1, 0.2, 0.6, 1, 1])
    assert law.cdf(x, "left") == pytest.approx([0, 0, 0.2, 0.3, 0.75, 1])
    assert law.survival(x) == pytest.approx(1 - law.cdf(x))
    assert law.mass_between(x) == pytest.approx(np.diff(law.cdf(x)))


def test_tiny_masses_keep_their_digits():
    law = Marginal(np.arange(4.0), np.array([0.5, 1e-100, 0.5]))
    assert law.mass_between(np.array([1.25, 1.75])) == pytest.approx([5e-101], rel=1e-12, abs=0)


def test_distances_between_uniform_laws():
    assert distances(uniform(0, 1, 4), uniform(0.25, 1.25, 100)) == pytest.approx(
        (0.5, 1, 0.25, 0.25)
    )
    assert distances(uniform(-1, 1), uniform(-2, 2))[2:] == pytest.approx((0.25, 0.5))


@pytest.mark.parametrize("seed", range(5))
def test_distances_between_atoms_agree_with_scipy(seed):
    random = np.random.default_rng(seed)
    a, b = np.sort(random.normal(size=7)), np.sort(random.normal(size=11))
    found = distances(*(Marginal.of_atoms(x, np.full(len(x), 1 / len(x))) for x in (a, b)))
    assert math.isnan(found.l1)
    assert found.w1 == pytest.approx(stats.wasserstein_distance(a, b))
    assert found.ks == pytest.approx(stats.ks_2samp(a, b).statistic)


def test_atoms_that_differ_by_rounding_are_the_same_and_others_are_not():
    def atom(x):
        return Marginal.of_atoms(np.array([x]), np.ones(1))

    assert distances(atom(0.3), atom(0.1 + 0.2)).ks == 0
    assert distances(atom(0.3), atom(0.3001)).ks == 1


def test_a_mixture_has_the_mixed_cdf():
    parts = [uniform(0, 2, 3), Marginal.of_atoms(np.array([0.5, 2.0]), np.array([0.4, 0.6]))]
    x = np.linspace(-0.5, 2.5, 13)
    expected = 0.3 * parts[0].cdf(x) + 0.7 * parts[1].cdf(x)
    assert mix(parts, np.array([0.3, 0.7])).cdf(x) == pytest.approx(expected)


def test_atoms_come_in_any_order_and_equal_ones_merge():
    atoms = Marginal.of_atoms(np.array([2.0, -1.0, 2.0, 0.5]))
    assert atoms.left[atoms.is_atom].tolist() == [-1, 0.5, 2]
    assert atoms.mass[atoms.is_atom].tolist() == [0.25, 0.25, 0.5]


def test_joining_cells_keeps_the_cdf_at_the_edges_that_remain():
    law = Marginal(np.arange(5.0), np.array([0.125, 0.25, 0.5, 0.125]))
    joined = law.joined(np.array([0, 1, 4]))
    assert (joined.edges.tolist(), joined.cumulative.tolist()) == ([0, 1, 4], [0, 0.125, 1])


def test_a_pickled_law_leaves_what_it_has_cached_behind():
    law = uniform(0, 1, 100)
    before = pickle.dumps(law)
    assert law.tails.max() > 0
    assert pickle.dumps(law) == before
    assert pickle.loads(before).cdf(np.array(0.25)) == pytest.approx(0.25)
