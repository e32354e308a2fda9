"""The diffusions in time."""

import math

import numpy as np
import pytest
from scipy import stats
from support import quadratic, solve


def assert_covers(law, true, within):
    cells = law.marginals[0]
    x = np.union1d(cells.edges, cells.centres)
    gap = np.abs(cells.cdf(x) - true.cdf(x))
    assert cells.mass.min() >= 0
    assert cells.mass.sum() == pytest.approx(1, abs=1e-12)
    assert gap.max() <= law.cdf_error <= within
    assert np.trapezoid(gap, x) <= law.error
    return gap.max()


def ornstein_uhlenbeck(rate, eta, start, steps):
    decay = math.exp(-rate * eta * steps)
    return stats.norm(start * decay, math.sqrt(eta / (2 * rate) * (1 - decay**2)))


@pytest.mark.parametrize(
    ("eta", "start", "steps"),
    [(0.1, 1, 1), (0.1, 1, 10**12), (1e-4, 0, 3), (0.01, 1, 100), (2, -3, 1)],
)
def test_ornstein_uhlenbeck(eta, start, steps):
    (law,) = solve("diffusion", quadratic(0), eta, {"steps": steps}, start=start).laws
    assert_covers(law, ornstein_uhlenbeck(1 + eta / 2, eta, start, steps), 1e-4)


def test_the_error_is_of_second_order_in_the_cells():
    errors = []
    for count in (32, 256, 512):
        (law,) = solve(
            "diffusion-model", quadratic(0), 0.1, {"time": 1, "cells": count}, start=1
        ).laws
        assert len(law.marginals[0].mass) == count
        errors.append(assert_covers(law, ornstein_uhlenbeck(1, 0.1, 1, 10), 1e-2))
    assert errors[1] / errors[2] == pytest.approx(4, rel=0.25)


def test_geometric_motion_stays_on_its_side_of_a_root():
    (law,) = solve("diffusion-model", ["x^2", "x^2/2"], 0.1, {"time": 1}, start=1).laws
    assert law.support[0] == pytest.approx([0, math.inf])
    assert_covers(law, stats.lognorm(math.sqrt(0.025), scale=math.exp(-1.5 - 0.0125)), 1e-4)


def test_a_heavy_tail_keeps_its_variance():
    """dv/dt = (ηb² − 2) v + η."""
    (law,) = solve("diffusion-model", quadratic(3.5), 0.3, {"steps": 5}, start=0).laws
    assert law.covariance[0, 0] == pytest.approx(0.3 / 1.675 * math.expm1(1.675 * 1.5), rel=0.01)


@pytest.mark.parametrize("method", ["diffusion", "diffusion-model"])
@pytest.mark.parametrize("start", [0.9, {"uniform": [-1, 2]}])
def test_free_energy_falls_all_the_way_to_the_stationary_law(method, start):
    losses = ["x^4/4 - x^2/2 + 0.55*x", "x^4/4 - x^2/2 - 0.45*x"]
    frames = solve(method, losses, 0.2, {"steps": 10**8, "frames": 200}, start=start).frames
    early = solve(method, losses, 0.2, {"steps": 300, "frames": 30}, start=start).frames
    for each in (frames, early):
        energies = np.array([frame.free_energy for frame in each[1:]])
        assert energies[0] > energies[-1] >= 0
        assert (np.diff(energies) <= 0).all()
    assert frames[-1].distance < 1e-4


def test_free_energy_is_withheld_when_runs_pass_a_door():
    frames = solve("diffusion", quadratic(0.5), 0.1, {"steps": 60, "frames": 4}, start=-3).frames
    assert all(math.isnan(frame.free_energy) for frame in frames)
    assert frames[-1].distance < 0.01


@pytest.mark.parametrize(
    ("losses", "start", "steps", "place"),
    [
        (["abs(x-1)", "abs(x+1)"], 3, 10, 2),
        (["x^2", "x^2/2"], 0, 10, 0),
        (quadratic(0), 0.3, 0, 0.3),
    ],
)
def test_a_point_stays_an_atom_until_it_meets_noise(losses, start, steps, place):
    (law,) = solve("diffusion", losses, 0.1, {"steps": steps}, start=start).laws
    assert law.marginals[0].edges == pytest.approx([place, place], abs=1e-9)


def test_sticky_ends_fill_to_their_stationary_mass():
    (law,) = solve("diffusion", ["abs(x-1)", "abs(x+1)"], 0.1, {"steps": 10**4}).laws
    cells = law.marginals[0]
    assert cells.mass[cells.is_atom] == pytest.approx([0.05 / 2.1] * 2, abs=law.cdf_error)


def test_runs_that_blow_up_are_counted():
    losses = ["-x^4 + x", "-x^4 - x"]
    assert 0.01 < solve("diffusion-model", losses, 0.1, {"steps": 10}, start=0.3).diverged < 0.9
    assert solve("diffusion-model", losses, 0.1, {"steps": 10}, start=3).status == "no-law"
