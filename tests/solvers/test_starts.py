import numpy as np
import pytest

from sgdtui.solvers.starts import between_centres, shares_within, spread_on, start_marginal

START = np.array([[0.0, 2.0], [1.0, 1.0], [3.0, 3.0], [1.5, 5.5]])


def test_the_shares_in_a_stretch_count_a_point_on_its_end():
    assert shares_within(START, 1.0, 2.5).tolist() == [0.5, 1, 0, 0.25]
    assert shares_within(START, -np.inf, np.inf).tolist() == [1, 1, 1, 1]


def test_the_start_as_a_law():
    below = start_marginal(START).cdf(np.array([0.5, 1.0, 3.5]))
    assert below == pytest.approx([0.25 / 4, 1.5 / 4, 3.5 / 4])


def test_intervals_are_spread_and_points_keep_their_mean():
    assert spread_on(np.array([0.0, 1.0, 3.5, 6.0]), START).tolist() == [0.5, 1.0, 0.5]
    centres, points = np.array([0.0, 1.0, 4.0]), np.array([0.0, 0.25, 3.0, 4.0])
    cell, onward = between_centres(centres, points)
    assert (1 - onward) * centres[cell] + onward * centres[cell + 1] == pytest.approx(points)
